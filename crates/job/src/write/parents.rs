//! Finds the write whose row for the item another write's rows belong to.

use bydawn_engine::job::{Locales, Route};

/// Sets each route's `parent`, and lets it delete if its rows go with a parent that does.
pub(super) fn link(routes: &mut [Route], item_columns: usize) {
    let direct: Vec<_> = (0..routes.len()).map(|write| direct_parent(routes, write, item_columns)).collect();
    for write in 0..routes.len() {
        // Writes that refer to each other in a circle have no root, and so no parent.
        let mut ancestors = std::iter::successors(direct[write], |&parent| direct[parent]).take(routes.len());
        let parent = ancestors.find(|&parent| direct[parent].is_none());
        let goes_with_parent = parent.is_some_and(|parent| routes[parent].write.deletes);
        let route = &mut routes[write];
        route.parent = parent;
        route.write.deletes |= goes_with_parent && route.write.active_flag.is_none();
    }
}

fn direct_parent(routes: &[Route], write: usize, item_columns: usize) -> Option<usize> {
    let own = &routes[write];
    let first_of_write = routes.iter().position(|route| route.write.position == own.write.position)?;
    if first_of_write != write {
        return Some(first_of_write).filter(|_| own.write.deletes);
    }
    if own.each.is_none() && own.sweep.is_some() {
        return None;
    }
    let has_row_per_item = |route: &Route| route.each.is_none() && route.locales != Locales::Each;
    let candidates =
        routes.iter().enumerate().filter(|(_, it)| has_row_per_item(it) && it.write.position != own.write.position);
    let is_referred_to = |other: &Route| {
        let mut item_key = own.write.key.iter().take(item_columns);
        item_key.any(|column| own.write.reference(&column.name).is_some_and(|it| it.searches(&other.write)))
    };
    // A child that names no table belongs to a write that every item has, if there is one.
    let likeliest = || candidates.clone().min_by_key(|(_, it)| (it.when.is_some(), it.sweep.is_none()));
    let parent = candidates.clone().find(|(_, it)| is_referred_to(it)).or_else(|| own.each.and_then(|_| likeliest()));
    parent.map(|parent| parent.0)
}
