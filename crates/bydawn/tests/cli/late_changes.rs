//! A change that lands late neither turns a newer one back nor is lost, also when the job has changed meanwhile.

use crate::one_table::{Job, OneTable, PLAIN, csv, jsonl};

const CHANGES: Job<'static> = Job { path: "feed.jsonl", item: "key = 'id'\nfeed = 'changes'", ..PLAIN };
const PARTIAL: &str = "id = {}\nv.on_missing = 'keep'\n\
    owner = { on_missing = 'keep', lookup = { file = 'owners.csv', key = 'region', value = 'owner' } }";

/// Its look-up knows the north, and not yet the south.
fn with_owners(job: Job<'_>) -> OneTable {
    let site = job.in_sqlite();
    site.write("owners.csv", csv("region,owner north,Ada"));
    site
}

fn mend_owners(site: &OneTable) {
    site.write("owners.csv", csv("region,owner north,Ada south,Bob"));
}

#[test]
fn a_partial_record_of_a_later_date_hides_only_its_own_fields() {
    let item = "key = 'id'\nfeed = 'changes'\neffective_from = 'from'";
    let site = with_owners(Job { item, fields: &format!("{PARTIAL}\nfrom.type = 'date'"), ..CHANGES });
    site.sync(1, &jsonl("id=1,from=2027-01-01,v=a,owner=north")).exits(0);
    site.sync(2, &jsonl("id=1,from=2027-01-02,v=b,owner=south")).counts("invalid 1");
    site.sync(4, &jsonl("id=1,from=2027-01-04,v=d")).counts("updated 1, invalid 1");
    mend_owners(&site);
    site.sync(5, &jsonl("id=2,from=2027-01-05")).counts("created 1, updated 1");
    site.sync(6, &jsonl("id=1,from=2027-01-03,v=c")).counts("skipped 1");
    assert_eq!(site.rows("id, v, owner, \"from\"")[0], "1|d|Bob|2027-01-04");
    site.has_no_errors();
}

#[test]
fn a_record_whose_key_is_mended_does_not_turn_a_later_one_back() {
    for (v, fate) in [("{}", "skipped 1"), ("{ on_missing = 'keep' }", "invalid 1")] {
        let site = Job {
            fields: &format!("id = {{ one_of = ['A', 'B'], map = {{ a = 'A', b = 'B' }} }}\nv = {v}"),
            ..CHANGES
        }
        .in_sqlite();
        site.sync(1, &jsonl("id=b,v=1 id=alpha,v=old")).counts("created 1, invalid 1");
        site.sync(2, &jsonl("id=a,v=new")).counts("created 1, invalid 1");
        site.replace("job.toml", "a = 'A',", "a = 'A', alpha = 'A',");
        site.sync(3, &jsonl("id=b,v=2")).counts(&format!("updated 1, {fate}"));
        site.sync(4, &jsonl("id=b,v=3")).exits(0);
        assert_eq!(site.rows("id, v"), ["A|new", "B|3"]);
        site.sync(5, &jsonl("id=a,v=newer")).exits(0);
        site.has_no_errors();
    }
}

#[test]
fn a_waiting_record_is_not_taken_for_an_empty_one_when_a_kept_fields_path_changes() {
    let site = with_owners(Job { fields: PARTIAL, ..CHANGES });
    site.sync(1, &jsonl("id=1,v=a")).exits(0);
    site.refuse("true");
    site.sync(2, &jsonl("id=1,v=b")).counts("failed 1");
    site.accept();
    site.replace("job.toml", "v.on_missing", "v.from = 'value'\nv.on_missing");
    site.sync(3, &jsonl("id=2,value=b")).counts("created 1, invalid 1");
    assert_eq!(site.errors("", &["key", "code"]), ["1|missing_field"]);
}

#[test]
fn a_field_in_which_a_waiting_record_was_overtaken_may_be_renamed() {
    let site = with_owners(Job { fields: PARTIAL, write: "fields = { v = 'v', owner = 'owner' }", ..CHANGES });
    site.sync(1, &jsonl("id=1,v=old,owner=south")).counts("invalid 1");
    site.sync(2, &jsonl("id=1,v=new")).counts("created 1, invalid 1");
    mend_owners(&site);
    site.replace("job.toml", "v.on_missing", "value.from = 'v'\nvalue.on_missing");
    site.replace("job.toml", "v = 'v'", "v = 'value'");
    site.sync(3, &jsonl("id=2")).exits(0);
    assert_eq!(site.rows("id, v, owner")[0], "1|new|Bob");
}

#[test]
fn a_repeated_whole_record_takes_back_a_partial_one_in_between() {
    let site = with_owners(Job { fields: PARTIAL, ..CHANGES });
    site.sync(1, &jsonl("id=1,v=a,owner=north id=1,v=b id=1,v=a,owner=north")).exits(0);
    assert_eq!(site.rows("v"), ["a"]);
}

#[test]
fn a_forced_run_takes_the_files_of_missed_nights_too() {
    let site = Job { path: "feed-{{night}}.jsonl", ..CHANGES }.in_sqlite();
    site.sync(1, &jsonl("id=1,v=a")).exits(0);
    (2..=20).for_each(|day| site.send(day, &jsonl(&format!("id={day},v=a"))));
    site.night(20, "--force").exits(0);
    assert_eq!(site.rows("id").len(), 20);
}

#[test]
fn a_mended_file_replaces_that_of_an_undone_night() {
    let site = CHANGES.in_sqlite();
    site.sync(1, &jsonl("id=1,v=a id=2,v=a")).exits(0);
    site.sync(2, &jsonl("id=1,v=wrong id=2,v=wrong")).exits(0);
    site.bydawn("undo job.toml --yes").exits(0).says("--as-of 2027-01-02");
    site.sync(2, &jsonl("id=1,v=right")).exits(0);
    assert_eq!(site.rows("id, v"), ["1|right", "2|a"]);
}

#[test]
fn a_lost_table_is_filled_again_under_a_new_type_and_after_an_undo() {
    let site = CHANGES.in_sqlite();
    site.sync(1, &jsonl("id=1,v=5 id=2,v=6")).exits(0);
    site.replace("job.toml", "v = {}", "v.type = 'integer'");
    site.sql("DELETE FROM t");
    site.night(1, "--key 1").exits(0);
    site.sync(2, &jsonl("id=3,v=7")).exits(0);
    site.bydawn("undo job.toml --yes").exits(0);
    site.sync(3, &jsonl("id=4,v=8")).exits(0);
    assert_eq!(site.rows("id, v"), ["1|5", "2|6", "3|7", "4|8"]);
}
