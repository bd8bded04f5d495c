//! What stands in for a value that is missing, null, empty or not listed.

use bydawn_core::settings::Mistakes;
use bydawn_core::{Cell, Kind};

use super::role::Role;
use crate::settings::{FieldTable, OnBlank, OnInvalid, OnUnlisted};
use crate::syntax::Checked;

#[derive(Clone, Debug)]
pub(super) enum Fallback {
    Null,
    Keep,
    Value(String),
    Invalid,
}

impl Fallback {
    #[inline]
    pub fn cell<'a>(&'a self, refuse: impl FnOnce() -> Checked<Cell<'a>>) -> Checked<Cell<'a>> {
        match self {
            Self::Null => Ok(Cell::Null),
            Self::Keep => Ok(Cell::Keep),
            Self::Value(value) => Ok(Cell::Value(value)),
            Self::Invalid => refuse(),
        }
    }
}

#[derive(Debug)]
pub(super) struct Fallbacks {
    pub missing: Fallback,
    pub null: Fallback,
    pub empty: Fallback,
    /// `None` lets the value pass.
    pub unlisted: Option<Fallback>,
}

impl Fallbacks {
    pub fn may_keep(&self) -> bool {
        [&self.missing, &self.null, &self.empty]
            .into_iter()
            .chain(&self.unlisted)
            .any(|it| matches!(it, Fallback::Keep))
    }

    /// `default` is the field's, in canonical spelling.
    pub fn load(settings: &FieldTable, default: Option<String>, role: Role, mistakes: &mut Mistakes) -> Self {
        let required = role.name().is_some() || settings.required == Some(true);
        let always = role.name().map_or("a required field".into(), String::from) + " always has a value";
        if required && settings.on_invalid == Some(OnInvalid::Null) {
            mistakes.note(&["on_invalid"], format!("{always}, so it cannot become null"));
        }
        if required && settings.required == Some(false) && settings.default.is_none() {
            mistakes.note(&["required"], format!("{always}; give it a `default` if the feed may leave it out"));
        }
        if required && default.as_deref() == Some("") {
            mistakes.note(&["default"], format!("{always}, so its default cannot be empty"));
        }
        // Once a setting such as `on_null` says "default", the default applies only where a setting says so.
        let blanks = [settings.on_missing, settings.on_null, settings.on_empty];
        let named = blanks.contains(&Some(OnBlank::Default)) || settings.on_unlisted == Some(OnUnlisted::Default);
        let usual = match (settings.default.is_some() && !named, required) {
            (true, _) => OnBlank::Default,
            (false, true) => OnBlank::Invalid,
            (false, false) => OnBlank::Null,
        };
        let mut choose = |key: &str, choice: OnBlank| {
            let objection = match choice {
                OnBlank::Null | OnBlank::Empty if required => Some(always.as_str()),
                OnBlank::Keep if role.name().is_some() => Some(always.as_str()),
                OnBlank::Empty if settings.kind != Kind::Text && !settings.is_list() => {
                    Some("only a text field can be empty")
                }
                OnBlank::Default if settings.default.is_none() => Some("the field has no `default`"),
                _ => None,
            };
            objection.into_iter().for_each(|objection| mistakes.note(&[key], objection));
            match choice {
                OnBlank::Null => Fallback::Null,
                OnBlank::Keep => Fallback::Keep,
                OnBlank::Empty => Fallback::Value(String::new()),
                OnBlank::Default => default.clone().map_or(Fallback::Invalid, Fallback::Value),
                OnBlank::Invalid => Fallback::Invalid,
            }
        };
        let unlisted = match settings.on_unlisted {
            None => settings.lookup.as_ref().map(|_| OnBlank::Invalid),
            Some(OnUnlisted::Pass) => None,
            Some(OnUnlisted::Null) => Some(OnBlank::Null),
            Some(OnUnlisted::Keep) => Some(OnBlank::Keep),
            Some(OnUnlisted::Default) => Some(OnBlank::Default),
            Some(OnUnlisted::Invalid) => Some(OnBlank::Invalid),
        };
        Self {
            missing: choose("on_missing", settings.on_missing.unwrap_or(usual)),
            null: choose("on_null", settings.on_null.unwrap_or(usual)),
            empty: choose("on_empty", settings.on_empty.unwrap_or(usual)),
            unlisted: unlisted.map(|choice| choose("on_unlisted", choice)),
        }
    }
}
