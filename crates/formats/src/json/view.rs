//! Reading values out of a parsed JSON value.

use std::borrow::Cow;

use super::path::{Step, after_key};
use super::tape::{Kind, Tape, unescape};

#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub(super) tape: &'a Tape,
    pub text: &'a str,
}

impl<'a> View<'a> {
    /// Calls `found` with each value that the path leads to. A key is looked for in every item of an array.
    pub fn select(self, from: usize, path: &[Step], found: &mut dyn FnMut(usize)) {
        let Some((step, further)) = path.split_first() else { return found(from) };
        for (position, child) in self.tape.children(from).enumerate() {
            let rest = match (self.tape.values[from].kind, step) {
                (Kind::Object, _) => after_key(path, &self.tape.values[child].key(self.text)),
                (_, Step::Where(condition, wanted)) => self.meets(child, condition, wanted).then_some(further),
                (_, Step::Key(key)) => match key.parse::<usize>() {
                    Ok(wanted) => (wanted == position).then_some(further),
                    Err(_) => Some(path),
                },
            };
            if let Some(rest) = rest {
                self.select(child, rest, found);
            }
        }
    }

    pub fn meets(self, item: usize, condition: &[Step], wanted: &str) -> bool {
        let mut met = false;
        self.select(item, condition, &mut |value| met |= self.plain(value).is_some_and(|text| text.trim() == wanted));
        met
    }

    /// A value as text: none for a null, and empty for an object or array.
    pub fn plain(self, value: usize) -> Option<Cow<'a, str>> {
        let value = &self.tape.values[value];
        let written = &self.text[value.span()];
        let mut text = String::new();
        match value.kind {
            Kind::Null => None,
            Kind::EscapedText if unescape(written, &mut text).is_some() => Some(text.into()),
            _ => Some(written.into()),
        }
    }
}
