//! Finds out how a key column spells its times.

use bydawn_core::{Error, Kind, Result};

use super::file::File;
use crate::name::quote;
use crate::schema::{Table, TableColumn};
use crate::time_spelling::TimeSpelling;

/// Each spelling costs every look-up one more search of the index.
const MOST_SPELLINGS: usize = 64;

/// The spellings in the column other than bydawn's own. This reads the whole column once.
pub fn other_spellings(file: &File, table: &Table, column: &TableColumn, kind: Kind) -> Result<Vec<TimeSpelling>> {
    let key = quote(&column.name);
    let is_own = match kind {
        Kind::Date => format!("length({key}) = 10"),
        _ => format!("({key} GLOB '??????????T??:??:??Z' OR {key} GLOB '??????????T??:??:??.*[1-9]Z')"),
    };
    let query = format!(
        "SELECT DISTINCT typeof({key}) <> 'text', length({key}), substr({key}, 11, 1), ltrim(substr({key}, 12), '0123456789:.')
         FROM {} WHERE typeof({key}) IN ('integer', 'real')
            OR typeof({key}) = 'text' AND NOT {is_own} AND {key} GLOB '[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]*'",
        table.sql
    );
    let read = || file.db.prepare(&query)?.query_map([], |row| row.try_into())?.collect();
    let shapes: Vec<(bool, u32, String, String)> = file.check(read())?;
    let refusal = |what: &str| {
        Error::lasting(format!(
            "key column `{}` of {} holds {what}, so bydawn cannot find a row by its time",
            column.name, table.sql
        ))
    };
    if shapes.iter().any(|(is_number, ..)| *is_number) {
        return Err(refusal("numbers").with_hint("Send the column the same number, from a field of a numeric `type`"));
    }
    let spelling = |(_, length, separator, zone): &(bool, u32, String, String)| {
        TimeSpelling::new(*length as usize, separator, zone)
    };
    let spellings: Vec<_> = shapes.iter().filter_map(spelling).collect();
    if spellings.len() > MOST_SPELLINGS {
        let what = format!("times in over {MOST_SPELLINGS} spellings");
        return Err(refusal(&what).with_hint("Convert them to one spelling, as with SQLite's `datetime`"));
    }
    Ok(spellings)
}
