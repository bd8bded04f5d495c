//! The parts of a statement that find rows by their keys.

use bydawn_core::Row;

use super::values::push_value;
use crate::binding::Binding;
use crate::name::{backticked, join};

/// How many keys one statement names. With many more, MySQL gives up on the index.
pub const KEYS_AT_ONCE: usize = 1000;

/// Keeps a statement on the key's index. Reading a small table whole would wait for the other writer's locks.
pub fn index_hint(binding: &Binding) -> String {
    let leading = binding.key_order.iter().map(|&n| &binding.key[n].column.name);
    let serving = binding.table.indexes.iter().filter(|index| {
        index.columns.first().is_some_and(|first| binding.key.iter().any(|field| field.column.name == first.name))
    });
    let depth =
        |names: &mut dyn Iterator<Item = &String>| names.zip(leading.clone()).take_while(|(a, b)| a == b).count();
    let best = serving.max_by_key(|index| (depth(&mut index.columns.iter().map(|it| &it.name)), index.unique));
    best.map(|index| format!(" FORCE INDEX ({})", backticked(&index.name))).unwrap_or_default()
}

/// Appends the condition that a row has one of the keys, of which there is at least one. `table` is its table's name or
/// alias.
pub fn push_condition<'a>(
    sql: &mut String,
    binding: &Binding,
    table: &str,
    keys: impl ExactSizeIterator<Item = Row<'a>>,
) {
    let columns = binding.key.iter().map(|field| format!("{table}.{}", field.sql));
    let is_list = keys.len() > 1;
    if is_list {
        sql.push_str(&format!("({}) IN (", join(columns.clone(), ", ")));
    }
    for (n, key) in keys.enumerate() {
        sql.push_str(if n == 0 { "(" } else { ",(" });
        for (place, (field, cell)) in binding.key.iter().zip(key).enumerate() {
            if place > 0 {
                sql.push_str(if is_list { "," } else { " AND " });
            }
            if !is_list {
                sql.extend([table, ".", &field.sql, " = "]);
            }
            match cell.value() {
                Some(value) => push_value(sql, field, value),
                None => sql.push_str("NULL"),
            }
        }
        sql.push(')');
    }
    if is_list {
        sql.push(')');
    }
}
