//! In a feed of changes, an invalid record waits until a later one mends it, which may have another date or locale.

use bydawn_core::Cell;
use bydawn_core::mapper::same_locale;
use bydawn_ledger::Day;

use super::rules::Rules;
use crate::record::{Item, Record, Repeat};

/// Whether a record is invalid, and a sound one of a later feed leaves nothing of it to deliver.
///
/// `overtaken` lists the fields that the record no longer sets. Records with one date and locale replace each other in
/// [`Versions`](super::versions::Versions).
pub(super) fn is_mended(rules: &Rules, item: &Item<'_>, record: &Record<'_>, overtaken: &[usize]) -> bool {
    if record.is_valid || !rules.is_feed_of_changes() || record.key_in_doubt {
        return false;
    }
    let has_unreadable_date = rules.writes.item.effective_from.is_some() && record.effective == Day::default();
    let takes_its_place = |later: &Record<'_>| {
        let is_current = record.effective <= later.effective && later.effective <= rules.night;
        (record.locale_in_doubt || same_locale(record.locale, later.locale)) && (has_unreadable_date || is_current)
    };
    let sets_its_fields = |later: &Record<'_>| {
        let mut cells = record.values.clone().zip(later.values.clone()).enumerate();
        cells.all(|(field, (own, new))| {
            own == Cell::Keep || rules.writes.sets_whole(field, new) || overtaken.contains(&field)
        })
    };
    let is_sound = |later: &Record<'_>| {
        later.is_valid
            && !later.is_filtered
            && !later.is_further_row
            && !later.is_withheld
            && matches!(later.repeat, Repeat::No)
    };
    let mends = |later: &Record<'_>| {
        let is_later = later.place.feed() > record.place.feed() && later.id != record.id;
        is_later && is_sound(later) && takes_its_place(later) && sets_its_fields(later)
    };
    item.records().any(|(_, later)| mends(&later))
}
