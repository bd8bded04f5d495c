//! Takes a batch back, from its before-images.

use bydawn_core::target::{Batch, Change, Undone};
use bydawn_core::{Cell, Error, Result, Row, Rows};

use crate::binding::{Binding, Place};
use crate::deliver::{Before, Survey, creator, flag_of, items, sent, sharing};
use crate::plan::{Plan, Verb};
use crate::schema::Holds;
use crate::session::{Access, Fault, Image, Session};
use crate::stored;

enum Remedy<'a> {
    None,
    Restore(Row<'a>),
    Delete,
    Leave(String),
}

pub fn undo(
    session: &mut dyn Session,
    bindings: &[Binding],
    batch: &Batch,
    before: &Rows,
    rehearse: bool,
) -> Result<Vec<Undone>> {
    if before.len() != batch.len() {
        return Err(Error::lasting("the ledger does not have what these rows held before the run"));
    }
    session.begin(Access::Write)?;
    let survey = Survey::take(session, bindings, batch, &[])?;
    let (mut plan, sharing) = (Plan::new(bindings, true), sharing(bindings));
    let mut outcomes = vec![Undone::Restored; batch.len()];
    // A change that only added to a row that its item had just made shares the fate of that row.
    let mut followers = Vec::new();
    for item in items(batch).collect::<Vec<_>>().into_iter().rev() {
        for n in item.clone().rev() {
            let change = batch.get(n);
            let (before, binding) = (Before::parse(before.get(n)), &bindings[change.write]);
            let may_follow = sharing[change.write] && matches!(before, Before::Absent);
            let leader = may_follow.then(|| creator(bindings, batch, item.start..n, n)).flatten();
            followers.extend(leader.map(|leader| (n, leader)));
            match remedy(session, binding, &change, before, survey.get(n, change.write))? {
                Remedy::Leave(why) => outcomes[leader.unwrap_or(n)] = Undone::LeftAlone(why),
                Remedy::Restore(held) => plan.push(n, change.write, Verb::Update, change.key, held, Cell::Keep),
                Remedy::Delete if leader.is_none() && outcomes[n] == Undone::Restored => {
                    plan.push(n, change.write, Verb::Delete, change.key, Row::default(), Cell::Keep);
                }
                Remedy::Delete | Remedy::None => {}
            }
        }
    }
    for (n, problem) in plan.carry_out(session)? {
        outcomes[n] = Undone::LeftAlone(format!("the database would not have it: {}", problem.message));
    }
    followers.into_iter().for_each(|(n, leader)| outcomes[n] = outcomes[leader].clone());
    if Fault::refusal(session.run(if rehearse { "ROLLBACK" } else { "COMMIT" }))?.is_none() {
        return Ok(outcomes);
    }
    session.run("ROLLBACK")?;
    in_halves(session, bindings, batch, before)
}

/// Finds the items that break a deferred foreign key of SQLite's, which shows only in a commit.
fn in_halves(session: &mut dyn Session, bindings: &[Binding], batch: &Batch, before: &Rows) -> Result<Vec<Undone>> {
    let starts: Vec<usize> = items(batch).map(|item| item.start).collect();
    if starts.len() < 2 {
        return Ok(vec![
            Undone::LeftAlone("the database would not have it: a foreign key would break".into());
            batch.len()
        ]);
    }
    let (middle, mut outcomes) = (starts[starts.len() / 2], Vec::new());
    for range in [middle..batch.len(), 0..middle] {
        let mut images = Rows::default();
        range.clone().for_each(|n| images.push(&before.get(n)));
        outcomes.splice(..0, undo(session, bindings, &range.map(|n| batch.get(n)).collect(), &images, false)?);
    }
    Ok(outcomes)
}

fn remedy<'a, 'b>(
    session: &mut dyn Session,
    binding: &Binding,
    change: &Change<'_>,
    before: Before<'a>,
    now: Image<impl Iterator<Item = Cell<'b>> + Clone>,
) -> Result<Remedy<'a>> {
    let (now, remedy) = match (before, now) {
        (Before::Untouched, _) | (Before::Absent, Image::Absent) => return Ok(Remedy::None),
        (_, Image::Absent) => return Ok(Remedy::Leave("it has been deleted since".into())),
        (_, Image::Several) => return Ok(Remedy::Leave("several rows have this key now".into())),
        (Before::Absent, Image::One(now)) => (now, Remedy::Delete),
        (Before::Held(held), Image::One(now)) => {
            if held.clone().zip(now.clone()).all(|(held, now)| held == Cell::Keep || held == now) {
                return Ok(Remedy::None);
            }
            (now, Remedy::Restore(held))
        }
    };
    let flag = flag_of(binding, change.action, matches!(remedy, Remedy::Delete));
    for ((place, sent), now) in binding.values.iter().zip(sent(binding, change, flag)).zip(now) {
        if !still_holds(session, place, sent, now)? {
            return Ok(Remedy::Leave(format!("`{}` has been edited since", place.name)));
        }
    }
    Ok(remedy)
}

fn still_holds(session: &mut dyn Session, place: &Place, sent: Cell<'_>, now: Cell<'_>) -> Result<bool> {
    let (Cell::Value(sent), Cell::Value(now)) = (sent, now) else { return Ok(sent == Cell::Keep || sent == now) };
    if place.kind.same(&stored::canonical(place.kind, now), sent) {
        return Ok(true);
    }
    // The database gives JSON, a UUID or text in a numeric column back in its own spelling.
    let is_verbatim = matches!(place.column.holds, Holds::Anything | Holds::Text { .. });
    Ok(!is_verbatim && session.respell(place, vec![place.spell(sent).into()])? == [stored::split(now).1])
}
