//! A path with `{{name}}` in it for fields of the key.

use bydawn_core::settings::suggestion;
use bydawn_core::{Column, Row};
use bydawn_net::http::percent_encode;

/// Whether a value stays within its segment of a path once it is escaped.
pub fn can_be_in_path(value: &str) -> bool {
    !matches!(value, "" | "." | "..")
}

pub struct Template {
    /// Text, and the place in the key of the field that follows it.
    parts: Vec<(String, Option<usize>)>,
}

impl Template {
    pub fn parse(text: &str, key: &[Column]) -> Result<Self, String> {
        if text.contains("://") || text.contains('#') {
            return Err("expected a path under `url`, such as `products/{{sku}}`".into());
        }
        let mut parts = Vec::new();
        let mut rest = text.trim_start_matches('/');
        while let Some((before, after)) = rest.split_once("{{") {
            let (name, after) = after.split_once("}}").ok_or("a `{{` is not closed")?;
            let name = name.trim();
            let names = || key.iter().map(|column| column.name.as_str());
            let place = names().position(|known| known == name);
            let place =
                place.ok_or_else(|| format!("`{name}` is not a field of the key{}", suggestion(name, names())))?;
            parts.push((before.to_owned(), Some(place)));
            rest = after;
        }
        parts.push((rest.to_owned(), None));
        if parts.iter().any(|(text, _)| text.contains(['{', '}'])) {
            return Err("a field of the key stands in double braces, as in `products/{{sku}}`".into());
        }
        Ok(Self { parts })
    }

    pub fn has_fields(&self) -> bool {
        self.parts.len() > 1
    }

    /// Whether the field at this place in the key is part of the path.
    pub fn has(&self, place: usize) -> bool {
        self.parts.iter().any(|(_, field)| *field == Some(place))
    }

    pub fn has_all(&self, fields: usize) -> bool {
        (0..fields).all(|place| self.has(place))
    }

    /// `None` if a value would lead out of the path that was meant.
    pub fn fill(&self, key: &Row<'_>) -> Option<String> {
        let mut path = String::new();
        for (text, field) in &self.parts {
            path.push_str(text);
            if let Some(place) = field {
                let value = key.clone().nth(*place)?.value().filter(|value| can_be_in_path(value))?;
                path.push_str(&percent_encode(value));
            }
        }
        Some(path)
    }
}
