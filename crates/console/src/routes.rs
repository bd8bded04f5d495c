//! Every address of the console, with the role that it needs.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, Multipart, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{Next, from_fn, from_fn_with_state, map_response};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use maud::Markup;
use serde_json::{Value, json};

use crate::access::{Role, check_host, check_origin};
use crate::actions::{corrections, dismissals, remarks, runs};
use crate::console::Console;
use crate::context::{RequestContext, RequestHead};
use crate::http::{HttpError, HttpResult, LARGEST_UPLOAD, Params, UploadedFile, blocking, encoded, read_upload};
use crate::job::Job;
use crate::{api, downloads, metrics, pages, sessions};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

type Route = MethodRouter<Arc<Console>>;
type JobHandler<T> = fn(&RequestContext, &Job) -> HttpResult<T>;

pub fn router(console: Arc<Console>) -> Router {
    let for_people = Router::new()
        .route("/", logged_in(|cx| pages::overview(cx).map(html)))
        .route("/login", get(sessions::open_login).post(sessions::log_in))
        .route("/logout", post(sessions::log_out))
        .route("/jobs/{job}", page(pages::job))
        .route("/jobs/{job}/runs/{run}", page(pages::run))
        .route("/jobs/{job}/runs/{run}/changes", page(pages::run_changes))
        .route("/jobs/{job}/runs/{run}/changes.csv", file(downloads::changes))
        .route("/jobs/{job}/runs/{run}/changes.xlsx", file(downloads::changes))
        .route("/jobs/{job}/errors", page(pages::queue))
        .route("/jobs/{job}/errors.csv", file(downloads::errors))
        .route("/jobs/{job}/errors.xlsx", file(downloads::errors))
        .route("/jobs/{job}/rows.csv", file(downloads::delivered_rows))
        .route("/jobs/{job}/rows.xlsx", file(downloads::delivered_rows))
        .route("/jobs/{job}/corrections", page(pages::corrections))
        .route("/jobs/{job}/explain", page(pages::explain))
        .route("/jobs/{job}/activity", page(pages::activity))
        .route("/jobs/{job}/note", form(Role::Viewer, remarks::note))
        .route("/jobs/{job}/assign", form(Role::Viewer, remarks::assign))
        .route("/jobs/{job}/correct", form(Role::Editor, corrections::correct))
        .route("/jobs/{job}/corrections/upload", upload(Role::Editor, corrections::hand_back))
        .route("/jobs/{job}/corrections/remove", form(Role::Editor, corrections::remove))
        .route("/jobs/{job}/dismiss", form(Role::Editor, dismissals::dismiss))
        .route("/jobs/{job}/reopen", form(Role::Editor, dismissals::reopen))
        .route("/jobs/{job}/run", form(Role::Operator, runs::run))
        .route("/jobs/{job}/retry", form(Role::Operator, runs::retry))
        .route("/jobs/{job}/stop", form(Role::Operator, runs::stop))
        .route("/jobs/{job}/approve", page(pages::approval).merge(form(Role::Operator, runs::approve)))
        .route("/jobs/{job}/plan", page(pages::plan).merge(form(Role::Operator, runs::plan)))
        .route("/jobs/{job}/plan/cancel", form(Role::Operator, runs::cancel_plan))
        .route("/jobs/{job}/runs/{run}/undo", page(pages::undo).merge(form(Role::Operator, runs::undo)))
        .fallback(nothing_here)
        .layer(from_fn_with_state(console.clone(), refuse_other_sites))
        .layer(from_fn(errors_as_pages));
    let for_programs = Router::new()
        .route("/metrics", get(metrics::serve))
        .route("/api/jobs", logged_in(|cx| api::jobs(cx).map(json_response)))
        .route("/api/jobs/{job}", data(api::job))
        .route("/api/jobs/{job}/runs", data(api::runs))
        .route("/api/jobs/{job}/runs/{run}", data(api::run))
        .route("/api/jobs/{job}/errors", data(api::errors))
        .route("/api/jobs/{job}/corrections", data(api::corrections))
        .route("/api/jobs/{job}/explain", data(api::explain))
        .route("/api/jobs/{job}/activity", data(api::activity))
        .route("/api/{*rest}", get(nothing_here))
        .layer(from_fn_with_state(console.clone(), refuse_other_sites))
        .layer(from_fn_with_state(console.clone(), errors_as_json));
    let for_anyone = Router::new()
        .route("/health", get(async || json_response(json!({ "status": "ok" }))))
        .route("/console.css", asset("text/css; charset=utf-8", pages::STYLE))
        .route("/console.js", asset("text/javascript; charset=utf-8", include_str!("assets/console.js")))
        .route("/icon.svg", asset("image/svg+xml; charset=utf-8", pages::ICON));
    for_people.merge(for_programs).merge(for_anyone).layer(map_response(add_safety_headers)).with_state(console)
}

fn html(page: Markup) -> Response {
    Html(page.into_string()).into_response()
}

fn json_response(value: Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json; charset=utf-8")], value.to_string()).into_response()
}

fn asset(media_type: &'static str, text: &'static str) -> Route {
    get(move || async move { ([(header::CONTENT_TYPE, media_type)], text) })
}

/// A GET that needs a login.
fn logged_in(handler: impl Fn(&RequestContext) -> HttpResult + Copy + Send + Sync + 'static) -> Route {
    get(move |head: RequestHead, params: Params| blocking(move || handler(&head.with(params)?)))
}

fn page(handler: JobHandler<Markup>) -> Route {
    logged_in(move |cx| handler(cx, &cx.job()?).map(html))
}

fn data(handler: JobHandler<Value>) -> Route {
    logged_in(move |cx| handler(cx, &cx.job()?).map(json_response))
}

fn file(handler: JobHandler<Response>) -> Route {
    logged_in(move |cx| handler(cx, &cx.job()?))
}

/// A POST about a job, by someone with at least this role.
fn form(role: Role, handler: JobHandler<Response>) -> Route {
    post(move |head: RequestHead, params: Params| blocking(move || take_form(head, params, role, handler)))
}

/// A [`form`] with a file.
fn upload(role: Role, handler: fn(&RequestContext, &Job, UploadedFile) -> HttpResult) -> Route {
    let take = move |head: RequestHead, form: Multipart| async move {
        let is_allowed = head.visitor.as_ref().is_some_and(|visitor| visitor.role >= role);
        let (params, file) = read_upload(form, is_allowed).await?;
        blocking(move || take_form(head, params, role, |cx, job| handler(cx, job, file))).await
    };
    post(take).layer(DefaultBodyLimit::max(LARGEST_UPLOAD))
}

fn take_form(
    head: RequestHead,
    params: Params,
    role: Role,
    handler: impl FnOnce(&RequestContext, &Job) -> HttpResult,
) -> HttpResult {
    if head.visitor.is_none() {
        return Ok(sessions::ask_to_log_in(&head, &params));
    }
    let cx = head.with(params)?;
    let job = cx.job()?;
    if cx.visitor.role < role {
        return Err(HttpError::forbidden(format!("Only an {} may do this.", role.name())));
    }
    if !cx.console.authenticator.has_form_token(&cx.params, &cx.visitor) {
        return sessions::ask_to_send_again(&cx);
    }
    handler(&cx, &job)
}

/// An address that ends in a slash leads to the one without.
async fn nothing_here(uri: Uri) -> HttpResult<Redirect> {
    let is_known =
        |path: &&str| path.starts_with("/jobs/") || path.starts_with("/api/") || ["/health", "/metrics"].contains(path);
    let path = uri.path().strip_suffix('/').filter(is_known);
    let path = path.ok_or_else(|| HttpError::missing("There is nothing at this address."))?;
    Ok(Redirect::permanent(&uri.query().map_or_else(|| path.to_owned(), |query| format!("{path}?{query}"))))
}

async fn refuse_other_sites(State(console): State<Arc<Console>>, request: Request, next: Next) -> HttpResult {
    check_host(request.headers(), &console.options.hosts)?;
    if request.method() == Method::POST {
        check_origin(request.headers(), &console.options.hosts)?;
    }
    Ok(next.run(request).await)
}

async fn errors_as_pages(request: Request, next: Next) -> Response {
    let wanted = request.uri().path_and_query().map_or("/", |it| it.as_str()).to_owned();
    let mut response = next.run(request).await;
    match response.extensions_mut().remove::<HttpError>() {
        Some(error) if error.status == StatusCode::UNAUTHORIZED => {
            Redirect::to(&format!("/login?next={}", encoded(&wanted))).into_response()
        }
        Some(error) => (error.status, html(pages::error_page(&error))).into_response(),
        None => response,
    }
}

async fn errors_as_json(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    let Some(error) = response.extensions_mut().remove::<HttpError>() else { return response };
    let challenge = match console.authenticator.takes_token() {
        true => r#"Bearer realm="bydawn""#,
        false => r#"Basic realm="bydawn""#,
    };
    let challenge = (error.status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, challenge)]);
    (error.status, challenge, json_response(json!({ "error": error.message }))).into_response()
}

async fn add_safety_headers(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
