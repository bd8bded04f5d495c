//! The [`Connection`] that all databases are behind.

use std::borrow::Cow;
use std::sync::Arc;

use bydawn_core::target::{
    Batch, Connection, Found, KeyPage, Lookup, MOST_FETCHED_BYTES, Resolved, Staged, Ticket, Undo, Undone, Verdict,
};
use bydawn_core::{Cell, Column, Context, Error, Result, Row, RowBuf, Rows};

use crate::binding::Binding;
use crate::current::Fetcher;
use crate::deliver::Delivery;
use crate::field::Field;
use crate::matches::Match;
use crate::references::Resolver;
use crate::session::{Access, Database, Lock, Search, Session};
use crate::undo::Rollback;
use crate::{key, lists, stamps, stored, transaction, wall_rows};

const KEYS_PER_PAGE: usize = 10_000;

pub struct SqlConnection {
    database: Arc<dyn Database>,
    bindings: Arc<[Binding]>,
    /// A session with no transaction open. Each call takes it, and puts it back only if all has gone well. Otherwise
    /// it is dropped, which rolls its transaction back, and the next call connects again.
    idle: Option<Box<dyn Session>>,
    fetcher: Fetcher,
    /// See [`Delivery::write`].
    filling: Vec<bool>,
}

impl SqlConnection {
    /// Without a session, it connects when it first needs to.
    pub fn new(database: Arc<dyn Database>, bindings: Arc<[Binding]>, idle: Option<Box<dyn Session>>) -> Self {
        let filling = bindings.iter().map(|binding| binding.table.empty).collect();
        Self { database, bindings, idle, fetcher: Fetcher::default(), filling }
    }

    fn take_session(&mut self, cx: &Context) -> Result<Box<dyn Session>> {
        let mut session = match self.idle.take() {
            Some(session) => session,
            None => self.database.connect(&cx.stop, false)?.ok_or_else(|| self.database.no_file())?,
        };
        session.watch(cx)?;
        Ok(session)
    }

    /// The batch with its stamps, with wall times where its columns keep no zone, and with arrays for its lists.
    fn for_tables<'a>(&self, cx: &Context, batch: &'a Batch) -> Cow<'a, Batch> {
        let batch = match stamps::stamped(&self.bindings, batch, cx) {
            Cow::Borrowed(batch) => wall_rows::batch(&self.bindings, batch),
            Cow::Owned(batch) => Cow::Owned(wall_rows::batch(&self.bindings, &batch).into_owned()),
        };
        lists::with_arrays(self.bindings.iter().map(|binding| &binding.values[..]), batch)
    }

    /// Does `work` in a transaction that only reads, and leaves no lock behind.
    fn reading<T>(
        &mut self,
        cx: &Context,
        write: usize,
        work: impl FnOnce(&mut dyn Session, &mut Fetcher, &Binding) -> Result<T>,
    ) -> Result<T> {
        let mut session = self.take_session(cx)?;
        session.begin(Access::Read)?;
        let outcome = work(session.as_mut(), &mut self.fetcher, &self.bindings[write])?;
        session.run("ROLLBACK")?;
        self.idle = Some(session);
        Ok(outcome)
    }
}

impl Connection for SqlConnection {
    fn stage<'a>(&'a mut self, cx: &Context, batch: &'a Batch) -> Result<Box<dyn Staged + 'a>> {
        let mut session = self.take_session(cx)?;
        let batch = self.for_tables(cx, batch);
        let mut delivery =
            Delivery { session: session.as_mut(), fetcher: &mut self.fetcher, bindings: &self.bindings, batch: &batch };
        let written = transaction::stage(&mut delivery, &mut self.filling)?;
        Ok(Box::new(Transaction {
            connection: self,
            batch,
            ticket: Ticket { reference: None, before: written.before },
            open: Some((session, written.verdicts)),
        }))
    }

    fn lookup(&mut self) -> Option<&mut dyn Lookup> {
        Some(self)
    }

    fn undoer(&mut self) -> Option<&mut dyn Undo> {
        Some(self)
    }
}

/// A batch that is written and not yet committed. It owns the session, so dropping it rolls the batch back.
struct Transaction<'a> {
    connection: &'a mut SqlConnection,
    batch: Cow<'a, Batch>,
    ticket: Ticket,
    /// The session and the verdicts that its commit will bring, until the commit has been tried.
    open: Option<(Box<dyn Session>, Vec<Verdict>)>,
}

impl Staged for Transaction<'_> {
    fn changes(&self) -> usize {
        self.ticket.before.len()
    }

    fn ticket(&self) -> &Ticket {
        &self.ticket
    }

    /// After a commit that failed, nobody knows whether it landed, so a second call leaves the verdicts open.
    fn commit(&mut self, cx: &Context, verdicts: &mut [Verdict]) -> Result<()> {
        cx.confirm_lease()?;
        let Some((mut session, pending)) = self.open.take() else { return Ok(()) };
        session.watch(cx)?;
        let SqlConnection { fetcher, bindings, idle, .. } = &mut *self.connection;
        let mut delivery = Delivery { session: session.as_mut(), fetcher, bindings, batch: &self.batch };
        transaction::commit(&mut delivery, pending, verdicts)?;
        *idle = Some(session);
        Ok(())
    }
}

impl Lookup for SqlConnection {
    fn read(&mut self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        if !self.bindings[write].exists || keys.is_empty() {
            return Ok(vec![Found::Nothing; keys.len()]);
        }
        self.reading(cx, write, |session, fetcher, binding| {
            let misfit = |why| Error::lasting(format!("cannot read table {}: {why}", binding.table.sql));
            let id_column = |column: &Column| {
                let referenced = binding.referenced(&column.name);
                referenced.map_or_else(|| column.clone(), |it| Column::new(&column.name, it.by_take.key[0].kind))
            };
            let fields = columns.iter().map(|column| Field::find(&binding.table, &id_column(column)).map_err(misfit));
            let fields = fields.collect::<Result<Vec<_>>>()?;
            let search = Search { binding, fields: &fields, lock: Lock::None };
            let mut keys = wall_rows::keys(binding, keys);
            if !binding.references.is_empty() {
                keys = Cow::Owned(Resolver { session }.table_keys(binding, &keys)?);
            }
            let matches = fetcher.fetch(session, &search, &keys.iter().collect::<Vec<_>>(), 1, MOST_FETCHED_BYTES)?;
            let mut values = RowBuf::default();
            let found = |n| match matches.get(n) {
                Match::Absent => Found::Nothing,
                Match::Several => Found::Several,
                Match::One(row) => {
                    values.clear();
                    stored::canonical_row(&fields, row, &mut values);
                    Found::Row { handle: String::new(), values: wall_rows::instants(binding, &fields, &values) }
                }
            };
            let mut found: Vec<_> = (0..matches.len()).map(found).collect();
            for (n, column) in columns.iter().enumerate() {
                let Some(referenced) = binding.referenced(&column.name) else { continue };
                let rows = found
                    .iter_mut()
                    .filter_map(|it| if let Found::Row { values, .. } = it { Some(values) } else { None });
                Resolver { session }.give_back(referenced, n, &mut rows.collect::<Vec<_>>())?;
            }
            Ok(found)
        })
    }

    fn respell(&mut self, cx: &Context, write: usize, column: &Column, values: Vec<String>) -> Result<Vec<String>> {
        self.reading(cx, write, |session, _, binding| {
            if let Some(referenced) = binding.referenced(&column.name) {
                return Resolver { session }.respell(referenced, values);
            }
            let field = Field::find(&binding.table, column).map_err(Error::lasting)?;
            if let Some(element) = &field.element {
                let arrays = values.iter().map(|list| lists::as_array(element, list)).collect();
                let arrays = session.respell(&field, arrays)?;
                return Ok(arrays.iter().map(|array| stored::canonical_list(element, array)).collect());
            }
            match binding.clock_of(&field) {
                Some(clock) => Ok(values.into_iter().map(|value| clock.read_back(&value).unwrap_or(value)).collect()),
                None => session.respell(&field, values),
            }
        })
    }

    fn resolve(&mut self, cx: &Context, write: usize, reference: usize, values: &[&str]) -> Result<Vec<Resolved>> {
        if !self.bindings[write].references[reference].by_match.exists {
            return Ok(vec![Resolved::Nothing; values.len()]);
        }
        self.reading(cx, write, |session, _, binding| {
            Resolver { session }.takes(&binding.references[reference], values)
        })
    }

    fn active_keys(&mut self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        if !self.bindings[write].exists {
            return Ok(KeyPage::default());
        }
        self.reading(cx, write, |session, _, binding| {
            let page = active_page(session, binding, after)?;
            Ok(KeyPage { keys: Resolver { session }.job_keys(binding, &page.keys)?, ..page })
        })
    }
}

impl Undo for SqlConnection {
    fn undo(&mut self, cx: &Context, batch: &Batch, before: &Rows, rehearse: bool) -> Result<Vec<Undone>> {
        if let Some(change) = batch.iter().find(|change| !self.bindings[change.write].exists) {
            let table = &self.bindings[change.write].table.sql;
            return Err(Error::lasting(format!("table {table} is gone, so there is nothing to take back")));
        }
        let mut batch = self.for_tables(cx, batch);
        let bindings = self.bindings.clone();
        if bindings.iter().any(|binding| !binding.references.is_empty()) {
            batch =
                Cow::Owned(self.reading(cx, 0, |session, _, _| Resolver { session }.as_it_stands(&bindings, &batch))?);
        }
        let batch = &*batch;
        let mut session = self.take_session(cx)?;
        let mut rollback =
            Rollback { session: session.as_mut(), fetcher: &mut self.fetcher, bindings: &self.bindings, batch, before };
        let outcomes = rollback.run(rehearse)?;
        self.idle = Some(session);
        Ok(outcomes)
    }
}

/// The flag is judged here and not in SQL, so that `1`, `t` and `true` count alike, as they do in `read`.
fn active_page(session: &mut dyn Session, binding: &Binding, after: Option<&str>) -> Result<KeyPage> {
    let flag = binding.flag.as_ref().zip(binding.values.last());
    let fields: Vec<Field> = binding.key.iter().chain(flag.map(|(_, field)| field)).cloned().collect();
    let is_active = |row: &Row<'_>| {
        flag.is_none_or(|(flag, field)| {
            let stored = row.clone().last().and_then(Cell::value);
            stored.is_some_and(|stored| field.kind.same(&stored::canonical(field.kind, stored), &flag.active.value))
        })
    };
    let mut page = KeyPage { keys: Rows::default(), next: after.map(str::to_owned) };
    let mut key = RowBuf::default();
    loop {
        let rows = session.page(binding, &fields, page.next.as_deref().map(Row::from_packed), KEYS_PER_PAGE)?;
        for row in rows.iter().filter(is_active) {
            key.clear();
            let has_key = binding.key.iter().zip(row).try_for_each(|(field, cell)| {
                let listed = key::listed(field, cell.value()?)?;
                match binding.clock_of(field) {
                    Some(clock) => key.push(Cell::Value(&clock.instant(&listed)?)),
                    None => key.push(Cell::Value(&listed)),
                }
                Some(())
            });
            if has_key.is_some() {
                page.keys.push(&key.row());
            }
        }
        page.next = (rows.len() == KEYS_PER_PAGE).then(|| rows.get(KEYS_PER_PAGE - 1).packed().to_owned());
        if page.next.is_none() || !page.keys.is_empty() {
            return Ok(page);
        }
    }
}
