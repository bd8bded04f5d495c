//! The keys whose items have been erased, and which runs skip.

use bydawn_core::{Cell, Result, Row, RowBuf};

use crate::ledger::Ledger;

impl Ledger {
    /// `each` must not use the ledger.
    pub fn forgotten_keys(&self, mut each: impl FnMut(Row<'_>)) -> Result<()> {
        self.database().query("SELECT document FROM forgotten_keys", &[], &mut |row| {
            let values: Vec<String> = row[0].document()?;
            each(values.iter().map(|value| Cell::Value(value)).collect::<RowBuf>().row());
            Ok(())
        })
    }
}
