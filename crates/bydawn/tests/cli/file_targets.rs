//! Files as a target: every row or the changes, and whole or not at all.

use std::io::Read;

use bydawn_testkit::sshd::Sshd;

use crate::crashes::crashes_at;
use crate::exports::{night_with_children, with_children};
use crate::one_table::{csv, feed, rows};
use crate::site::{Outcome, Site, night};

pub const FOLDER: &str = "type = 'file'\npath = 'out'";
const FLAG: &str = "deactivate = { field = 'on', active = true, inactive = false, at_most = '100%' }";

/// `writes` are inline tables. Without `[fields]` in `more`, the job has the texts `id` and `v`.
pub fn site(target: &str, writes: &str, more: &str) -> Site {
    let fields = if more.contains("[fields]") { "" } else { "[fields]\nid = {}\nv = {}" };
    Site::new(&format!(
        "[source]\ntype = 'file'\npath = 'feed*.csv'\n[target]\n{target}\nretry.backoff = '1ms'\nwrite = [{writes}]\n\
         [item]\nkey = 'id'\n{more}\n{fields}"
    ))
}

/// With `all.csv` and `changes.csv`.
fn with_two_files(target: &str) -> Site {
    site(target, &format!("{{ to = 'all.csv', {FLAG} }}, {{ to = 'changes.csv', content = 'changes', {FLAG} }}"), "")
}

fn sync(site: &Site, day: u32, lines: &str) -> Outcome {
    site.write("feed.csv", csv(lines));
    site.night(day, "")
}

/// A CSV file's rows, with spaces between them.
fn rows_of(site: &Site, name: &str) -> String {
    site.read(&format!("out/{name}")).lines().skip(1).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn has(site: &Site, all: &str, changes: &str) {
    assert_eq!([rows_of(site, "all.csv"), rows_of(site, "changes.csv")], [all, changes]);
}

fn names(site: &Site) -> Vec<String> {
    let entries = std::fs::read_dir(site.path("out")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn some_nights(site: &Site) {
    site.write("feed.csv", csv("id,v C,c A,a B,b"));
    site.bydawn("check job.toml").exits(0);
    site.bydawn("plan job.toml").exits(0);
    assert!(!site.path("out").exists());
    site.night(1, "").exits(0).counts("created 3");
    assert_eq!(site.read("out/all.csv"), csv("id,v,on A,a,true B,b,true C,c,true"));

    site.write("feed2.csv", "id,v\nZ,\"cut");
    site.write("feed3.csv", b"\x1f\x8b\x08 cut");
    sync(site, 2, "id,v A,new B,b").exits(1);
    has(site, "A,a,true B,b,true C,c,true", "A,a,true B,b,true C,c,true");
    ["feed2.csv", "feed3.csv"].iter().for_each(|name| std::fs::remove_file(site.path(name)).unwrap());
    site.night(3, "").exits(0);
    has(site, "A,new,true B,b,true C,c,false", "A,new,true C,c,false");

    std::fs::remove_file(site.path("out/all.csv")).unwrap();
    site.night(4, "").exits(0).counts("unchanged 2");
    has(site, "A,new,true B,b,true C,c,false", "");
    assert_eq!(names(site), ["all.csv", "changes.csv"]);
}

#[test]
fn a_folder_gets_every_row_and_the_changes_after_each_complete_read() {
    some_nights(&with_two_files(FOLDER));
}

#[test]
#[ignore = "needs OpenSSH"]
fn so_does_an_sftp_server_also_one_that_cannot_rename_over_a_file() {
    for settings in ["", "ForceCommand internal-sftp -P posix-rename,fsync"] {
        let sshd = Sshd::start();
        sshd.configure(settings);
        let site = with_two_files(&format!(
            "type = 'sftp'\nurl = '${{OUT}}'\nauth = {{ type = 'key', private_key = {:?} }}\nknown_hosts = {:?}",
            sshd.identity(),
            sshd.known_hosts()
        ));
        let url = sshd.url(&site.path("out"));
        some_nights(&site.env("OUT", &url));
    }
}

#[test]
fn every_crash_point_leaves_whole_files_and_loses_no_change() {
    let before = ["A,a,true B,b,true C,c,true"; 2];
    let after = ["A,new,true B,b,true C,c,false D,d,true", "A,new,true C,c,false D,d,true"];
    let of_files = ["file drafted", "file written", "file noted"].map(|point| [1, 2].map(|n| format!("{point}:{n}")));
    let of_nights =
        ["part stored", "submitted", "doubt noted", "target written", "committed", "deactivated", "indexing"];
    for point in of_nights.map(|point| format!("{point}:1")).iter().chain(of_files.iter().flatten()) {
        // The killed run is resumed, or the next night takes its place.
        for day in [2, 3] {
            println!("{point}, then night {day}");
            let site = with_two_files(FOLDER);
            sync(&site, 1, "id,v A,a B,b C,c").exits(0);
            site.write("feed.csv", csv("id,v A,new B,b D,d"));
            assert!(crashes_at(&site, &night(2, ""), point));
            for (file, name) in ["all.csv", "changes.csv"].into_iter().enumerate() {
                assert!([before[file], after[file]].contains(&&*rows_of(&site, name)), "{name}");
            }
            site.night(day, "").exits(0);
            has(&site, after[0], after[1]);
            assert_eq!(names(&site), ["all.csv", "changes.csv"]);
        }
    }
}

#[test]
fn changes_stay_in_their_file_until_its_reader_has_had_a_turn() {
    let site = with_two_files(FOLDER);
    sync(&site, 1, "id,v A,a B,b").exits(0);
    sync(&site, 2, "id,v A,1 B,b").exits(0);
    sync(&site, 2, "id,v A,1 B,2").exits(0);
    assert_eq!(rows_of(&site, "changes.csv"), "A,1,true B,2,true");

    site.replace("job.toml", "content =", "keep_unread = true, content =");
    sync(&site, 3, "id,v A,3 B,2").exits(0);
    assert_eq!(rows_of(&site, "changes.csv"), "A,3,true B,2,true");
    std::fs::remove_file(site.path("out/changes.csv")).unwrap();
    sync(&site, 4, "id,v A,3 B,4").exits(0);
    assert_eq!(rows_of(&site, "changes.csv"), "B,4,true");
}

#[test]
fn a_file_that_cannot_be_written_fails_the_run_and_its_changes_come_with_the_next() {
    let site = site(FOLDER, "{ to = '{{night}}/changes.csv', content = 'changes' }", "");
    sync(&site, 1, "id,v A,a B,b").exits(0);
    site.write("out/2027-01-02", "in the way");
    sync(&site, 2, "id,v A,1 B,b").exits(1).says("2027-01-02");
    sync(&site, 3, "id,v A,1 B,2").exits(0);
    assert_eq!(rows_of(&site, "2027-01-03/changes.csv"), "A,1 B,2");
    assert_eq!(rows_of(&site, "2027-01-01/changes.csv"), "A,a B,b");
}

#[test]
fn an_undo_writes_the_files_again() {
    let site = with_two_files(FOLDER);
    sync(&site, 1, "id,v A,a B,b").exits(0);
    sync(&site, 2, "id,v A,1 C,c").exits(0);
    site.bydawn("undo job.toml --yes").exits(0);
    has(&site, "A,a,true B,b,true", "A,a,true B,b,true C,,false");
    site.bydawn("verify job.toml").exits(2);
}

#[test]
fn going_back_some_nights_leaves_their_files_of_changes_and_tells_in_the_latest() {
    for way_back in ["undo job.toml --yes --run 2", "run job.toml --rewind --as-of 2024-01-01"] {
        let site = site(FOLDER, "{ to = '{{night}}.csv', content = 'changes' }", "");
        for day in 1..=3 {
            site.write("feed.csv", csv(&format!("id,v A,{day} B,b")));
            site.bydawn(&format!("run job.toml --as-of 2024-01-0{day}")).exits(0);
        }
        site.bydawn("undo job.toml --yes").exits(0);
        site.write("feed.csv", csv("id,v A,1 B,b"));
        site.bydawn(way_back).exits(0);
        let files = [1, 2, 3].map(|day| rows_of(&site, &format!("2024-01-0{day}.csv")));
        assert_eq!(files, ["A,1 B,b", "A,2", "A,1"], "{way_back}");
    }
}

#[test]
fn a_job_does_not_replace_the_file_of_another() {
    let site = site(FOLDER, "{ to = 'all.csv' }", "");
    sync(&site, 1, "id,v A,a").exits(0);
    site.write("other.toml", site.read("job.toml").replace("feed*.csv", "other.csv"));
    site.write("other.csv", csv("id,v B,b"));
    site.bydawn("run other.toml").exits(1).says("job.toml writes `all.csv` too");
    assert_eq!(rows_of(&site, "all.csv"), "A,a");

    site.replace("job.toml", "all.csv", "first.csv");
    site.night(2, "").exits(0);
    site.bydawn("run other.toml").exits(0);
    assert_eq!([rows_of(&site, "first.csv"), rows_of(&site, "all.csv")], ["A,a", "B,b"]);
}

#[test]
fn children_have_a_file_of_their_own_which_tells_of_those_that_went() {
    let changes = ["B,,true", "A,X,5,false A,Y,,true A,Z,4,false B,X,,true"];
    for (content, expected) in [("all", ["A,Pump", "A,X,5 A,Z,4"]), ("changes", changes)] {
        let site = with_children(FOLDER, ".csv", &format!("content = '{content}'"));
        (1..=2).for_each(|day| night_with_children(&site, day));
        assert_eq!([rows_of(&site, "products.csv"), rows_of(&site, "plants.csv")], expected);
        site.bydawn("undo job.toml --yes").exits(0);
        let restored = rows_of(&site, "plants.csv").replace(",false", "").replace(" A,Z,,true", "");
        assert_eq!(restored, "A,X,1 A,Y,2 B,X,3");
    }
}

#[test]
fn children_can_be_nested_in_their_items_row() {
    let site = with_children(FOLDER, ".jsonl", "");
    let nest = "nest.sites = { each = 'plants', fields = { code = 'plant', days = 'days' } }";
    site.replace("job.toml", "delete.at_most", &format!("stamps.run = 'run'\n{nest}\ndelete.at_most"));
    (1..=2).for_each(|day| night_with_children(&site, day));
    let row = r#"{"id":"A","name":"Pump","sites":[{"code":"X","days":5},{"code":"Z","days":4}],"run":2}"#;
    assert_eq!(site.read("out/products.jsonl").trim_end(), row);
}

#[test]
fn formula_signs_are_kept_in_csv_and_marked_as_text_in_a_workbook_unless_the_write_says_otherwise() {
    let writes = "{ to = 'a.csv' }, { to = 'b.csv', formula_signs = 'escape', delimiter = ';', line_end = 'crlf' }, \
                  { to = 'c.xlsx' }, { to = 'd.jsonl' }";
    let site = site(FOLDER, writes, "[fields]\nid = {}\nv = {}\nn.type = 'decimal'");
    let long = "x".repeat(40_000);
    let outcome = sync(&site, 1, &format!("id,v,n 007,=1+1,-1.25 8,,12345678901234567.89 9,{long},1"));
    outcome.exits(0).counts("created 2, invalid 1");
    assert_eq!(rows_of(&site, "a.csv"), "007,=1+1,-1.25 8,,12345678901234567.89");
    assert!(site.read("out/b.csv").starts_with("id;v;n\r\n007;'=1+1;-1.25\r\n"));
    assert!(site.read("out/d.jsonl").ends_with("{\"id\":\"8\",\"v\":null,\"n\":12345678901234567.89}\n"));

    let (mut workbook, mut sheet) =
        (zip::ZipArchive::new(std::fs::File::open(site.path("out/c.xlsx")).unwrap()), String::new());
    workbook.as_mut().unwrap().by_name("xl/worksheets/sheet1.xml").unwrap().read_to_string(&mut sheet).unwrap();
    assert!(sheet.contains(">=1+1</t>") && !sheet.contains("<f>"), "{sheet}");
    std::fs::copy(site.path("out/c.xlsx"), site.path("c.xlsx")).unwrap();
    site.replace("job.toml", "'feed*.csv'", "'c.xlsx'");
    site.night(2, "").exits(0).counts("unchanged 2");
}

#[test]
fn check_names_what_a_file_cannot_do() {
    let cases = [
        ("to = 'a.txt'", "ends in .csv, .jsonl or .xlsx"),
        ("to = '../a.csv'", "within the target's folder"),
        ("to = 'a.csv', mode = 'update'", "none to update"),
        ("to = 'a.csv', skip_if.v = 'x'", "not read back"),
        ("to = 'a.csv', resolve.v = { in = 'b', match = 'c', take = 'd' }", "cannot be read"),
        ("to = 'a.csv', stamps.at = 'time'", "but not its time"),
        ("to = 'a.xlsx', delimiter = ';'", "only for a CSV file"),
        ("to = 'a.csv', keep_unread = true", "needs `content = \"changes\"`"),
        ("to = 'a.csv' }, { to = 'A.csv', fields = ['id']", "give each its own"),
    ];
    for (write, message) in cases {
        site(FOLDER, &format!("{{ {write} }}"), "").bydawn("check job.toml --offline").exits(2).says(message);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_may_be_larger_than_the_memory() {
    let peak = |count: usize| {
        let site = site(FOLDER, "{ to = 'all.csv' }", "");
        let content = feed(&rows(0..count, &"x".repeat(4000)));
        site.write("feed.csv", &content);
        let summary = site.night(1, "").exits(0).json();
        assert!(site.read("out/all.csv") == content);
        summary["peak_memory_mb"].as_u64().unwrap()
    };
    let (least, large) = (peak(1), peak(20_000));
    assert!(large < least + 56, "one row takes {least} MB, and 80 MB of them {large} MB");
}
