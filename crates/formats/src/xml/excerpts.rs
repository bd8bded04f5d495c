//! Keeps, of the elements around the records, what a job's `../` paths mention.

use bydawn_core::Result;

use super::token::local;
use super::walker::{Ancestor, Observer};
use crate::limits::Limits;

/// Stands for children that were left out, so that their parent does not pass for an empty value.
const LEFT_OUT: &str = "<_/>";

struct Open {
    number: u64,
    name: String,
    /// Where its start tag begins in `Excerpts::text`.
    start: usize,
    is_mentioned: bool,
    /// Whether all that is in it is kept.
    is_whole: bool,
    has_children: bool,
    /// Whether its end is to be reported.
    is_watched: bool,
}

pub(super) struct Excerpts {
    names: Vec<String>,
    whole_names: Vec<String>,
    /// The open elements' start tags, each followed by what is kept of its content.
    text: String,
    open: Vec<Open>,
    elements: u64,
    growths: u64,
    ended: Vec<(u64, String)>,
    limits: Limits,
    is_too_large: bool,
}

impl Excerpts {
    pub fn new(names: &[String], whole_names: &[String], limits: Limits) -> Self {
        Self {
            names: names.to_vec(),
            whole_names: whole_names.to_vec(),
            text: String::new(),
            open: Vec::new(),
            elements: 0,
            growths: 0,
            ended: Vec::new(),
            limits,
            is_too_large: false,
        }
    }

    /// Notes that the innermost open element has a child that is not kept, such as a record.
    pub fn leave_out(&mut self) {
        if self.open.last_mut().is_some_and(|parent| !std::mem::replace(&mut parent.has_children, true)) {
            self.push(&[LEFT_OUT]);
        }
    }

    pub fn ancestor(&mut self, level: usize) -> Option<(u64, u64)> {
        let ancestor = self.open.iter_mut().rev().nth(level.checked_sub(1)?)?;
        ancestor.is_watched = true;
        Some((ancestor.number, self.growths))
    }

    pub fn excerpt(&self, ancestor: u64) -> Result<String> {
        self.check_size()?;
        let open = &self.open[self.open.partition_point(|open| open.number < ancestor)..];
        let mut excerpt = open.first().map_or("", |first| &self.text[first.start..]).to_owned();
        excerpt.extend(open.iter().rev().flat_map(|open| ["</", &open.name, ">"]));
        Ok(excerpt)
    }

    pub fn take_ended(&mut self) -> Result<Vec<(u64, String)>> {
        self.check_size().map(|()| std::mem::take(&mut self.ended))
    }

    fn check_size(&self) -> Result<()> {
        if self.is_too_large { Err(self.limits.too_large("what `../` reads outside the records")) } else { Ok(()) }
    }

    fn push(&mut self, pieces: &[&str]) {
        if !self.is_too_large {
            self.text.extend(pieces.iter().copied());
            self.is_too_large = self.text.len() > self.limits.record;
        }
    }
}

impl Observer for Excerpts {
    fn enter(&mut self, open: &[Ancestor]) {
        let Some(Ancestor { name, attributes }) = open.last() else { return };
        let is_among = |names: &[String]| names.iter().any(|known| known == local(name));
        let is_whole = is_among(&self.whole_names) || self.open.last().is_some_and(|parent| parent.is_whole);
        let is_mentioned = is_whole || is_among(&self.names);
        self.elements += 1;
        self.open.push(Open {
            number: self.elements,
            name: name.clone(),
            start: self.text.len(),
            is_mentioned,
            is_whole,
            has_children: false,
            is_watched: false,
        });
        self.push(&["<", name, attributes, ">"]);
    }

    fn leave(&mut self, _: &[Ancestor]) {
        let Some(element) = self.open.pop().filter(|_| !self.is_too_large) else { return };
        self.push(&["</", &element.name, ">"]);
        if element.is_watched {
            self.ended.push((element.number, self.text[element.start..].to_owned()));
        }
        if element.is_mentioned {
            self.growths += 1;
            self.open.iter_mut().rev().take(1).for_each(|parent| parent.has_children = true);
        } else {
            self.text.truncate(element.start);
            self.leave_out();
        }
    }

    fn text(&mut self, written: &str) {
        let is_kept = |open: &Open| match open.has_children {
            false => open.is_mentioned,
            // The space between records would grow with the feed.
            true => open.is_whole && !(open.is_watched && written.trim_ascii().is_empty()),
        };
        if self.open.last().is_some_and(is_kept) {
            self.push(&[written]);
        }
    }
}
