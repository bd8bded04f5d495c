//! The login, and a form that waits for it.

use maud::{Markup, html};

use super::layout::{hidden, served};
use crate::access::Visitor;
use crate::http::Params;

/// The fields in which people type, with their labels.
const TYPED: [(&str, &str); 4] = [("assignee", "Owner"), ("note", "Note"), ("value", "Value"), ("reason", "Reason")];
/// What the names of a kept form's fields start with, inside the login form.
const PREFIX: &str = "kept.";

/// A form that someone has typed into, and that could not be taken since their login had lapsed.
pub struct KeptForm {
    action: String,
    fields: Params,
}

impl KeptForm {
    /// `None` if the form was only a button, which is best pressed again on a fresh page.
    pub fn of(action: &str, form: &Params) -> Option<Self> {
        let is_ours = action.starts_with("/jobs/") && action.bytes().all(|it| it.is_ascii_graphic());
        // A file cannot be kept.
        let is_typed = TYPED.iter().any(|(name, _)| form.field(name).is_some()) && !action.ends_with("/upload");
        let fields = Params(form.0.iter().filter(|(name, _)| name != "token").cloned().collect());
        (is_ours && is_typed).then(|| Self { action: action.to_owned(), fields })
    }

    /// The form that went along in a login form.
    pub fn carried_by(login: &Params) -> Option<Self> {
        let fields =
            login.0.iter().filter_map(|(name, value)| Some((name.strip_prefix(PREFIX)?.into(), value.clone())));
        Self::of(login.field("kept")?, &Params(fields.collect()))
    }

    fn inputs(&self, prefix: &str) -> Markup {
        html! { @for (name, value) in &self.fields.0 { (hidden(&format!("{prefix}{name}"), value)) } }
    }
}

pub fn login(params: &Params, takes_token: bool, problem: Option<&str>, kept: Option<&KeptForm>) -> Markup {
    let content = html! {
        form.card.stack method="post" action="/login" {
            h1 { "Log in" }
            @if let Some(kept) = kept {
                p.notice.warn { "Your login has lapsed. What you wrote is kept: log in to save it." }
                (hidden("kept", &kept.action)) (kept.inputs(PREFIX))
            } @else if params.field("lapsed").is_some() {
                p.notice.warn { "Your login has lapsed, so nothing was done. Log in, and try again." }
            } @else {
                p.soft { "See how last night went." }
            }
            @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
            (hidden("next", params.field("next").unwrap_or_default()))
            @if takes_token {
                p.soft { "Open the link that " code { "bydawn serve" } " printed, or paste its token." }
                label { "Token" input name="token" type="password" required autofocus; }
            } @else {
                label {
                    "Name" input name="name" value=[params.text("name")]
                        autocomplete="username" autocapitalize="none" required autofocus;
                }
                label { "Password" input name="password" type="password" autocomplete="current-password" required; }
            }
            button.primary { "Log in" }
        }
    };
    served("Log in", html! {}, html! { main.narrow #main { (content) } })
}

pub fn send_again(kept: &KeptForm, visitor: &Visitor) -> Markup {
    let content = html! {
        form.card.stack method="post" action=(kept.action) {
            h1 { "Not saved yet" }
            p { "You wrote this during an earlier login. Save it as " b { (visitor.name) } "?" }
            dl.stack {
                @for (name, label) in TYPED {
                    @for text in kept.fields.all(name).filter(|text| !text.is_empty()) {
                        div { dt { (label) } dd.lines { (text) } }
                    }
                }
            }
            (hidden("token", &visitor.token)) (kept.inputs(""))
            div.row { button.primary { "Save" } a.button href="/" { "Discard" } }
        }
    };
    served("Not saved yet", html! {}, html! { main.narrow #main { (content) } })
}
