//! Whether it matters in which order rows are written.

use crate::binding::Binding;
use crate::schema::Table;

/// Whether no item can depend on another having been written first.
///
/// One can through a trigger, or through foreign keys that lead from a table back to itself, as in a tree. A foreign
/// key that only leads from one write's table to another's is taken to stay within the item.
pub fn any_order(bindings: &[Binding]) -> bool {
    let mut tables: Vec<&Table> = bindings.iter().map(|binding| &binding.table).collect();
    if tables.iter().any(|table| table.has_triggers) {
        return false;
    }
    // Tables that refer to none of the remaining ones are removed, until only those are left that lead into a circle.
    let refers_to_any = |table: &Table, all: &[&Table]| all.iter().any(|other| table.references.contains(&other.sql));
    while let Some(free) = tables.iter().position(|table| !refers_to_any(table, &tables)) {
        tables.swap_remove(free);
    }
    tables.is_empty()
}
