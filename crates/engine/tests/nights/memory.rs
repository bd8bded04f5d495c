//! What the ledger remembers of the target, and what it lets go.

use std::sync::mpsc;

use bydawn_engine::{FieldChange, PlannedChange};

use crate::feed::{Record, items};
use crate::site::{API, PLAIN, Setup, Site};

#[test]
fn an_emptied_table_gets_everything_again_and_only_once() {
    let mut site = Site::new(Setup { batch_rows: 1, ..PLAIN });
    site.next_night(&items(3), None);
    site.target().rows.clear();
    assert_eq!(site.next_night(&items(3), None).counts.created, 3);
    assert_eq!(site.next_night(&items(3), None).counts.unchanged, 3);
}

#[test]
fn a_plan_for_a_target_that_cannot_be_read_has_the_values_that_were_delivered_last() {
    let mut site = Site::new(Setup { readable: false, ..API });
    site.next_night(&[Record::new(1, 1), Record::new(2, 2), Record::new(3, 3)], None);
    site.next_night(&[Record::new(1, 4), Record::new(2, 2), Record::new(3, 5)], None);
    let (feed, (changes, planned)) = (site.publish(&[1, 2, 3].map(|key| Record::new(key, 9))), mpsc::channel());
    let each = Box::new(move |change: PlannedChange| {
        changes.send(change.fields).unwrap();
        Ok(())
    });
    bydawn_engine::plan(&site.job(), &site.state, site.fetch(&feed, None), &site.options(), each, &mut |_| {}).unwrap();
    let from = |old: &str| {
        [FieldChange { field: "value".into(), old: Some(old.into()), new: Some("9".into()), old_is_unknown: false }]
    };
    assert_eq!(planned.try_iter().collect::<Vec<_>>(), ["4", "2", "5"].map(from));
}

#[test]
fn the_log_of_deliveries_does_not_grow_with_the_nights() {
    let mut site = Site::new(Setup { days_kept: 1, ..PLAIN });
    let mut after_five_nights = || {
        (0..5).for_each(|value| drop(site.next_night(&[Record::new(1, value)], None)));
        site.keeping.rows_of("deliveries")
    };
    assert_eq!(after_five_nights(), after_five_nights());
}
