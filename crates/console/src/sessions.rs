//! Logging in and out, without losing a form that was sent after its login had lapsed.

use axum::http::{HeaderMap, StatusCode, header::SET_COOKIE};
use axum::response::{Html, IntoResponse, Redirect, Response};

use crate::access::COOKIE;
use crate::console::Console;
use crate::context::{RequestContext, RequestHead};
use crate::http::{HttpError, HttpResult, Params, blocking, encoded, header};
use crate::pages::{self, KeptForm};

/// The login form, or the link with the console's token.
pub async fn open_login(head: RequestHead, headers: HeaderMap, query: Params) -> HttpResult {
    let takes_token = head.console.authenticator.takes_token();
    if takes_token && query.field("token").is_some() {
        return blocking(move || Ok(begin_session(&head.console, &headers, &query))).await;
    }
    Ok(match head.visitor {
        Some(_) => Redirect::to(next_page(&query)).into_response(),
        None => Html(pages::login(&query, takes_token, None, None).into_string()).into_response(),
    })
}

pub async fn log_in(head: RequestHead, headers: HeaderMap, form: Params) -> HttpResult {
    blocking(move || Ok(begin_session(&head.console, &headers, &form))).await
}

pub async fn log_out(head: RequestHead, form: Params) -> HttpResult {
    let authenticator = &head.console.authenticator;
    if let Some(visitor) = &head.visitor {
        if !authenticator.has_form_token(&form, visitor) {
            return Err(out_of_date());
        }
        authenticator.log_out(visitor);
    }
    Ok(([(SET_COOKIE, format!("{COOKIE}=; Path=/; Max-Age=0"))], Redirect::to("/login")).into_response())
}

/// The answer to a form from someone who is not logged in. What they have typed goes along through the login.
pub fn ask_to_log_in(head: &RequestHead, form: &Params) -> Response {
    let Some(kept) = KeptForm::of(&head.path, form) else {
        let job = format!("/jobs/{}", encoded(head.job_name().unwrap_or_default()));
        return Redirect::to(&format!("/login?lapsed=1&next={}", encoded(&job))).into_response();
    };
    let page = pages::login(&Params::default(), head.console.authenticator.takes_token(), None, Some(&kept));
    (StatusCode::UNAUTHORIZED, Html(page.into_string())).into_response()
}

/// The answer to a form from a page of an earlier session.
pub fn ask_to_send_again(cx: &RequestContext) -> HttpResult {
    let kept = KeptForm::of(&cx.path, &cx.params).ok_or_else(out_of_date)?;
    Ok((StatusCode::FORBIDDEN, Html(pages::send_again(&kept, &cx.visitor).into_string())).into_response())
}

fn out_of_date() -> HttpError {
    HttpError::forbidden("This page was out of date, so nothing was done. Go back, reload it and try again.")
}

fn begin_session(console: &Console, headers: &HeaderMap, form: &Params) -> Response {
    let kept = KeptForm::carried_by(form);
    let (session, visitor) = match console.authenticator.log_in(form) {
        Ok(logged_in) => logged_in,
        Err(error) => {
            let page = pages::login(form, console.authenticator.takes_token(), Some(&error.message), kept.as_ref());
            return (error.status, Html(page.into_string())).into_response();
        }
    };
    let is_tls = header(headers, "origin").is_some_and(|origin| origin.starts_with("https:"));
    let cookie = format!("{COOKIE}={session}; Path=/; HttpOnly; SameSite=Lax{}", if is_tls { "; Secure" } else { "" });
    let next = match kept {
        // It is shown once more, since whoever has logged in now may not be the one who wrote it.
        Some(kept) => Html(pages::send_again(&kept, &visitor).into_string()).into_response(),
        None => Redirect::to(next_page(form)).into_response(),
    };
    ([(SET_COOKIE, cookie)], next).into_response()
}

fn next_page(params: &Params) -> &str {
    let is_ours = |next: &&str| next.starts_with("/jobs/") && next.bytes().all(|it| it.is_ascii_graphic());
    params.text("next").filter(is_ours).unwrap_or("/")
}
