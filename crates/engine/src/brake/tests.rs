//! The rules alone: counts in, holds out.

use bydawn_core::{Column, Kind, Result};
use bydawn_ledger::{BrakeRule, ChangeCounts, Counts, FieldCounts, Hold, RunCounts};
use jiff::ToSpan;
use jiff::civil::{Date, date};

use super::normal::Normal;
use super::rules::{Found, Judge, Measure};
use super::watch::{FieldWatch, Watch};
use crate::decide::EditCounts;
use crate::job::BrakeSettings;

const TONIGHT: Date = date(2027, 3, 1);

/// 1,000 known items, of which so many have a price.
struct Ledger {
    priced: u64,
    scans: u32,
}

impl Measure for Ledger {
    fn known_items(&mut self) -> Result<u64> {
        self.scans += 1;
        Ok(1000)
    }

    fn items_with_value(&mut self, enough: &[(usize, u64)]) -> Result<Vec<u64>> {
        Ok(enough.iter().map(|it| it.1.min(self.priced)).collect())
    }
}

fn prices(changed: u64, cleared: u64) -> ChangeCounts {
    let counts = FieldCounts { changed, cleared, missing: 0 };
    ChangeCounts { fields: [("price".to_owned(), counts)].into(), new_keys: 0 }
}

/// Complete nights that changed so many prices, the latest first.
fn nights(changed: &[u64]) -> Vec<RunCounts> {
    let night = |(&changed, age): (&u64, i32)| RunCounts {
        night: TONIGHT - age.days(),
        is_complete_night: true,
        counts: Counts { read: 1000, ..Counts::default() },
        changes: prices(changed, 0),
    };
    changed.iter().zip(1..).map(night).collect()
}

fn rules(history: &[RunCounts]) -> Watch {
    let normal = Normal::new(history, TONIGHT);
    Watch {
        settings: BrakeSettings::default(),
        keys: true,
        fields: vec![Column::new("price", Kind::Decimal)],
        allowed_gaps: Default::default(),
        by_field: vec![FieldWatch { clearing: true, changes: normal.is_learnt(), ..FieldWatch::default() }],
        normal,
        earlier_holds: Vec::new(),
        any_order: true,
    }
}

fn found(rules: &Watch, changes: &ChangeCounts, known_listed: u64) -> Found {
    Found { deferred: EditCounts::from_named(changes, &rules.fields), known_listed, ..Found::default() }
}

fn judge(watch: &Watch, found: &Found, measure: &mut Ledger) -> Vec<Hold> {
    Judge { watch, found, measure }.holds().unwrap()
}

/// Each hold's rule, items and whole.
fn judged(rules: &Watch, changes: ChangeCounts, priced: u64) -> Vec<(BrakeRule, u64, u64)> {
    let holds = judge(rules, &found(rules, &changes, 1000), &mut Ledger { priced, scans: 0 });
    holds.iter().map(|hold| (hold.rule, hold.items, hold.of)).collect()
}

#[test]
fn clearing_is_a_share_of_the_items_with_a_value() {
    let rules = rules(&[]);
    assert_eq!(judged(&rules, prices(0, 200), 1000), []);
    assert_eq!(judged(&rules, prices(0, 201), 1000), [(BrakeRule::Cleared, 201, 1000)]);
    assert_eq!(judged(&rules, prices(0, 49), 49), []);
    assert_eq!(judged(&rules, prices(0, 50), 249), [(BrakeRule::Cleared, 50, 249)]);
}

#[test]
fn changes_are_judged_after_five_nights_against_the_busiest() {
    assert_eq!(judged(&rules(&nights(&[0; 4])), prices(1000, 0), 1000), []);
    let rules = rules(&nights(&[3, 3, 60, 3, 0]));
    assert_eq!(judged(&rules, prices(300, 0), 1000), []);
    assert_eq!(judged(&rules, prices(301, 0), 1000), [(BrakeRule::Changed, 301, 1000)]);
}

#[test]
fn a_cleared_value_is_a_changed_one_unless_it_is_held_for_that_already() {
    let rules = rules(&nights(&[0; 5]));
    assert_eq!(judged(&rules, prices(150, 150), 1000), [(BrakeRule::Changed, 300, 1000)]);
    assert_eq!(judged(&rules, prices(150, 300), 1000), [(BrakeRule::Cleared, 300, 1000)]);
    let by_field = vec![FieldWatch { clearing: false, ..rules.by_field[0] }];
    assert_eq!(judged(&Watch { by_field, ..rules }, prices(0, 300), 1000), [(BrakeRule::Changed, 300, 1000)]);
}

#[test]
fn what_landed_before_a_hold_counts_until_the_list_is_mended() {
    let rules = rules(&[]);
    let landed = EditCounts::from_named(&prices(0, 50), &rules.fields);
    let first = Found { landed, ..found(&rules, &prices(0, 40), 1000) };
    let earlier_holds = judge(&rules, &first, &mut Ledger { priced: 300, scans: 0 });
    let rules = Watch { earlier_holds, ..rules };
    assert_eq!(judged(&rules, prices(0, 40), 250), [(BrakeRule::Cleared, 90, 300)]);
    assert_eq!(judged(&rules, prices(50, 3), 250), []);
}

#[test]
fn new_keys_are_held_only_in_place_of_known_ones() {
    let is_held = |rules: &Watch, new_keys, listed| {
        let found = found(rules, &ChangeCounts { new_keys, ..ChangeCounts::default() }, listed);
        !judge(rules, &found, &mut Ledger { priced: 0, scans: 0 }).is_empty()
    };
    let rules = rules(&[]);
    assert!(is_held(&rules, 501, 499) && !is_held(&rules, 500, 0) && !is_held(&rules, 5000, 500));
    assert!(!is_held(&Watch { keys: false, ..rules }, 5000, 0));
}

#[test]
fn an_ordinary_night_does_not_count_the_ledger() {
    let rules = rules(&nights(&[20; 5]));
    let mut ledger = Ledger { priced: 1000, scans: 0 };
    let found = found(&rules, &ChangeCounts { new_keys: 80, ..prices(150, 10) }, 990);
    assert!(judge(&rules, &found, &mut ledger).is_empty());
    assert_eq!(ledger.scans, 0);
}

#[test]
fn the_runs_of_a_night_count_together_and_as_one_night() {
    let mut runs = nights(&[10, 20, 30, 0, 0]);
    runs[1].night = runs[0].night;
    runs[2].night = runs[0].night;
    let normal = Normal::new(&runs, TONIGHT);
    assert_eq!(normal.most(|night| night.of("price").changed), 60);
    assert!(!normal.is_learnt());
}

#[test]
fn a_jump_is_over_twice_the_highest_share_of_seven_nights_and_five_points_above_it() {
    let is_jump = |earlier: &[u64], invalid, read| {
        let mut runs = nights(earlier);
        runs.iter_mut().zip(earlier).for_each(|(run, invalid)| run.counts.invalid = *invalid);
        Normal::new(&runs, TONIGHT).jump(&Counts { read, invalid, ..Counts::default() }, |it| it.invalid).is_some()
    };
    assert!(is_jump(&[20; 5], 70, 1000) && !is_jump(&[20; 5], 69, 1000) && !is_jump(&[20; 4], 900, 1000));
    assert!(is_jump(&[80; 5], 161, 1000) && !is_jump(&[80; 5], 160, 1000));
    assert!(is_jump(&[0; 5], 50, 100) && !is_jump(&[0; 5], 49, 100));
    assert!(is_jump(&[0, 0, 0, 0, 0, 0, 0, 900], 100, 1000) && !is_jump(&[0, 0, 0, 0, 0, 0, 900], 100, 1000));
}
