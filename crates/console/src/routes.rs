//! Every address of the console, and the checks that come before it.

use hyper::{StatusCode, header};
use serde_json::json;

use crate::access::{COOKIE, Visitor, check_host, check_origin};
use crate::console::Console;
use crate::http::{HttpError, HttpResult, Reply, Request, encoded};
use crate::pages::{self, PageContext};
use crate::queue::Filter;
use crate::{actions, api, metrics};

pub fn answer(console: &Console, request: &Request) -> Reply {
    let path: Vec<_> = request.path.iter().map(String::as_str).collect();
    admit(console, request, &path).unwrap_or_else(|error| {
        let reply = match (is_for_programs(&path), error.status) {
            (true, StatusCode::UNAUTHORIZED) => {
                let scheme = if console.authenticator.takes_token() { "Bearer" } else { "Basic" };
                let challenge = format!(r#"{scheme} realm="bydawn""#);
                Reply::json(json!({ "error": error.message })).with(header::WWW_AUTHENTICATE, challenge)
            }
            (true, _) => Reply::json(json!({ "error": error.message })),
            (false, _) => Reply::html(pages::error_page(&error)),
        };
        reply.status(error.status)
    })
}

fn is_for_programs(path: &[&str]) -> bool {
    matches!(path, ["api", ..] | ["metrics"])
}

/// Checks the host, the origin and the login, and then routes the request.
fn admit(console: &Console, request: &Request, path: &[&str]) -> HttpResult {
    match path {
        ["health"] => return Ok(Reply::json(json!({ "status": "ok" }))),
        ["console.css"] => return Ok(Reply::text("text/css", pages::STYLE)),
        ["console.js"] => return Ok(Reply::text("text/javascript", include_str!("assets/console.js"))),
        ["icon.svg"] => return Ok(Reply::text("image/svg+xml", pages::ICON)),
        _ => check_host(request, &console.options.hosts)?,
    }
    if request.is_post {
        check_origin(request, &console.options.hosts)?;
        if path == ["login"] {
            return Ok(log_in(console, request));
        }
    }
    let takes_token = console.authenticator.takes_token();
    match path {
        ["login"] if takes_token && request.field("token").is_some() => return Ok(log_in(console, request)),
        ["metrics"] if takes_token && !request.is_post => return Ok(metrics_reply(console)),
        _ => {}
    }
    let Some(visitor) = console.authenticator.visitor(request)? else {
        let wanted =
            if takes_token { "Send `Authorization: Bearer` and the token." } else { "Send a name and a password." };
        return match path {
            _ if is_for_programs(path) => Err(HttpError::new(StatusCode::UNAUTHORIZED, wanted)),
            ["login"] => Ok(Reply::html(pages::login(request, takes_token, None))),
            _ if request.is_post => Ok(Reply::redirect("/login")),
            _ => Ok(Reply::redirect(format!("/login?next={}", encoded(&request.target)))),
        };
    };
    if request.is_post {
        post(console, request, &visitor, path)
    } else {
        get(&PageContext { console, request, visitor }, path)
    }
}

fn metrics_reply(console: &Console) -> Reply {
    Reply::text("text/plain; version=0.0.4", metrics::render(console))
}

fn nothing_here() -> HttpResult {
    Err(HttpError::missing("There is nothing at this address."))
}

fn get(cx: &PageContext<'_>, path: &[&str]) -> HttpResult {
    let PageContext { console, request, .. } = cx;
    match path {
        [] => pages::overview(cx).map(Reply::html),
        ["login"] => Ok(Reply::redirect("/")),
        ["metrics"] => Ok(metrics_reply(console)),
        ["api", "jobs"] => api::jobs(console).map(Reply::json),
        ["api", "jobs", name, rest @ ..] => api::of_job(console, &console.job(name)?, request, rest).map(Reply::json),
        ["jobs", name, rest @ ..] => {
            let job = console.job(name)?;
            let page = match rest {
                [] => pages::job(cx, &job),
                ["runs", id] => pages::run(cx, &job, id),
                ["errors"] => pages::queue(cx, &job),
                ["errors.csv"] => return Ok(Filter::of(&job, request)?.download(job)),
                ["approve"] => pages::approval(cx, &job),
                ["explain"] => pages::explain(cx, &job),
                ["plan"] => Ok(pages::plan(cx, &job)),
                ["activity"] => pages::activity(cx, &job),
                _ => return nothing_here(),
            };
            page.map(Reply::html)
        }
        _ => nothing_here(),
    }
}

fn post(console: &Console, request: &Request, visitor: &Visitor, path: &[&str]) -> HttpResult {
    console.authenticator.check_token(request, visitor)?;
    match path {
        ["logout"] => {
            console.authenticator.log_out(visitor);
            Ok(Reply::redirect("/login").with(header::SET_COOKIE, format!("{COOKIE}=; Path=/; Max-Age=0")))
        }
        ["jobs", name, action] => {
            actions::perform(console, &console.job(name)?, visitor, request, action).map(Reply::redirect)
        }
        _ => nothing_here(),
    }
}

fn log_in(console: &Console, request: &Request) -> Reply {
    match console.authenticator.log_in(request) {
        Ok(session) => {
            let is_tls = request.header("origin").is_some_and(|origin| origin.starts_with("https:"));
            let cookie =
                format!("{COOKIE}={session}; Path=/; HttpOnly; SameSite=Lax{}", if is_tls { "; Secure" } else { "" });
            let is_ours = |next: &&str| next.starts_with("/jobs/") && next.bytes().all(|it| it.is_ascii_graphic());
            Reply::redirect(request.text("next").filter(is_ours).unwrap_or("/")).with(header::SET_COOKIE, cookie)
        }
        Err(error) => Reply::html(pages::login(request, console.authenticator.takes_token(), Some(&error.message)))
            .status(error.status),
    }
}
