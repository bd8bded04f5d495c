//! Keeps other web sites from using a visitor's browser to reach the console.

use std::net::IpAddr;

use axum::http::HeaderMap;
use axum::http::uri::Authority;

use crate::http::{HttpError, HttpResult, header};

fn host_of(authority: &str) -> Option<String> {
    Some(authority.parse::<Authority>().ok()?.host().to_ascii_lowercase())
}

fn is_listed(authority: &str, hosts: &[String]) -> bool {
    host_of(authority).is_some_and(|host| hosts.iter().any(|listed| host_of(listed).as_ref() == Some(&host)))
}

/// Another site can point its own name at our address, but cannot change the name that the browser sends.
pub fn check_host(headers: &HeaderMap, hosts: &[String]) -> HttpResult<()> {
    let authority = header(headers, "host").unwrap_or_default();
    let host = host_of(authority).unwrap_or_default();
    if host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || is_listed(authority, hosts) {
        return Ok(());
    }
    Err(HttpError::forbidden(format!(
        "The console does not answer to the name `{host}`. Allow it with `serve --host`."
    )))
}

/// A proxy may rewrite `Host`, so a listed name is as good as the request's own.
pub fn check_origin(headers: &HeaderMap, hosts: &[String]) -> HttpResult<()> {
    let is_ours = match (header(headers, "sec-fetch-site"), header(headers, "origin")) {
        (Some(site), _) => site == "same-origin",
        (None, Some(origin)) => origin
            .split_once("://")
            .is_some_and(|(_, authority)| Some(authority) == header(headers, "host") || is_listed(authority, hosts)),
        (None, None) => true,
    };
    if is_ours {
        Ok(())
    } else {
        Err(HttpError::forbidden("This form was sent from another site, so nothing was done."))
    }
}
