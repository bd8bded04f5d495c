//! Tells a refusal that a later change may lift from one that stands.

use bydawn_core::Problem;
use bydawn_core::target::Verdict;

/// The code of a refusal that another row is the cause of. It stays within this crate.
const CONFLICT: &str = "conflict";

/// Marks a refusal as one that another row is the cause of.
pub fn as_conflict(problem: Problem) -> Problem {
    Problem { code: CONFLICT.into(), ..problem }
}

/// The verdict on the changes of an item that the database refused.
pub fn verdict_on(problem: Problem) -> Verdict {
    if problem.code == CONFLICT {
        Verdict::Conflict(Problem { code: "refused".into(), ..problem })
    } else {
        Verdict::Refused(problem)
    }
}
