//! What surrounds every page.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::words;
use crate::context::RequestContext;
use crate::http::HttpError;
use crate::job::Job;

pub const STYLE: &str = include_str!("../assets/console.css");
pub const ICON: &str = include_str!("../assets/icon.svg");

const TABS: [(&str, &str); 5] =
    [("", "Summary"), ("/errors", "To mend"), ("/explain", "Look up"), ("/plan", "Preview"), ("/activity", "Activity")];

fn document(title: &str, head: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · bydawn" }
                (head)
            }
            body { (body) }
        }
    }
}

pub fn served(title: &str, account: Markup, body: Markup) -> Markup {
    let head = html! {
        link rel="stylesheet" href="/console.css";
        link rel="icon" href="/icon.svg";
        script src="/console.js" defer {}
    };
    document(
        title,
        head,
        html! {
            a.skip href="#main" { "Skip to the content" }
            header.top { div { a.brand href="/" { (PreEscaped(ICON)) "bydawn" } (account) } }
            p #offline role="alert" hidden { "The server does not answer, so this page may be out of date." }
            (body)
        },
    )
}

/// A page that needs no server.
pub fn file(title: &str, content: Markup) -> Markup {
    document(
        title,
        html! { style { (PreEscaped(STYLE)) } },
        html! {
            header.top { div { span.brand { (PreEscaped(ICON)) "bydawn" } } }
            main { (content) }
        },
    )
}

/// The seconds after which a page that shows runs is fetched again.
pub fn refresh_interval(is_live: bool) -> Option<u32> {
    Some(if is_live { 1 } else { 30 })
}

impl RequestContext {
    pub(super) fn page(&self, title: &str, refresh: Option<u32>, content: Markup) -> Markup {
        let account = html! {
            @if self.visitor.session.is_some() {
                span.who { (self.visitor.name) " · " (self.visitor.role.name()) }
                (self.form("/logout", html! { button.plain { "Log out" } }))
            }
        };
        served(title, account, html! { main #main data-refresh=[refresh] { (content) } })
    }

    /// `tab` is the end of the tab's address.
    pub(super) fn job_page(&self, job: &Job, tab: &str, refresh: Option<u32>, content: Markup) -> Markup {
        let title = TABS.iter().find(|it| it.0 == tab).map_or("Run", |it| it.1);
        self.page(
            &format!("{title} · {}", job.name()),
            refresh,
            html! {
                a.crumb href="/" { "← All jobs" }
                h1 { (job.name()) }
                nav.tabs aria-label="This job" {
                    @for (page, title) in TABS {
                        a href=(job.url(page)) aria-current=[(page == tab).then_some("page")] { (title) }
                    }
                }
                (content)
            },
        )
    }

    pub(super) fn form(&self, action: &str, content: Markup) -> Markup {
        html! { form method="post" action=(action) { (hidden("token", &self.visitor.token)) (content) } }
    }
}

pub fn hidden(name: &str, value: impl maud::Render) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

pub fn error_page(error: &HttpError) -> Markup {
    let title = match error.status.as_u16() {
        403 => "Not allowed",
        404 => "Not found",
        500.. => "Something went wrong",
        _ => "That could not be done",
    };
    served(
        title,
        html! {},
        html! {
            main.narrow #main {
                div.card.stack {
                    h1 { (title) } p.lines { (words::with_code(&error.message)) } a href="/" { "← All jobs" }
                }
            }
        },
    )
}
