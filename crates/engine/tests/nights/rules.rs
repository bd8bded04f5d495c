//! Rules that the model does not state.

use bydawn_core::settings::Percent;
use bydawn_core::target::Mode;
use bydawn_engine::{FindingKind, Job, Run, Status};

use crate::feed::{BAD, BAD_LOCALE, PAGE, Record, When};
use crate::site::{PLAIN, Setup, Site};
use crate::store::{Fault, Stored};

const LOCALES: Setup = Setup { locales: true, writes: 2, ..PLAIN };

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
        site.target().rows.insert((1, 1, "fr".into()), Stored { value: 0, active: Some(true) });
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
    let mut site = Site::new(LOCALES);
    site.next_night(&[in_locale(1, "en"), in_locale(1, "fr"), in_locale(2, "en"), in_locale(2, "fr")], None);
    site.next_night(&[in_locale(1, "en"), in_locale(1, BAD_LOCALE), in_locale(2, "en")], None);
    assert_eq!([1, 2].map(|key| site.target().rows[&(1, key, "fr".into())].active), [Some(true), Some(false)]);
}

#[test]
fn a_page_is_committed_though_the_next_fails_unless_the_feed_is_grouped() {
    let feed: Vec<_> = (0..2 * PAGE as u8).map(|key| Record::new(key, 1)).collect();
    for (dates, read, checkpoint) in [(false, PAGE, Some("line 1003")), (true, 0, None)] {
        let mut site = Site::new(Setup { paged: true, dates, ..PLAIN });
        let run = site.next_night(&feed, Some((1, Fault::SourceDown)));
        assert_eq!(
            (run.status, run.counts.read as usize, run.checkpoint.as_deref()),
            (Status::Failed, read, checkpoint)
        );
        assert_eq!(site.target().rows.len(), read);
    }
}
