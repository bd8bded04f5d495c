//! Finds where an XML record ends, without reading the tags inside it.
//!
//! Only two things can hide the end: an element of the same name within the record, and a comment, CDATA section or
//! processing instruction. So the search looks only at the record's own name, and at `<!` and `<?`.

use memchr::memchr2;
use memchr::memmem::Finder;

use super::token::{Markup, is_name_byte, markup};
use crate::scan::{ScanError, ScanResult, byte_at};

/// Is kept from record to record, since preparing the search for a name takes time.
pub(super) struct EndFinder {
    name: Finder<'static>,
}

impl EndFinder {
    pub fn new() -> Self {
        Self { name: Finder::new("") }
    }

    /// Prepares for a record with this name, prefix included.
    pub fn set_name(&mut self, name: &str) {
        if self.name.needle() != name.as_bytes() {
            self.name = Finder::new(name).into_owned();
        }
    }

    /// The offset after the end tag of the record whose content begins at `at`.
    ///
    /// If the record is not well-formed, the offset may be wrong, but it then lies past the first fault, which the
    /// parser finds.
    pub fn find(&self, text: &[u8], mut at: usize) -> ScanResult<usize> {
        let mut open = 1_usize;
        while open > 0 {
            let Some(distance) = self.name.find(&text[at..]) else { return Err(ScanError::Incomplete) };
            let name_start = at + distance;
            at = pass_comments(text, at, name_start)?;
            if at > name_start {
                continue;
            }
            at += self.name.needle().len();
            let tag_start = match text[..name_start] {
                _ if is_name_byte(byte_at(text, at)?) => continue,
                [.., b'<'] => name_start - 1,
                [.., b'<', b'/'] => name_start - 2,
                _ => continue,
            };
            match markup(text, tag_start) {
                Ok((Markup::Start { tail, .. }, end)) => {
                    open += usize::from(!tail.is_empty);
                    at = end;
                }
                Ok((_, end)) => {
                    open -= 1;
                    at = end;
                }
                // The parser takes a `<` that starts no tag for text, at the cost of that record.
                Err(ScanError::Invalid(..)) if text[tag_start + 1] != b'/' => {}
                Err(error) => return Err(error),
            }
        }
        Ok(at)
    }
}

/// Moves from `at` to `goal`, or past it to the end of the comment, CDATA section or instruction that holds it.
fn pass_comments(text: &[u8], mut at: usize, goal: usize) -> ScanResult<usize> {
    while at < goal {
        let Some(distance) = memchr2(b'!', b'?', &text[at..goal]) else { return Ok(goal) };
        let sign = at + distance;
        at = sign + 1;
        if text[sign - 1] == b'<' {
            match markup(text, sign - 1) {
                Ok((_, end)) => at = end,
                Err(ScanError::Invalid(..)) => {}
                Err(incomplete) => return Err(incomplete),
            }
        }
    }
    Ok(at)
}
