//! Writes all of a script that the database accepts, in an order that lets unique values pass between rows.

use std::collections::{HashMap, HashSet};

use bydawn_core::{Problem, Result};

use crate::handovers::{self, Handover};
use crate::script::{Item, Script};
use crate::session::Session;

/// Takes the steps of all items but those that the database refuses, and returns the numbers and reasons of those.
pub fn write_accepted(session: &mut dyn Session, script: &Script<'_>) -> Result<Vec<(usize, Problem)>> {
    if session.write_all(script)? {
        return Ok(Vec::new());
    }
    let items: Vec<Item<'_>> = script.steps().chunk_by(|a, b| a.item == b.item).collect();
    let handovers = handovers::find(session, script, &items)?;
    let ordered: Vec<_> = givers_first(items.len(), &handovers).into_iter().map(|position| items[position]).collect();
    let mut refusals = session.isolate(script, &ordered)?;

    // Rows that swap their values are each refused alone, and accepted together.
    let mut refused: HashSet<usize> = refusals.iter().map(|(number, _)| *number).collect();
    let number = |position: usize| items[position][0].item;
    let mut swaps = circles(&handovers);
    swaps.retain(|circle| circle.iter().all(|&position| refused.contains(&number(position))));
    let mut write_together = |positions: &[usize]| {
        let steps = script.in_bulk_order(positions.iter().flat_map(|&position| items[position]));
        let is_accepted = session.attempt(script, &steps)?;
        if is_accepted {
            for &position in positions {
                refused.remove(&number(position));
            }
        }
        Ok::<_, bydawn_core::Error>(is_accepted)
    };
    if swaps.len() < 2 || !write_together(&swaps.concat())? {
        swaps.iter().try_for_each(|circle| write_together(circle).map(drop))?;
    }
    refusals.retain(|(number, _)| refused.contains(number));
    Ok(refusals)
}

/// The positions in their own order, except that each waits for its givers. Those that wait in a circle come last.
fn givers_first(count: usize, handovers: &[Handover]) -> Vec<usize> {
    let mut awaited = vec![0; count];
    let mut takers: HashMap<usize, Vec<usize>> = HashMap::new();
    for handover in handovers {
        awaited[handover.taker] += 1;
        takers.entry(handover.giver).or_default().push(handover.taker);
    }
    let mut order = Vec::with_capacity(count);
    for reached in 0..count {
        let mut next = order.len();
        if awaited[reached] == 0 {
            order.push(reached);
        }
        while let Some(&giver) = order.get(next) {
            next += 1;
            for taker in takers.remove(&giver).unwrap_or_default() {
                awaited[taker] -= 1;
                if awaited[taker] == 0 && taker < reached {
                    order.push(taker);
                }
            }
        }
    }
    order.extend((0..count).filter(|&position| awaited[position] > 0));
    order
}

/// The groups of items that pass values round among themselves, where the database checks those values late.
fn circles(handovers: &[Handover]) -> Vec<Vec<usize>> {
    let deferred = || handovers.iter().filter(|handover| handover.is_deferred);
    let mut givers: HashMap<usize, usize> = deferred().map(|handover| (handover.taker, handover.giver)).collect();
    let mut circles = Vec::new();
    for handover in deferred() {
        let mut path = Vec::new();
        let mut position = handover.taker;
        while let Some(giver) = givers.remove(&position) {
            path.push(position);
            position = giver;
        }
        if let Some(start) = path.iter().position(|&earlier| earlier == position) {
            circles.push(path.split_off(start));
        }
    }
    circles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_taker_follows_its_giver_and_circles_come_last() {
        let pairs = [(0, 3), (3, 4), (5, 1), (2, 6), (6, 2), (7, 6)];
        let handovers = pairs.map(|(taker, giver)| Handover { taker, giver, is_deferred: true });
        assert_eq!(givers_first(9, &handovers), [1, 4, 3, 0, 5, 8, 2, 6, 7]);
        assert_eq!(circles(&handovers), [[2, 6]]);
    }
}
