//! Writes a batch into a transaction, noting what each row held before, and commits it.

use std::ops::Range;

use bydawn_core::target::{Action, Batch, Change, Mode, Verdict};
use bydawn_core::{Cell, Problem, Result, Row, Rows};

use crate::binding::{Binding, Place};
use crate::plan::{Plan, Verb};
use crate::session::{Access, Fault, Image, Images, Session};

/// What a change found, as the ledger keeps it. The form must never change.
pub enum Before<'a> {
    /// No cells: the change, or an earlier one of its item, made the row.
    Absent,
    /// One `Keep`: the change did nothing.
    Untouched,
    /// A null, and then a stored cell for each of the binding's values, or `Keep` for one that was not touched.
    Held(Row<'a>),
}

impl<'a> Before<'a> {
    pub fn parse(mut row: Row<'a>) -> Self {
        match row.next() {
            None => Before::Absent,
            Some(Cell::Null) => Before::Held(row),
            Some(_) => Before::Untouched,
        }
    }
}

/// A batch that is written and not yet committed.
pub struct Staged {
    pub verdicts: Vec<Verdict>,
    pub before: Rows,
}

/// The rows that a batch's keys name.
pub struct Survey {
    /// Per write, unless it was not looked up: the rows, and how many leading values were left out of them.
    images: Vec<Option<(Images, usize)>>,
    /// Per change, its place among its write's.
    ordinals: Vec<usize>,
}

impl Survey {
    /// Looks up and locks the rows of all writes but those in `assumed_new`.
    pub fn take(session: &mut dyn Session, bindings: &[Binding], batch: &Batch, assumed_new: &[bool]) -> Result<Self> {
        let mut survey = Self { images: Vec::new(), ordinals: vec![0; batch.len()] };
        for (write, binding) in bindings.iter().enumerate() {
            let (mut keys, mut only_flags) = (Vec::new(), true);
            if assumed_new.get(write) != Some(&true) {
                for (n, change) in batch.iter().enumerate().filter(|(_, change)| change.write == write) {
                    survey.ordinals[n] = keys.len();
                    only_flags &= change.action == Action::Deactivate;
                    keys.push(change.key);
                }
            }
            let skipped = if only_flags { binding.values.len().saturating_sub(1) } else { 0 };
            let places: Vec<&Place> = binding.values[skipped..].iter().collect();
            let images = (!keys.is_empty()).then(|| session.fetch(binding, &keys, &places, Access::Write));
            survey.images.push(images.transpose()?.map(|images| (images, skipped)));
        }
        Ok(survey)
    }

    /// Change `n`'s row, with one cell for each of the binding's values.
    pub fn get(&self, n: usize, write: usize) -> Image<impl Iterator<Item = Cell<'_>> + Clone> {
        let Some((images, skipped)) = &self.images[write] else { return Image::Absent };
        match images.get(self.ordinals[n]) {
            Image::Absent => Image::Absent,
            Image::One(row) => Image::One(std::iter::repeat_n(Cell::Keep, *skipped).chain(row)),
            Image::Several => Image::Several,
        }
    }
}

/// Opens a transaction and writes the batch into it.
///
/// `filling` says, per write, that its rows have all been new so far. Its next ones are then inserted without a
/// look-up, and the table's unique index tells us if that was wrong.
pub fn stage(session: &mut dyn Session, bindings: &[Binding], batch: &Batch, filling: &mut [bool]) -> Result<Staged> {
    session.begin(Access::Write)?;
    let can_assume = |(binding, filling): (&Binding, &bool)| *filling && binding.unique && binding.mode == Mode::Upsert;
    let mut assumed: Vec<bool> = bindings.iter().zip(&*filling).map(can_assume).collect();
    let sharing = sharing(bindings);
    for change in batch.iter() {
        assumed[change.write] &= change.action != Action::Deactivate && !sharing[change.write];
    }
    if batch.iter().any(|change| assumed[change.write]) {
        let survey = Survey::take(session, bindings, batch, &assumed)?;
        let (plan, staged) = draft(bindings, batch, &survey);
        // An item that is already refused has inserted nothing, so its rows' absence is unproven but harmless.
        if plan.attempt(session)? {
            return Ok(staged);
        }
    }
    let survey = Survey::take(session, bindings, batch, &[])?;
    let (plan, mut staged) = draft(bindings, batch, &survey);
    let refusals = plan.carry_out(session)?;
    if !refusals.is_empty() {
        for (first, problem) in refusals {
            staged.verdicts[item_at(batch, first)].fill(Verdict::Refused(problem));
        }
        let drafted = std::mem::take(&mut staged.before);
        for (before, verdict) in drafted.iter().zip(&staged.verdicts) {
            match verdict {
                Verdict::Refused(_) => staged.before.push_cells([Cell::Keep]),
                _ => staged.before.push(&before),
            }
        }
    }
    batch.iter().for_each(|change| filling[change.write] = true);
    for (change, verdict) in batch.iter().zip(&staged.verdicts) {
        filling[change.write] &= *verdict == Verdict::Landed { created: Some(true) };
    }
    Ok(staged)
}

/// Commits what [`stage`] left open, and hands out its verdicts.
///
/// SQLite checks deferred foreign keys only now, and does not say which row broke one. The batch is then halved,
/// and each half committed on its own.
pub fn commit(
    session: &mut dyn Session,
    bindings: &[Binding],
    batch: &Batch,
    staged: Vec<Verdict>,
    verdicts: &mut [Verdict],
) -> Result<()> {
    let Some(problem) = Fault::refusal(session.run("COMMIT"))? else {
        verdicts.iter_mut().zip(staged).for_each(|(verdict, staged)| *verdict = staged);
        return Ok(());
    };
    session.run("ROLLBACK")?;
    let starts: Vec<usize> = items(batch).map(|item| item.start).collect();
    if starts.len() < 2 {
        verdicts.fill(Verdict::Refused(problem));
        return Ok(());
    }
    let middle = starts[starts.len() / 2];
    for range in [0..middle, middle..batch.len()] {
        let half: Batch = range.clone().map(|n| batch.get(n)).collect();
        let staged = stage(session, bindings, &half, &mut vec![false; bindings.len()])?;
        commit(session, bindings, &half, staged.verdicts, &mut verdicts[range])?;
    }
    Ok(())
}

/// Decides what each change does to the row that the survey found. A step's item is its first change's position.
fn draft<'a>(bindings: &'a [Binding], batch: &'a Batch, survey: &Survey) -> (Plan<'a>, Staged) {
    let mut plan = Plan::new(bindings, false);
    let mut staged = Staged { verdicts: Vec::with_capacity(batch.len()), before: Rows::default() };
    let sharing = sharing(bindings);
    for item in items(batch) {
        let follows = |n| sharing[batch.get(n).write] && creator(bindings, batch, item.start..n, n).is_some();
        let objection = item.clone().find_map(|n| {
            let (change, table) = (batch.get(n), &bindings[batch.get(n).write]);
            let why = match survey.get(n, change.write) {
                Image::Several => "several rows have this key",
                Image::Absent if change.action != Action::Deactivate && !creates(table, &change) && !follows(n) => {
                    "no row has this key, and `mode = \"update\"` creates none"
                }
                _ => return None,
            };
            Some(Problem::new("refused", format!("in {}, {why}", table.table.sql)))
        });
        for n in item.clone() {
            if let Some(problem) = &objection {
                staged.verdicts.push(Verdict::Refused(problem.clone()));
                staged.before.push_cells([Cell::Keep]);
                continue;
            }
            let change = batch.get(n);
            let (binding, image) = (&bindings[change.write], survey.get(n, change.write));
            let flag = flag_of(binding, change.action, matches!(image, Image::Absent));
            let verb = match image {
                Image::One(held) => {
                    let touched = held.zip(sent(binding, &change, flag));
                    let cells = touched.map(|(held, sent)| if sent == Cell::Keep { sent } else { held });
                    staged.before.push_cells([Cell::Null].into_iter().chain(cells));
                    Some(Verb::Update)
                }
                _ if change.action == Action::Deactivate => {
                    staged.before.push_cells([Cell::Keep]);
                    None
                }
                _ => {
                    staged.before.push_cells([]);
                    Some(if follows(n) { Verb::Update } else { Verb::Insert })
                }
            };
            staged.verdicts.push(Verdict::Landed { created: Some(verb == Some(Verb::Insert)) });
            if let Some(verb) = verb {
                plan.push(item.start, change.write, verb, change.key, change.values, flag);
            }
        }
    }
    (plan, staged)
}

/// What a change writes to the active flag.
pub fn flag_of(binding: &Binding, action: Action, is_new: bool) -> Cell<'_> {
    match (&binding.flag, action) {
        (Some(flag), Action::Deactivate) => Cell::Value(&flag.inactive.value),
        (Some(flag), _) if is_new || action == Action::WriteAndActivate => Cell::Value(&flag.active.value),
        _ => Cell::Keep,
    }
}

/// What a change writes to each of the binding's values.
pub fn sent<'a>(binding: &Binding, change: &Change<'a>, flag: Cell<'a>) -> impl Iterator<Item = Cell<'a>> + use<'a> {
    let plain = binding.values.len() - usize::from(binding.flag.is_some());
    change.values.clone().chain(std::iter::repeat(Cell::Keep)).take(plain).chain([flag])
}

fn creates(binding: &Binding, change: &Change<'_>) -> bool {
    binding.mode == Mode::Upsert && change.action != Action::Deactivate
}

/// The first change among `earlier` that makes change `n`'s row, if that is absent.
pub fn creator(bindings: &[Binding], batch: &Batch, mut earlier: Range<usize>, n: usize) -> Option<usize> {
    let change = batch.get(n);
    earlier.find(|&other| {
        let other = batch.get(other);
        let binding = &bindings[other.write];
        other.key == change.key && creates(binding, &other) && binding.shares_rows_with(&bindings[change.write])
    })
}

/// Per write, whether another one goes to the same rows.
pub fn sharing(bindings: &[Binding]) -> Vec<bool> {
    bindings.iter().map(|own| bindings.iter().filter(|other| own.shares_rows_with(other)).count() > 1).collect()
}

/// The positions of each item's changes.
pub fn items(batch: &Batch) -> impl Iterator<Item = Range<usize>> {
    let at = |first| (first < batch.len()).then(|| item_at(batch, first));
    std::iter::successors(at(0), move |item| at(item.end))
}

fn item_at(batch: &Batch, first: usize) -> Range<usize> {
    let item = batch.get(first).item;
    first..(first + 1..batch.len()).find(|&n| batch.get(n).item != item).unwrap_or(batch.len())
}
