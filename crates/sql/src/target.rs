//! The [`Target`] that both databases are behind.

use bydawn_core::settings::suggestion;
use bydawn_core::target::{Batch, Found, KeyPage, Pace, Target, Ticket, Undone, Verdict, WriteFacts};
use bydawn_core::{Column, Context, Error, Result, Row, RowBuf, Rows};

use crate::binding::{Binding, Place, TableWrite};
use crate::lanes::{Lane, Lanes, Loan};
use crate::name::{join, quote};
use crate::session::{Access, Database, Image, Lookup, Session};
use crate::{create, deliver, stored, undo};

const KEYS_PER_PAGE: usize = 10_000;

pub struct SqlTarget {
    database: Box<dyn Database>,
    writes: Vec<TableWrite>,
    lanes: Lanes<State>,
}

#[derive(Default)]
struct State {
    session: Option<Box<dyn Session>>,
    /// Empty until the tables have been inspected.
    bindings: Vec<Binding>,
    /// See [`deliver::stage`].
    filling: Vec<bool>,
    /// The batch whose transaction is open, and the verdicts that its commit will bring.
    open: Option<(Mark, Vec<Verdict>)>,
}

impl Lane for State {
    fn is_taken(&self) -> bool {
        self.open.is_some()
    }
}

/// Tells one batch from another.
#[derive(PartialEq)]
struct Mark(usize, usize, Option<RowBuf>);

impl Mark {
    fn of(batch: &Batch) -> Self {
        Self(batch.len(), batch.bytes(), batch.iter().next().map(|change| change.key.to_buf()))
    }
}

impl SqlTarget {
    /// More than one of the `connections` is used only for tables whose rows stand alone.
    pub fn new(database: Box<dyn Database>, writes: Vec<TableWrite>, connections: usize) -> Self {
        Self { database, writes, lanes: Lanes::new(connections) }
    }

    /// The state with its tables inspected, and with no transaction open.
    fn idle(&self, cx: &Context) -> Result<Loan<'_, State>> {
        let mut state = self.lanes.take();
        if state.open.take().is_some() {
            state.session = None;
        }
        if state.bindings.is_empty() {
            self.bind(cx, &mut state, false)?;
        }
        Ok(state)
    }

    /// Does `work` on a connection, which is kept only if all goes well.
    fn connected<T>(
        &self,
        cx: &Context,
        state: &mut State,
        work: impl FnOnce(&mut dyn Session, &mut State) -> Result<T>,
    ) -> Result<T> {
        let mut session = match state.session.take() {
            Some(session) => session,
            None => self.database.connect(&cx.stop, false)?.ok_or_else(|| self.no_file())?,
        };
        session.watch(cx)?;
        let outcome = work(session.as_mut(), state)?;
        state.session = Some(session);
        Ok(outcome)
    }

    /// Reads from one snapshot, and leaves no lock behind.
    fn reading<T>(
        &self,
        cx: &Context,
        state: &mut State,
        work: impl FnOnce(&mut dyn Session, &[Binding]) -> Result<T>,
    ) -> Result<T> {
        self.connected(cx, state, |session, state| {
            session.begin(Access::Read)?;
            let outcome = work(session, &state.bindings)?;
            session.run("ROLLBACK")?;
            Ok(outcome)
        })
    }

    fn no_file(&self) -> Error {
        Error::lasting(format!("the file of {} is not there", self.identity()))
            .with_hint("Check the target's `url`, or set `create = true` on every write")
    }

    /// Connects afresh, since a file may have been replaced, and holds every write against its table.
    fn bind(&self, cx: &Context, state: &mut State, is_first: bool) -> Result<()> {
        *state = State::default();
        self.writes.iter().try_for_each(|own| self.database.check_name(&own.table))?;
        state.session = self.database.connect(&cx.stop, false)?;
        let lookups: Vec<Lookup> = if state.session.is_some() {
            if is_first {
                self.connected(cx, state, |session, _| fence(session, cx))?;
            }
            self.reading(cx, state, |session, _| self.writes.iter().map(|own| session.describe(&own.table)).collect())?
        } else if self.writes.iter().all(|own| self.creator_of(own).is_some()) {
            let missing = |own: &TableWrite| Lookup::Missing { sql: quote(&own.table.name.text), others: Vec::new() };
            self.writes.iter().filter_map(|own| self.creator_of(own)).map(missing).collect()
        } else {
            return Err(self.no_file());
        };
        let (mut bindings, mut errors) = (Vec::new(), Vec::new());
        for (own, lookup) in self.writes.iter().zip(lookups) {
            match self.binding(own, lookup) {
                Ok(binding) => bindings.push(binding),
                Err(error) => errors.push(error),
            }
        }
        errors.dedup_by(|a, b| a.message() == b.message());
        if errors.len() > 1 {
            return Err(Error::lasting(join(errors.iter().map(Error::to_string), "\n")));
        }
        errors.pop().map_or(Ok(()), Err)?;
        state.filling = bindings.iter().map(|binding| binding.table.empty).collect();
        state.bindings = bindings;
        Ok(())
    }

    fn creator_of<'a>(&'a self, own: &'a TableWrite) -> Option<&'a TableWrite> {
        own.sharers(&self.writes).find(|sharer| sharer.create)
    }

    fn binding(&self, own: &TableWrite, lookup: Lookup) -> Result<Binding> {
        let database = self.database.as_ref();
        match (lookup, self.creator_of(own)) {
            (Lookup::Found(table), _) => Binding::new(own, table, true, database),
            (Lookup::Missing { sql, .. }, Some(creator)) => {
                Binding::new(own, create::design(sql, creator, &self.writes, database)?, false, database)
            }
            (Lookup::Missing { others, .. }, None) => {
                let hint = suggestion(&own.table.name.text, others.iter().map(String::as_str));
                Err(Error::lasting(format!("{} has no table `{}`{hint}", self.identity(), own.table))
                    .with_hint("Create it, or set `create = true` on the write"))
            }
        }
    }
}

impl Target for SqlTarget {
    fn identity(&self) -> String {
        self.database.identity()
    }

    fn pace(&self) -> Pace {
        // The batches that are under way share one allowance of memory.
        let concurrency = self.lanes.in_service();
        Pace {
            transactional: true,
            batch_rows: 10_000 / concurrency,
            batch_bytes: (2 << 20) / concurrency,
            concurrency,
            readable: true,
            calls_per_batch: 0,
        }
    }

    fn inspect(&self, cx: &Context) -> Result<Vec<WriteFacts>> {
        self.lanes.reset();
        let mut state = self.lanes.take();
        self.bind(cx, &mut state, true)?;
        if state.bindings.iter().all(|binding| binding.table.rows_stand_alone && binding.unique) {
            self.lanes.serve_all();
        }
        Ok(state.bindings.iter().map(Binding::facts).collect())
    }

    fn prepare(&self, cx: &Context) -> Result<()> {
        let mut state = self.idle(cx)?;
        if state.bindings.iter().all(|binding| binding.exists) {
            return Ok(());
        }
        state.session = self.database.connect(&cx.stop, true)?;
        self.connected(cx, &mut state, |session, state| {
            session.begin(Access::Write)?;
            for (own, binding) in self.writes.iter().zip(&state.bindings) {
                if !binding.exists && self.creator_of(own).is_some_and(|creator| std::ptr::eq(creator, own)) {
                    log::info!("creating table {}", own.table);
                    let context = |fault| Error::from(fault).context(format_args!("cannot create `{}`", own.table));
                    session.run(&create::statement(&binding.table)).map_err(context)?;
                }
            }
            Ok(session.run("COMMIT")?)
        })?;
        self.bind(cx, &mut state, false)
    }

    fn submit(&self, cx: &Context, batch: &Batch) -> Result<Ticket> {
        self.connected(cx, &mut *self.idle(cx)?, |session, state| {
            let staged = deliver::stage(session, &state.bindings, batch, &mut state.filling)?;
            state.open = Some((Mark::of(batch), staged.verdicts));
            Ok(Ticket { reference: None, before: staged.before })
        })
    }

    fn collect(&self, cx: &Context, batch: &Batch, _: &Ticket, verdicts: &mut [Verdict]) -> Result<()> {
        cx.confirm_lease()?;
        let mut state = self.lanes.take();
        let Some((_, staged)) = state.open.take_if(|(mark, _)| *mark == Mark::of(batch)) else { return Ok(()) };
        self.connected(cx, &mut state, |session, state| {
            deliver::commit(session, &state.bindings, batch, staged, verdicts)
        })
    }

    fn read(&self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        let mut state = self.idle(cx)?;
        if !state.bindings[write].exists || keys.is_empty() {
            return Ok(vec![Found::Nothing; keys.len()]);
        }
        self.reading(cx, &mut state, |session, bindings| {
            let binding = &bindings[write];
            let misfit = |why| Error::lasting(format!("cannot read table {}: {why}", binding.table.sql));
            let places = columns.iter().map(|column| Place::find(&binding.table, column).map_err(misfit));
            let places = places.collect::<Result<Vec<_>>>()?;
            let places: Vec<&Place> = places.iter().collect();
            let images = session.fetch(binding, &keys.iter().collect::<Vec<_>>(), &places, Access::Read)?;
            let mut values = RowBuf::default();
            let found = |n| match images.get(n) {
                Image::Absent => Found::Nothing,
                Image::Several => Found::Several,
                Image::One(row) => {
                    values.clear();
                    stored::canonical_row(&places, row, &mut values);
                    Found::Row { handle: String::new(), values: values.clone() }
                }
            };
            Ok((0..keys.len()).map(found).collect())
        })
    }

    fn respell(&self, cx: &Context, write: usize, column: &Column, values: Vec<String>) -> Result<Vec<String>> {
        self.reading(cx, &mut *self.idle(cx)?, |session, bindings| {
            session.respell(&Place::find(&bindings[write].table, column).map_err(Error::lasting)?, values)
        })
    }

    fn active_keys(&self, cx: &Context, write: usize, after: Option<&str>) -> Result<KeyPage> {
        let mut state = self.idle(cx)?;
        if !state.bindings[write].exists {
            return Ok(KeyPage::default());
        }
        self.reading(cx, &mut state, |session, bindings| active_page(session, &bindings[write], after))
    }

    fn undo(&self, cx: &Context, batch: &Batch, before: &Rows, rehearse: bool) -> Result<Vec<Undone>> {
        let mut state = self.idle(cx)?;
        if let Some(change) = batch.iter().find(|change| !state.bindings[change.write].exists) {
            let table = &self.writes[change.write].table;
            return Err(Error::lasting(format!("table `{table}` is gone, so there is nothing to take back")));
        }
        self.connected(cx, &mut state, |session, state| undo::undo(session, &state.bindings, batch, before, rehearse))
    }
}

/// Once this returns, no earlier holder of the lease can commit: its transaction has ended, and it can begin no other.
fn fence(session: &mut dyn Session, cx: &Context) -> Result<()> {
    let Some(lease) = &cx.lease else { return Ok(()) };
    lease.confirm()?;
    session.evict(lease.key())
}

/// The flag is judged here and not in SQL, so that `1`, `t` and `true` count alike, as they do in `read`.
fn active_page(session: &mut dyn Session, binding: &Binding, after: Option<&str>) -> Result<KeyPage> {
    let Some((flag, flag_place)) = binding.flag.as_ref().zip(binding.values.last()) else {
        return Err(Error::usage(format!("the write to {} has no `deactivate`", binding.table.sql)));
    };
    let places: Vec<&Place> = binding.key.iter().chain([flag_place]).collect();
    let (keys, kind) = (binding.key.len(), flag_place.kind);
    let (mut page, mut values) = (KeyPage { keys: Rows::default(), next: after.map(str::to_owned) }, RowBuf::default());
    loop {
        let rows = session.page(binding, &places, page.next.as_deref().map(Row::from_packed), KEYS_PER_PAGE)?;
        for row in rows.iter() {
            values.clear();
            stored::canonical_row(&places, row, &mut values);
            if values.row().last().and_then(|cell| cell.value()).is_some_and(|is| kind.same(is, &flag.active.value)) {
                page.keys.push_cells(values.row().take(keys));
            }
        }
        page.next = (rows.len() == KEYS_PER_PAGE).then(|| rows.get(KEYS_PER_PAGE - 1).packed().to_owned());
        if page.next.is_none() || !page.keys.is_empty() {
            return Ok(page);
        }
    }
}
