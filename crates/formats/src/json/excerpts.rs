//! Keeps, of the objects around the records, the members that a job's `../` paths mention.

use bydawn_core::Result;
use bydawn_core::json::push_string;

use crate::limits::Limits;

/// An open object or array on the way to the records. In an excerpt an array is an object, keyed by position.
struct Open {
    /// Its own key in the one before it.
    key: String,
    /// Whether `../` stops at it. It passes arrays, and whatever holds the records.
    is_level: bool,
    /// The kept members, each followed by a comma.
    members: String,
}

/// There is one way to the records, so an ancestor's number is its depth.
pub(super) struct Excerpts {
    names: Vec<String>,
    open: Vec<Open>,
    growths: u64,
    ended: Vec<(u64, String)>,
    limits: Limits,
}

impl Excerpts {
    pub fn new(names: &[String], limits: Limits) -> Self {
        Self { names: names.to_vec(), open: Vec::new(), growths: 0, ended: Vec::new(), limits }
    }

    /// Whether a member of the object at this depth, from 1, is to be kept.
    pub fn wants(&self, depth: usize, key: &str) -> bool {
        // A key may stand for several steps, or be an annotation such as `lines@odata.nextLink`.
        let starts = [Some(key), key.split(['.', '/']).next(), key.split('@').next()];
        depth == self.open.len() && self.names.iter().any(|name| starts.contains(&Some(name)))
    }

    pub fn enter(&mut self, key: &str, is_level: bool) {
        self.open.push(Open { key: key.to_owned(), is_level, members: String::new() });
    }

    /// Notes the end of whatever was open at this depth.
    pub fn leave(&mut self, depth: usize) {
        if depth != self.open.len() {
            return;
        }
        let excerpt = self.excerpt(depth as u64);
        if let Some(Open { key, .. }) = self.open.pop() {
            self.add(&key, &excerpt);
            self.ended.push((depth as u64, excerpt));
        }
    }

    pub fn keep(&mut self, key: &str, value: &str) -> Result<()> {
        self.add(key, value);
        self.growths += 1;
        if self.open.iter().map(|open| open.members.len()).sum::<usize>() > self.limits.record {
            return Err(self.limits.too_large("what `../` reads outside the records"));
        }
        Ok(())
    }

    fn add(&mut self, key: &str, value: &str) {
        if let Some(Open { members, .. }) = self.open.last_mut() {
            push_string(members, key);
            members.extend([":", value, ","]);
        }
    }

    pub fn ancestor(&self, level: usize) -> Option<(u64, u64)> {
        let depth =
            (1..=self.open.len()).rev().filter(|depth| self.open[depth - 1].is_level).nth(level.checked_sub(1)?)?;
        Some((depth as u64, self.growths))
    }

    pub fn excerpt(&self, ancestor: u64) -> String {
        let open = self.open.get((ancestor as usize).saturating_sub(1)..).unwrap_or_default();
        let mut excerpt = String::new();
        for (depth, Open { key, members, .. }) in open.iter().enumerate() {
            if depth > 0 {
                push_string(&mut excerpt, key);
                excerpt.push(':');
            }
            excerpt.extend(["{", members]);
        }
        excerpt.truncate(excerpt.strip_suffix(',').map_or(excerpt.len(), str::len));
        excerpt + &"}".repeat(open.len())
    }

    pub fn take_ended(&mut self) -> Vec<(u64, String)> {
        std::mem::take(&mut self.ended)
    }
}
