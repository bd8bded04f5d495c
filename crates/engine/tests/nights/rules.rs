//! Rules that the model does not state.

use bydawn_core::settings::Percent;
use bydawn_core::target::Mode;
use bydawn_core::{Cell, RowBuf};
use bydawn_engine::{Job, Task};
use bydawn_ledger::{FindingKind, Run, Status};

use crate::feed::{BAD, BAD_LOCALE, File, PAGE, Record, When, items};
use crate::site::{CHANGES, LOCALES, PLAIN, Setup, Site};
use crate::store::{Fault, Stored};

fn in_locale(key: u8, locale: &'static str) -> Record {
    Record { locale, ..Record::new(key, 1) }
}

fn run_job(site: &Site, job: &Job, feed: &[Record]) -> Run {
    bydawn_engine::run(job, &site.state, site.fetch(feed, None), &site.options(), &mut |_| {}).unwrap()
}

#[test]
fn a_withheld_feed_accounts_for_every_record_and_keeps_only_its_errors() {
    let site = Site::new(Setup { dates: true, ..PLAIN });
    let mut job = site.job();
    job.alerts.stop_at_invalid_rate = Some(Percent(10.0));
    let (filtered, early) =
        (Record { filtered: true, ..Record::new(1, 1) }, Record { from: When::Night(5), ..Record::new(2, 1) });
    let counts = run_job(&site, &job, &[filtered, early, Record::new(3, BAD), Record::new(4, 1)]).counts;
    assert_eq!([counts.read, counts.skipped, counts.pending, counts.invalid, counts.held], [4, 1, 1, 1, 1]);
    assert_eq!(site.queue().iter().map(|finding| finding.kind).collect::<Vec<_>>(), [FindingKind::Invalid]);
}

#[test]
fn a_default_row_that_matches_nothing_holds_its_translations_unless_it_is_not_the_current_one() {
    for (from, held) in [(When::Night(0), 1), (When::Night(5), 0)] {
        let site = Site::new(Setup { dates: true, ..LOCALES });
        let mut job = site.job();
        job.routes[1].write.mode = Mode::Update;
        site.target().rows.insert((1, 1, "fr".into()), Stored::active(0));
        let counts = run_job(&site, &job, &[Record { from, ..Record::new(1, 1) }, in_locale(1, "fr")]).counts;
        let blames_it = site.queue().iter().filter(|finding| finding.code == "invalid_sibling").count();
        assert_eq!((counts.invalid, counts.held, blames_it), (1, 1, held));
    }
}

#[test]
fn a_clash_names_the_first_record_by_its_line_or_else_its_number() {
    for (line, place) in [(7, "line 7"), (0, "record 2")] {
        let site = Site::new(PLAIN);
        run_job(&site, &site.job(), &[Record::new(2, 1), Record { line, ..Record::new(1, 1) }, Record::new(1, 2)]);
        assert_eq!(site.queue()[0].message, format!("{place} has the same key and other values, and came first"));
    }
}

#[test]
fn a_row_whose_locale_is_unreadable_spares_every_locale_of_its_item() {
    let site = Site::new(LOCALES);
    let mut job = site.job();
    job.routes[0].sweep = None;
    run_job(&site, &job, &[in_locale(1, "en"), in_locale(1, "fr"), in_locale(2, "en"), in_locale(2, "fr")]);
    run_job(&site, &job, &[in_locale(1, "en"), in_locale(1, BAD_LOCALE), in_locale(2, "en")]);
    assert_eq!([1, 2].map(|key| site.target().rows[&(1, key, "fr".into())].active), [Some(true), Some(false)]);
}

#[test]
fn a_page_is_committed_though_the_next_fails_unless_the_feed_is_grouped() {
    let (pages, grouped) = (Setup { paged: true, ..PLAIN }, Setup { paged: true, dates: true, ..PLAIN });
    for (setup, fault, read) in [
        (pages, (1, Fault::SourceDown), PAGE),
        (pages, (1, Fault::Crash(0)), PAGE),
        (pages, (0, Fault::SourceDown), 0),
        (grouped, (1, Fault::SourceDown), 0),
    ] {
        let mut site = Site::new(setup);
        let (run, checkpoint) =
            (site.next_night(&items(2 * PAGE as u8), Some(fault)), (read > 0).then_some("line 1003"));
        assert_eq!(
            (run.status, run.counts.read as usize, run.checkpoint.as_deref()),
            (Status::Failed, read, checkpoint),
            "{fault:?} with {setup:?}"
        );
        assert_eq!(site.target().rows.len(), read);
    }
}

#[test]
fn what_was_handed_on_of_a_file_is_committed_though_the_rest_cannot_be_read() {
    const BATCH: usize = 4000;
    let site = Site::new(PLAIN);
    let file = Record::new(1, 1).written().repeat(BATCH + 1) + "cut off";
    let run = site.run(Task::Fetch(Box::new(File::of(file))), &site.options(), None);
    assert_eq!((run.status, run.counts.read as usize, run.counts.created), (Status::Failed, BATCH, 1));
}

#[test]
fn a_key_that_is_twice_on_a_later_page_is_not_on_two_pages() {
    let mut site = Site::new(Setup { paged: true, ..PLAIN });
    let mut feed = items(PAGE as u8 + 2);
    site.next_night(&feed, None);
    feed[PAGE + 1] = feed[PAGE];
    assert_eq!(site.next_night(&feed, None).counts.deactivated, 1);
}

#[test]
fn a_refused_translation_is_sent_again_though_its_item_has_an_invalid_default_row() {
    let mut site = Site::new(Setup { locales: true, writes: 2, ..CHANGES });
    site.next_night(&[in_locale(1, "en")], None);
    site.next_night(&[Record::new(1, BAD)], None);
    site.target().refusing.insert((1, 1, "fr".into()));
    assert_eq!(site.next_night(&[in_locale(1, "fr")], None).counts.failed, 1);
    site.target().refusing.clear();
    assert_eq!(site.next_night(&[], None).counts.created, 1);
}

#[test]
fn an_item_takes_rows_up_to_its_limits_and_always_its_first() {
    let size = |cells: &[Cell<'_>]| cells.iter().copied().collect::<RowBuf>().row().packed().len() as u64;
    let [key, locale, one] = ["10", "en", "1"].map(Cell::Value);
    let row = size(&[key]) + "en".len() as u64 + size(&[key, locale, Cell::Null, one, one]);
    for (locales, bytes, taken) in [(9, 1, 1), (9, 3 * row - 1, 2), (9, 3 * row, 3), (2, 9 * row, 2)] {
        let site = Site::new(LOCALES);
        let mut job = site.job();
        (job.item.limits.locales, job.item.limits.size.0) = (locales, bytes);
        let counts = run_job(&site, &job, &["en", "de", "fr", "it"].map(|locale| in_locale(10, locale))).counts;
        assert_eq!((counts.created, counts.invalid), (taken, 4 - taken), "{locales} locales, {bytes} bytes");
    }
}
