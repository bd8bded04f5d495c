//! Holds a write against its table.

use bydawn_core::settings::suggestion;
use bydawn_core::target::{ActiveFlag, Mode, Write, WriteFacts};
use bydawn_core::{Column, Error, Kind, Result};

use crate::fit::{fit, takes};
use crate::name::{Name, TableName, join, quote};
use crate::schema::{Holds, Index, Table, TableColumn};
use crate::session::Database;

pub struct TableWrite {
    pub write: Write,
    pub table: TableName,
    pub create: bool,
}

impl TableWrite {
    /// The writes to the same table, this one among them.
    pub fn sharers<'a>(&'a self, all: &'a [TableWrite]) -> impl Iterator<Item = &'a TableWrite> + Clone {
        all.iter().filter(|other| other.table.same(&self.table))
    }

    pub fn flag_column(&self) -> Option<Column> {
        self.write.active_flag.as_ref().map(|flag| Column::new(&flag.column, flag.active.kind))
    }
}

/// One of the job's columns, in the table.
#[derive(Clone, Debug)]
pub struct Place {
    /// As the job spells it.
    pub name: String,
    pub kind: Kind,
    pub column: TableColumn,
    /// The column's quoted name.
    pub sql: String,
    /// The `COLLATE` clause, if any, under which a search for this key column uses the index.
    pub collate: String,
}

impl Place {
    pub fn find(table: &Table, wanted: &Column) -> Result<Self, String> {
        let name = Name::parse(&wanted.name);
        let Some(column) = name.pick(&table.columns, |column| &column.name) else {
            let hint = suggestion(&name.text, table.columns.iter().map(|column| column.name.as_str()));
            return Err(format!("it has no column `{}`{hint}", name.text));
        };
        let (name, sql) = (wanted.name.clone(), quote(&column.name));
        Ok(Self { name, kind: wanted.kind, column: column.clone(), sql, collate: String::new() })
    }

    /// A canonical value, as the column's type parses it.
    #[inline]
    pub fn spell<'a>(&self, value: &'a str) -> &'a str {
        match (self.kind, self.column.holds) {
            (Kind::Boolean, Holds::Text { .. } | Holds::Other) => value,
            (Kind::Boolean, _) if value == "true" => "1",
            (Kind::Boolean, _) => "0",
            (_, Holds::Integer { .. }) => Kind::Decimal.essence(value),
            _ => value,
        }
    }
}

/// A write that fits its table.
pub struct Binding {
    pub table: Table,
    /// False while the table is yet to be created.
    pub exists: bool,
    pub mode: Mode,
    pub key: Vec<Place>,
    /// The write's values, and then its flag if it has one.
    pub values: Vec<Place>,
    pub flag: Option<ActiveFlag>,
    /// The positions in `key`, in the order of its index.
    pub key_order: Vec<usize>,
    /// Whether an insert under a key that is taken fails at once.
    pub unique: bool,
    /// Whether the table is one that the job creates, where the order of rows means nothing.
    pub own: bool,
}

impl Binding {
    /// Names every misfit at once.
    pub fn new(own: &TableWrite, table: Table, exists: bool, database: &dyn Database) -> Result<Self> {
        let (write, mut misfits, mut remedies) = (&own.write, Vec::new(), Vec::new());
        let mut find = |wanted: &Column| {
            let found = Place::find(&table, wanted).map_err(|misfit| misfits.push(misfit)).ok();
            if found.is_none()
                && own.create
                && let Ok(new) = database.column_for(&Name::parse(&wanted.name).text, wanted.kind)
            {
                remedies.push(format!("ALTER TABLE {} ADD COLUMN {} {};", table.sql, quote(&new.name), new.declared));
            }
            found
        };
        let mut key: Vec<Place> = write.key.iter().filter_map(&mut find).collect();
        let values: Vec<Place> = write.values.iter().chain(&own.flag_column()).filter_map(&mut find).collect();
        write.consulted.iter().for_each(|column| drop(find(column)));

        let places: Vec<&Place> = key.iter().chain(&values).collect();
        for (n, place) in places.iter().enumerate() {
            let is_written = n >= key.len() || write.mode == Mode::Upsert;
            misfits.extend(misfit(place, is_written, &places[..n], write.active_flag.as_ref()));
        }
        let index = best_index(&table, &key);
        if index.is_none() && key.len() == write.key.len() {
            misfits.push("it has no index that starts with the key, so each look-up would read all of it".into());
            let name = quote(&format!("{}_by_key", own.table.name.text));
            let columns = join(key.iter().map(|place| &place.sql), ", ");
            remedies.push(format!("CREATE UNIQUE INDEX {name} ON {} ({columns});", table.sql));
        }
        let Some((index, mut key_order)) = index.filter(|_| misfits.is_empty()) else {
            let error = Error::lasting(format!("table `{}` does not fit the job: {}", own.table, misfits.join("; ")));
            let remedy = (!remedies.is_empty()).then(|| format!("To mend the table, run: {}", remedies.join(" ")));
            return Err(remedy.into_iter().fold(error, Error::with_hint));
        };

        let unique = index.unique && key_order.len() == index.columns.len();
        for (&n, (_, collation)) in key_order.iter().zip(&index.columns) {
            if let Some(collation) = collation {
                key[n].collate = format!(" COLLATE {}", quote(collation));
                key[n].column.ignores_case = collation.eq_ignore_ascii_case("nocase");
            }
        }
        key_order.extend((0..key.len()).filter(|n| !key_order.contains(n)).collect::<Vec<_>>());
        let flag = write.active_flag.clone();
        Ok(Self { table, exists, mode: write.mode, key, values, flag, key_order, unique, own: own.create })
    }

    pub fn facts(&self) -> WriteFacts {
        let fit_of = |place: &Place| Some((place.name.clone(), fit(place.column.holds, place.kind)?));
        let plain = &self.values[..self.values.len() - usize::from(self.flag.is_some())];
        WriteFacts {
            vacant: self.table.empty,
            keys_ignore_case: self.key.first().is_some_and(|place| place.column.ignores_case),
            needs_presence: false,
            fits: self.key.iter().chain(plain).filter_map(fit_of).collect(),
        }
    }

    /// Whether equal keys of the two writes name one row.
    pub fn shares_rows_with(&self, other: &Binding) -> bool {
        self.table.sql == other.table.sql && self.key.iter().map(|k| &k.sql).eq(other.key.iter().map(|k| &k.sql))
    }

    /// The key's columns in the order of its index, for `ORDER BY`.
    pub fn order(&self) -> String {
        join(self.key_order.iter().map(|&n| format!("t.{}{}", self.key[n].sql, self.key[n].collate)), ", ")
    }
}

fn misfit(place: &Place, is_written: bool, earlier: &[&Place], flag: Option<&ActiveFlag>) -> Option<String> {
    let TableColumn { name, declared, holds, generated, .. } = &place.column;
    if *generated && is_written {
        return Some(format!("column `{name}` is generated, and cannot be written"));
    }
    if earlier.iter().any(|other| other.sql == place.sql) {
        return Some(format!("column `{name}` is written twice"));
    }
    if !takes(*holds, place.kind) {
        return Some(format!("column `{name}` is {declared}, and cannot take a field of type {}", place.kind.name()));
    }
    let (flag, fit) = (flag.filter(|flag| flag.column == place.name)?, fit(*holds, place.kind)?);
    let why = fit.objection(&flag.active.value).or_else(|| fit.objection(&flag.inactive.value))?;
    Some(format!("column `{name}` cannot be the active flag: {why}"))
}

/// The index that finds a key best, with the positions in `key` of its leading columns.
///
/// Those must include the item's own key: an index on the locale alone leaves most of the table to be read.
fn best_index<'a>(table: &'a Table, key: &[Place]) -> Option<(&'a Index, Vec<usize>)> {
    let position = |(name, _): &(String, _)| key.iter().position(|place| &place.column.name == name);
    let leading = |index: &'a Index| (index, index.columns.iter().map_while(position).collect::<Vec<_>>());
    let usable = table.indexes.iter().map(leading).filter(|(_, order)| order.contains(&0));
    // Where two are unique, the one that ignores case is the one that decides which keys are the same.
    let is_nocase =
        |index: &Index| index.columns.iter().any(|(_, c)| c.as_ref().is_some_and(|c| c.eq_ignore_ascii_case("nocase")));
    usable.max_by_key(|(index, order)| {
        (index.unique && order.len() == index.columns.len(), order.len(), is_nocase(index) == index.unique)
    })
}
