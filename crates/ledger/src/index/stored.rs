//! The list of a destination's segments in the ledger.

use bydawn_core::Result;
use serde::{Deserialize, Serialize};

use super::segment::{Directory, Pages, Segment, SegmentWriter};
use crate::database::{Durability, to_document, values};
use crate::encoding::damaged;
use crate::id::Id;
use crate::log::Log;

/// What is known of a segment without reading it. Stored as JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct SegmentFacts {
    /// The last delivery that this segment and those before it cover.
    pub last_delivery: u64,
    pub items: u64,
    /// The writes of which it has a delivered row.
    pub delivered_writes: Vec<usize>,
}

/// Stands for all besides the log that the index is derived from. Segments with another basis are of no use.
fn basis(log: &Log) -> Result<String> {
    Ok(Id::of(to_document(&(&log.destination.key_rules, &log.destination.forgotten))?).to_string())
}

/// Oldest first.
pub(super) fn list(log: &Log) -> Result<Vec<(Segment, SegmentFacts)>> {
    let sql = "SELECT id, document, directory FROM index_segments
        WHERE destination = ?1 AND basis = ?2 ORDER BY last_delivery";
    log.ledger.database().rows(sql, values![log.destination.id, &basis(log)?], |row| {
        let pages = Pages::Stored { ledger: log.ledger.clone(), segment: row[0].number()? };
        let directory = Directory::decode(row[2].bytes().ok_or_else(damaged)?)?;
        Ok((Segment { directory, pages }, row[1].document()?))
    })
}

/// Begins a segment, under an id that a reader of an older one cannot take for its own.
pub(super) fn begin(log: &Log) -> Result<SegmentWriter> {
    let last = log.ledger.database().number("SELECT max(segment) FROM index_pages", &[])?;
    Ok(SegmentWriter::stored(&log.ledger, last + 1))
}

/// Lists a finished segment in place of the `replaced` ones, and frees every page that no listed segment has.
pub(super) fn publish(log: &Log, segment: &Segment, facts: &SegmentFacts, replaced: &[Segment]) -> Result<()> {
    let id_of = |segment: &Segment| match segment.pages {
        Pages::Stored { segment, .. } => Ok(segment),
        Pages::Scratch { .. } => Err(damaged()),
    };
    let (basis, destination) = (basis(log)?, log.destination.id);
    let (document, directory) = (to_document(facts)?, segment.directory.encode());
    crate::fail::point("indexing");
    log.ledger.write(Durability::Later, |db| {
        db.execute("DELETE FROM index_segments WHERE destination = ?1 AND basis <> ?2", values![destination, &basis])?;
        for old in replaced {
            db.execute("DELETE FROM index_segments WHERE id = ?1", values![id_of(old)?])?;
        }
        let id = id_of(segment)?;
        db.execute(
            "INSERT INTO index_segments VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            values![id, destination, &basis, facts.last_delivery, &document, &directory[..]],
        )?;
        let sql = "SELECT DISTINCT segment FROM index_pages WHERE segment NOT IN (SELECT id FROM index_segments)";
        for unlisted in db.rows(sql, &[], |row| row[0].number())? {
            db.execute("DELETE FROM index_pages WHERE segment = ?1", values![unlisted])?;
        }
        Ok(())
    })
}
