//! Carries out a script, in as few round trips as it can.

use bydawn_core::{Problem, Result};
use bydawn_net::mysql::Event;

use super::fault::{classify, refusal};
use super::keys::{KEYS_AT_ONCE, index_hint, push_condition};
use super::link::Link;
use super::types::is_timestamp;
use super::values::{push_stored, push_value};
use crate::refusal::naming_child;
use crate::schema::ColumnDefault;
use crate::script::{Item, Script, Shape, Step, Verb};
use crate::session::Fault;

/// About how many bytes of statements are sent at once.
const PIECE: usize = 256 << 10;
/// How many items are tried together after their batch was refused.
const ITEMS_PER_PART: usize = 32;
/// The warnings that a value was cut, was out of range, or could not be read. Strict mode leaves some of them warnings.
const CHANGED_VALUE: [u16; 7] = [1048, 1263, 1264, 1265, 1292, 1366, 1406];

/// Takes all the steps, or else none of them and says why.
pub fn whole(link: &mut Link, script: &Script<'_>, steps: &[&Step<'_>]) -> Result<Option<Problem>> {
    let refusal = first_refusal(link, script, steps.chunk_by(|a, b| a.shape == b.shape))?;
    Ok(refusal.map(|(_, problem)| problem))
}

/// Takes groups of steps that each have one shape. If one is refused, it takes back all, and gives that one's position.
fn first_refusal<'a>(
    link: &mut Link,
    script: &Script<'_>,
    groups: impl Iterator<Item = &'a [&'a Step<'a>]>,
) -> Result<Option<(usize, Problem)>> {
    link.execute("SAVEPOINT steps")?;
    for (position, alike) in groups.enumerate() {
        let mut writer = Writer { link, shape: &script.shapes[alike[0].shape] };
        if let Some(problem) = Fault::refusal(writer.take(alike))? {
            link.execute("ROLLBACK TO SAVEPOINT steps")?;
            return Ok(Some((position, problem)));
        }
    }
    Ok(None)
}

/// Takes one item whole, or says why not. To name a refused child, it tries the rows again one by one.
fn alone(link: &mut Link, script: &Script<'_>, item: Item<'_>) -> Result<Option<Problem>> {
    let steps: Vec<_> = item.iter().collect();
    let binding = |step: &Step<'_>| script.shapes[step.shape].binding;
    let problem = whole(link, script, &steps)?;
    if problem.is_none() || item.iter().all(|step| binding(step).each.is_none()) {
        return Ok(problem);
    }
    let refusal = first_refusal(link, script, steps.chunks(1))?;
    Ok(refusal.map(|(position, problem)| naming_child(binding(&item[position]), &item[position].key, problem)))
}

/// The items keep their order, so one that needs an earlier one finds it there.
pub fn isolate(link: &mut Link, script: &Script<'_>, items: &[Item<'_>]) -> Result<Vec<(usize, Problem)>> {
    let mut refusals = Vec::new();
    for part in items.chunks(ITEMS_PER_PART) {
        if whole(link, script, &script.in_bulk_order(part.iter().copied().flatten()))?.is_none() {
            continue;
        }
        for item in part {
            refusals.extend(alone(link, script, item)?.map(|problem| (item[0].item, problem)));
        }
    }
    Ok(refusals)
}

/// Writes steps of one shape.
struct Writer<'a> {
    link: &'a mut Link,
    shape: &'a Shape<'a>,
}

impl Writer<'_> {
    fn take(&mut self, steps: &[&Step<'_>]) -> Result<(), Fault> {
        self.link.set_zone_for(self.shape.fields.iter().copied())?;
        self.check_nulls(steps)?;
        match self.shape.verb {
            Verb::Insert | Verb::Reinsert => self.insert(steps),
            Verb::Update => self.update(steps),
            Verb::Delete => steps.chunks(KEYS_AT_ONCE).try_for_each(|part| self.delete(part)),
        }
    }

    /// For a null, the server may silently give these columns the next number or the present time.
    fn check_nulls(&self, steps: &[&Step<'_>]) -> Result<(), Fault> {
        for (n, field) in self.shape.fields.iter().enumerate() {
            let column = &field.column;
            let fills_null = column.not_null && (column.default == ColumnDefault::Counter || is_timestamp(column));
            if fills_null && steps.iter().any(|step| step.cells().nth(n) == Some(None)) {
                let message = format!("Column '{}' cannot be null", column.name);
                return Err(Fault::Refusal(self.shape.refusal(&message, |other, _| other == n)));
            }
        }
        Ok(())
    }

    fn push_cell(&self, sql: &mut String, n: usize, cell: Option<&str>) {
        match cell {
            None => sql.push_str("NULL"),
            Some(value) if n < self.shape.stored_from => push_value(sql, self.shape.fields[n], value),
            Some(value) => push_stored(sql, self.shape.fields[n], value),
        }
    }

    fn insert(&mut self, steps: &[&Step<'_>]) -> Result<(), Fault> {
        let head = format!("INSERT INTO {} ({}) VALUES ", self.shape.binding.table.sql, self.shape.columns());
        self.in_pieces(&head, ',', steps.iter(), |writer, sql, step| {
            for (n, cell) in step.cells().enumerate() {
                sql.push(if n == 0 { '(' } else { ',' });
                writer.push_cell(sql, n, cell);
            }
            sql.push(')');
            1
        })
    }

    /// Neighbours that get the same values, as in a deactivation, share a statement.
    fn update(&mut self, steps: &[&Step<'_>]) -> Result<(), Fault> {
        let binding = self.shape.binding;
        let keys = binding.key.len();
        let head = format!("UPDATE {} AS t{} SET ", binding.table.sql, index_hint(binding));
        let alike = steps.chunk_by(|a, b| a.cells().skip(keys).eq(b.cells().skip(keys)));
        self.in_pieces("", ';', alike.flat_map(|alike| alike.chunks(KEYS_AT_ONCE / 4)), |writer, sql, alike| {
            sql.push_str(&head);
            for (n, cell) in alike[0].cells().enumerate().skip(keys) {
                sql.extend([if n > keys { "," } else { "" }, &writer.shape.fields[n].sql, "="]);
                writer.push_cell(sql, n, cell);
            }
            sql.push_str(" WHERE ");
            push_condition(sql, binding, "t", alike.iter().map(|step| step.key.clone()));
            alike.len()
        })
    }

    /// A delete must not cascade to rows that are not ours. No such row can be added meanwhile, as ours are locked.
    fn delete(&mut self, steps: &[&Step<'_>]) -> Result<(), Fault> {
        let binding = self.shape.binding;
        let table = format!("{} AS t{}", binding.table.sql, index_hint(binding));
        let mut condition = String::new();
        push_condition(&mut condition, binding, "t", steps.iter().map(|step| step.key.clone()));
        let lock = if self.link.logs_statements { " LOCK IN SHARE MODE" } else { "" };
        for referrer in &binding.table.referrers {
            let pairs = referrer.condition(&binding.table);
            let query = format!(
                "SELECT 1 FROM {table} JOIN {} AS r ON {pairs} WHERE {condition} LIMIT 1{lock}",
                referrer.table
            );
            if !self.link.value(&query)?.is_empty() {
                return Err(Fault::Refusal(self.shape.skipped()));
            }
        }
        self.send(&format!("DELETE t FROM {table} WHERE {condition}"), steps.len())
    }

    /// Sends `head` with as many of the parts as go into a piece, until all are sent. `push` writes a part, and says how
    /// many rows it changes.
    fn in_pieces<T>(
        &mut self,
        head: &str,
        separator: char,
        parts: impl Iterator<Item = T>,
        push: impl Fn(&Self, &mut String, T) -> usize,
    ) -> Result<(), Fault> {
        let most = PIECE.min(self.link.largest_statement);
        let mut sql = head.to_owned();
        let mut rows = 0;
        for part in parts {
            let end = sql.len();
            if rows > 0 {
                sql.push(separator);
            }
            let added = push(self, &mut sql, part);
            if sql.len() > most && rows > 0 {
                self.send(&sql[..end], rows)?;
                sql.replace_range(head.len()..=end, "");
                rows = 0;
            }
            rows += added;
        }
        self.send(&sql, rows)
    }

    /// Runs statements that must change so many rows together, and no value.
    fn send(&mut self, sql: &str, rows: usize) -> Result<(), Fault> {
        let shape = self.shape;
        if sql.len() > self.link.largest_statement {
            let message = "the row is larger than the server's `max_allowed_packet`";
            return Err(Fault::Refusal(Problem::new("refused", message)));
        }
        let mut changed = 0;
        let mut warnings = 0;
        let count = |event: Event<'_>| {
            if let Event::Done(done) = event {
                changed += done.rows;
                warnings = done.warnings;
            }
        };
        self.link.connection.run(sql.as_bytes(), count).map_err(|failure| classify(failure, Some(shape)))?;
        if changed != rows as u64 {
            return Err(Fault::Refusal(shape.skipped()));
        }
        // The columns' fits have kept such values out. This is for a type or a server that they do not know.
        if warnings > 0 {
            let all = self.link.connection.warnings().map_err(|failure| classify(failure, None))?;
            if let Some((code, message)) = all.iter().find(|(code, _)| CHANGED_VALUE.contains(code)) {
                return Err(Fault::Refusal(refusal(*code, message, Some(shape))));
            }
        }
        Ok(())
    }
}
