//! Finds out how the server compares text, by asking it about samples. A collation's name does not tell.

use bydawn_core::{Collation, OrFail, Result};
use tokio_postgres::types::Type;

use super::link::Link;
use crate::schema::Comparison;

/// Pairs that differ only in case. `I` and `i` are a pair in every language but Turkish and its kin.
const CASES: [(&str, &str); 3] = [("a", "A"), ("i", "I"), ("ä", "Ä")];
/// Pairs that a collation takes for one if it ignores accents, spaces, punctuation or leading zeros, or if its language
/// has two spellings for a letter.
const DIFFERENT: [(&str, &str); 8] =
    [("a", "á"), ("a b", "ab"), ("a-b", "ab"), ("1", "01"), ("aa", "å"), ("ae", "ä"), ("ss", "ß"), ("v", "w")];

/// How a column compares text. `nondeterministic` is its collation's quoted name, if that can hold different bytes equal.
pub fn comparison(link: &Link, is_citext: bool, nondeterministic: Option<&str>) -> Result<Comparison> {
    match nondeterministic {
        // Equality in `citext` goes by the database's default collation, whatever the column's is.
        _ if is_citext => of_citext(link),
        Some(name) => of_nondeterministic(link, name),
        None => Ok(Comparison::EXACT),
    }
}

fn of_citext(link: &Link) -> Result<Comparison> {
    let lowers = |from, to| holds(link, "lower($1) = $2", (from, to));
    Ok(if !lowers("I", "i")? {
        Comparison::Unknown("default".into())
    } else if !lowers("Ä", "ä")? {
        Comparison::Known(Collation::ASCII_CASELESS)
    } else if lowers("ΑΣ", "ας")? {
        Comparison::Known(Collation::CASELESS)
    } else {
        Comparison::Known(Collation::CASELESS_BY_LETTER)
    })
}

fn of_nondeterministic(link: &Link, name: &str) -> Result<Comparison> {
    let condition = format!("$1 = $2 COLLATE {name}");
    let equal_pairs = |pairs: &[(&str, &str)]| -> Result<usize> {
        pairs.iter().map(|&pair| holds(link, &condition, pair).map(usize::from)).sum()
    };
    Ok(match (equal_pairs(&CASES)?, equal_pairs(&DIFFERENT)?) {
        (0, 0) => Comparison::ForCommonLetters(Collation::EXACT),
        (cases, 0) if cases == CASES.len() => Comparison::ForCommonLetters(Collation::CASELESS),
        _ => Comparison::Unknown(name.to_owned()),
    })
}

/// Whether the condition is true of the pair. It is not if the database's encoding lacks one of their letters.
fn holds(link: &Link, condition: &str, (first, second): (&str, &str)) -> Result<bool> {
    let sql = format!("SELECT {condition}");
    let mut rows = Vec::new();
    link.tentatively(|| {
        rows = link.ask(link.client().query_typed(&sql, &[(&first, Type::TEXT), (&second, Type::TEXT)]))?;
        Ok(())
    })?;
    rows.first().map_or(Ok(false), |row| row.try_get(0).or_fail("cannot read PostgreSQL's answer"))
}
