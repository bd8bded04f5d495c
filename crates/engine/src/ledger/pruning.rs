//! The SQL of retention.

use std::collections::HashSet;

use bydawn_core::Result;

use super::Ledger;
use super::database::{Durability, values};

/// The runs whose parts hold a record that may be sent again, now or after an undo.
const PINNED_RUNS: &str =
    "SELECT part_run FROM findings WHERE destination = ?1 AND (closed_by IS NULL OR closed_by > ?2)";

impl Ledger {
    /// Forgets a destination's runs up to `last`, but for what open findings need. Deliveries are left to be thinned.
    pub(crate) fn forget_runs(&self, destination: u64, last: u64) -> Result<()> {
        let old_runs = "SELECT id FROM runs WHERE destination = ?1 AND id <= ?2";
        let statements = [
            "DELETE FROM findings WHERE destination = ?1 AND closed_by <= ?2".to_owned(),
            "DELETE FROM remarks WHERE destination = ?1 AND record NOT IN
             (SELECT record FROM findings WHERE destination = ?1 AND (closed_by IS NULL OR closed_by > ?2))"
                .to_owned(),
            "DELETE FROM delivery_undo WHERE delivery IN (SELECT id FROM deliveries WHERE destination = ?1 AND run <= ?2)"
                .to_owned(),
            format!("DELETE FROM parts WHERE run IN ({old_runs}) AND run NOT IN ({PINNED_RUNS})"),
            format!("DELETE FROM runs WHERE id IN ({old_runs}) AND id NOT IN ({PINNED_RUNS})"),
        ];
        self.write(Durability::Later, |db| {
            statements.iter().try_for_each(|sql| db.execute(sql, values![destination, last]).map(drop))
        })
    }

    /// Lets go of the retained parts of a destination's runs up to `last`, but for those that open findings came from.
    pub(crate) fn release_parts(&self, destination: u64, last: u64) -> Result<()> {
        let sql = format!(
            "UPDATE parts SET file = NULL WHERE file IS NOT NULL AND run NOT IN ({PINNED_RUNS})
             AND run IN (SELECT id FROM runs WHERE destination = ?1 AND id <= ?2)"
        );
        self.write(Durability::Later, |db| db.execute(&sql, values![destination, last]).map(drop))
    }

    pub(crate) fn retained_files(&self) -> Result<HashSet<String>> {
        let sql = "SELECT DISTINCT file FROM parts WHERE file IS NOT NULL";
        Ok(self.database().rows(sql, &[], |row| Ok(row[0].text()?.to_owned()))?.into_iter().collect())
    }

    pub(crate) fn destination_identities(&self) -> Result<Vec<String>> {
        self.database().rows("SELECT identity FROM destinations", &[], |row| Ok(row[0].text()?.to_owned()))
    }
}
