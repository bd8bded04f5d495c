//! Notes the texts and attributes that a page has outside its records.

use bydawn_core::format::OuterValue;

use super::token::{attributes, is_namespace_declaration, local};
use super::unescape;
use super::walker::{Ancestor, Observer};
use crate::survey::OuterValues;

#[derive(Default)]
pub(super) struct OuterValueObserver {
    values: OuterValues,
    /// The innermost open element's text as it is written, for as long as that element has had no child.
    written: Option<String>,
}

impl OuterValueObserver {
    /// Notes that the innermost open element has a record in it.
    pub fn pass_record(&mut self) {
        self.written = None;
    }

    pub fn finish(self) -> Vec<OuterValue> {
        self.values.finish()
    }

    fn is_wanted(&self, open: &[Ancestor]) -> bool {
        open.len() <= OuterValues::DEEPEST && !self.values.is_full()
    }
}

impl Observer for OuterValueObserver {
    fn enter(&mut self, open: &[Ancestor]) {
        self.written = Some(String::new());
        let Some(element) = open.last().filter(|_| self.is_wanted(open)) else { return };
        for (name, value) in attributes(&element.attributes).filter(|(name, _)| !is_namespace_declaration(name)) {
            self.values.add(format!("{}/@{}", path(open), local(name)), value);
        }
    }

    fn leave(&mut self, open: &[Ancestor]) {
        let Some(written) = self.written.take().filter(|_| self.is_wanted(open)) else { return };
        let mut text = String::new();
        // A text that cannot be unescaped still shows that the element is not empty.
        let is_readable = unescape::content(&written, &mut text).is_ok();
        self.values.add(path(open), if is_readable { &text } else { &written });
    }

    fn text(&mut self, more: &str) {
        if let Some(written) = &mut self.written {
            let room = OuterValues::LONGEST.saturating_sub(written.len());
            written.push_str(&more[..more.floor_char_boundary(room)]);
        }
    }
}

fn path(open: &[Ancestor]) -> String {
    open.iter().map(|element| local(&element.name)).collect::<Vec<_>>().join("/")
}
