//! What a failed statement means for the rows in it.

use bydawn_core::{Error, Problem};
use bydawn_net::mysql::{Failure, ServerError};

use crate::refusal::as_conflict;
use crate::script::Shape;
use crate::session::Fault;

const DUPLICATE: u16 = 1062;
const STILL_REFERRED_TO: u16 = 1451;
const SYNTAX: u16 = 1064;

/// `shape` is that of the failed statement, if it wrote rows.
pub fn classify(failure: Failure, shape: Option<&Shape<'_>>) -> Fault {
    match failure {
        Failure::Server(error) if error.is_about_data() => Fault::Refusal(refusal(error.code, &error.message, shape)),
        // Its message quotes the statement, and so its values.
        Failure::Server(error) if error.code == SYNTAX => Error::lasting("MySQL cannot read a statement (1064)").into(),
        Failure::Server(error) if error.code == ServerError::LOCK_TIMEOUT => {
            let hint = "Another program holds a lock: end its transaction, or raise the target's `lock_timeout`";
            error.quoted().with_hint(hint).into()
        }
        failure => Fault::Error(failure.into()),
    }
}

pub fn refusal(code: u16, message: &str, shape: Option<&Shape<'_>>) -> Problem {
    let Some(shape) = shape else { return Problem::new("refused", message) };
    let column = column_at_fault(code, message, shape);
    let problem = shape.refusal(message, |_, field| column == Some(&field.column.name));
    if matches!(code, DUPLICATE | STILL_REFERRED_TO) { as_conflict(problem) } else { problem }
}

/// The server names a column, an index or a constraint only in its text, each maybe after its table and a dot.
fn column_at_fault<'a>(code: u16, message: &'a str, shape: &Shape<'a>) -> Option<&'a str> {
    const BEFORE_NAMES: [&str; 7] =
        ["for key ", "FOREIGN KEY (", "for column ", "Column ", "Field ", "CONSTRAINT ", "constraint "];
    let rest = BEFORE_NAMES.iter().find_map(|before| Some(message.rsplit_once(before)?.1))?;
    let is_quote = |letter| matches!(letter, '\'' | '"' | '`');
    let end = rest.match_indices(is_quote).skip(1).step_by(2).find(|(at, _)| !rest[at + 1..].starts_with('.'))?.0;
    let name = rest[..end].rsplit(|letter| is_quote(letter) || letter == '.').next()?;
    if code != DUPLICATE {
        return Some(name);
    }
    match &shape.binding.table.indexes.iter().find(|index| index.name == name)?.columns[..] {
        [only] => Some(&only.name),
        _ => None,
    }
}
