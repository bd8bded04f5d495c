//! Finds and moves the sequences that number a table's rows.

use bydawn_core::Result;
use tokio_postgres::types::Type;

use super::link::Link;
use crate::schema::Sequence;

/// The sequences that a column's default calls, and those of identity columns.
const SEQUENCES: &str = "
    SELECT a.attname::text, s.seqrelid::regclass::text, s.seqincrement, s.seqmin, s.seqmax,
        has_sequence_privilege(s.seqrelid, 'SELECT') AND has_sequence_privilege(s.seqrelid, 'UPDATE')
            AND has_schema_privilege(c.relnamespace, 'USAGE')
    FROM (SELECT d.adnum, p.refobjid FROM pg_attrdef d JOIN pg_depend p ON p.objid = d.oid
            WHERE d.adrelid = $1 AND p.classid = 'pg_attrdef'::regclass AND p.refclassid = 'pg_class'::regclass
                AND pg_get_expr(d.adbin, d.adrelid) LIKE 'nextval(%'
        UNION SELECT refobjsubid, objid FROM pg_depend
            WHERE refobjid = $1 AND refclassid = 'pg_class'::regclass AND classid = refclassid AND deptype = 'i'
        ) used(number, sequence)
        JOIN pg_sequence s ON s.seqrelid = used.sequence JOIN pg_class c ON c.oid = s.seqrelid
        JOIN pg_attribute a ON a.attrelid = $1 AND a.attnum = used.number";

/// Each with the name of its column.
pub fn of_table(link: &Link, table: u32) -> Result<Vec<(String, Sequence)>> {
    let read = async {
        let mut found = Vec::new();
        for row in link.client().query_typed(SEQUENCES, &[(&table, Type::OID)]).await? {
            let range = row.try_get(3)?..=row.try_get(4)?;
            let sequence = Sequence { sql: row.try_get(1)?, step: row.try_get(2)?, range, may_move: row.try_get(5)? };
            found.push((row.try_get(0)?, sequence));
        }
        Ok(found)
    };
    Ok(link.ask(read)?)
}

/// Moves the sequence by whole steps, so that one which gives only odd numbers goes on doing so, and never backwards.
pub fn pass(link: &Link, sequence: &Sequence, number: i64) -> Result<()> {
    let Sequence { sql, step, .. } = sequence;
    let statement = format!(
        "SELECT setval(tableoid, (last_value + steps * ({step}))::bigint)
         FROM {sql}, LATERAL (SELECT ceil((({number})::numeric - last_value) / ({step})) AS steps) AS distance
         WHERE steps > 0 OR steps = 0 AND NOT is_called"
    );
    Ok(link.execute(&statement)?)
}
