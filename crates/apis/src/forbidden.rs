//! Tells a user who may not write at all from one who may not write some records. A service answers 403 to both.

use std::collections::HashSet;
use std::num::NonZeroUsize;

use bydawn_core::target::Verdict;
use bydawn_core::{Error, Problem, Result, Row};
use parking_lot::Mutex;

/// The default of a target's `forbidden_limit`.
const DEFAULT_LIMIT: usize = 40;

/// What one write's calls have shown of the user's rights.
#[derive(Default)]
pub struct ForbiddenWrites(Mutex<Evidence>);

#[derive(Default)]
struct Evidence {
    has_written: bool,
    forbidden_keys: HashSet<String>,
}

impl ForbiddenWrites {
    pub fn note_written(&self) {
        self.0.lock().has_written = true;
    }

    /// The verdict on a record that got a 403, or `error` once `limit` records have got one and none has landed.
    ///
    /// Until a record lands, the others are only put off. A run that stops here then has no refusals behind its
    /// checkpoint, and delivers every record when it is resumed with the permission.
    pub fn judge(&self, key: &Row<'_>, problem: Problem, error: Error, limit: Option<NonZeroUsize>) -> Result<Verdict> {
        let mut evidence = self.0.lock();
        if evidence.has_written {
            return Ok(Verdict::Refused(problem));
        }
        let limit = limit.map_or(DEFAULT_LIMIT, NonZeroUsize::get);
        evidence.forbidden_keys.insert(key.packed().to_owned());
        if evidence.forbidden_keys.len() < limit {
            return Ok(Verdict::TryLater(problem));
        }
        Err(error.context(format_args!("the first {limit} writes were all forbidden")).with_hint(
            "Give the user the permission to write, and run the job again. If only those records are forbidden, raise \
             `forbidden_limit` under [target]",
        ))
    }
}
