//! Shared settings, typed variables, and folders of jobs.

use serde_json::Value;

use crate::site::{Running, Site};

const SHARED: &str = "[source]\ntype = 'file'\n\n[target]\ntype = 'sql'\nurl = 'sqlite:../shop.db'\n";

fn job(name: &str, after: &str) -> String {
    format!(
        "include = ['shared.toml']\nitem.key = 'id'\nschedule = {{ cron = '0 1 * * *', after = [{after}] }}\n\
         source.path = '{name}-{{{{night}}}}.csv'\ntarget.write = [{{ to = '{name}', create = true }}]\nfields.id = {{}}\n"
    )
}

/// By name, `a` comes before `b`, which it waits for, and `b` before `c`.
fn folder() -> Site {
    let site = Site::empty();
    site.write("jobs/shared.toml", SHARED);
    for (name, after) in [("a", "'b'"), ("b", "'c', 'elsewhere'"), ("c", ""), ("d", "")] {
        site.write(&format!("jobs/{name}.toml"), job(name, after));
        site.write(&format!("jobs/{name}-2027-01-01.csv"), "id\n1\n");
    }
    site
}

fn statuses(site: &Site, arguments: &str, code: i32) -> String {
    let runs: Vec<Value> = serde_json::from_value(site.bydawn(arguments).exits(code).json()).unwrap();
    let status = |run: &Value| format!("{} {}", run["job"].as_str().unwrap(), run["status"].as_str().unwrap());
    runs.iter().map(status).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_folder_runs_in_the_order_of_after_and_a_failure_holds_back_only_those_that_wait() {
    let site = folder();
    site.bydawn("check jobs --as-of 2027-01-01").exits(0).says("jobs/d.toml").says("All 4 jobs");
    site.bydawn("check jobs --as-of 2027-01-02").exits(1);
    let all = "c complete, b complete, a complete, d complete";
    assert_eq!(statuses(&site, "run jobs --json --as-of 2027-01-01", 0), all);
    assert_eq!(site.sql("SELECT count(*) FROM a, b, c, d"), ["1"]);

    ["a", "b", "d"].iter().for_each(|name| site.write(&format!("jobs/{name}-2027-01-02.csv"), "id\n1\n2\n"));
    let held_back = "c failed, b skipped, a skipped, d complete";
    assert_eq!(statuses(&site, "run jobs --json --as-of 2027-01-02", 1), held_back);
    site.bydawn("run jobs --as-of 2027-01-02").exits(1).says("b was not run, since it waits for c");
    assert_eq!(site.sql("SELECT count(*) FROM a, b"), ["1"]);
    let given = "run jobs/a.toml jobs/b.toml jobs/./a.toml --json --as-of 2027-01-02";
    assert_eq!(statuses(&site, given, 0), "b complete, a complete");
    site.write("jobs/e.toml", "include = ['d.toml']\ntarget.write = [{ to = 'e', create = true }]");
    assert!(statuses(&site, "run jobs --json --as-of 2027-01-02", 1).ends_with("d complete, e complete"));
}

#[test]
fn a_broken_job_costs_only_itself_and_those_that_wait_for_it() {
    let site = folder();
    site.replace("jobs/b.toml", "item.key", "item.kee");
    let runs = statuses(&site, "run jobs --json --as-of 2027-01-01", 2);
    assert_eq!(runs, "c complete, b failed, a skipped, d complete");
    site.bydawn("check jobs --offline").exits(2).says("b.toml:2").says("1 of 4 jobs");
}

#[test]
fn a_circle_a_shared_name_or_an_option_for_one_job_runs_nothing() {
    let site = folder();
    site.bydawn("run jobs --key 1").exits(2).says("one job");
    site.write("jobs/e.toml", format!("name = 'D'\n{}", job("e", "")));
    site.bydawn("run jobs").exits(2).says("both named");
    site.write("jobs/e.toml", job("e", ""));
    site.write("jobs/c.toml", job("c", "'a'"));
    for command in ["run jobs", "check jobs --offline"] {
        site.bydawn(command).exits(2).says("circle among these jobs: a, b, c");
    }
    assert!(!site.path("shop.db").exists());
}

#[test]
fn the_job_wins_over_what_it_includes_and_a_later_file_over_an_earlier_one() {
    let site = Site::new(
        "include = ['in/a.toml', 'in/b.toml']\nfields.v.case = 'upper'\ntarget.write = [{ to = 't', create = true }]",
    );
    site.write(
        "in/a.toml",
        "include = ['c.toml']\nitem.key = 'id'\nsource = { type = 'http', url = 'https://example.com' }",
    );
    site.write(
        "in/b.toml",
        "source = { type = 'file', path = 'a.csv' }\nfields = { id = {}, v = { from = 'V', case = 'lower' } }",
    );
    site.write("in/c.toml", "target = { type = 'sql', url = 'sqlite:shop.db', write = [{ to = 'other' }] }");
    site.write("a.csv", "id,V\n1,Mixed\n");
    site.night(1, "").exits(0);
    assert_eq!(site.sql("SELECT id, v FROM t"), ["1|MIXED"]);
}

#[test]
fn a_mistake_in_an_included_file_is_shown_at_its_own_line() {
    let site = folder();
    for (shared, message) in [
        (SHARED.replace("url =", "uri ="), "shared.toml:6:1: target.uri: unknown key"),
        (SHARED.replace("[target]", "[target"), "shared.toml:4:"),
        (
            SHARED.replace("sqlite:../shop.db", "${NOT_SET}"),
            "shared.toml:6:1: target.url: the environment variable NOT_SET",
        ),
        (format!("name = 'all'\n{SHARED}"), "shared.toml:1:1: name: a name belongs in the job's own file"),
        (format!("include = ['shared.toml']\n{SHARED}"), "does a file include itself"),
        (format!("include = ['none.toml']\n{SHARED}"), "shared.toml:1:12: include: cannot read"),
    ] {
        site.write("jobs/shared.toml", shared);
        site.bydawn("run jobs/d.toml").exits(2).says(message);
    }
}

#[test]
fn a_variable_stands_for_a_number_or_a_boolean_where_one_is_needed() {
    let job = "item.key = 'id'\nsource = { type = 'file', path = 'a.csv' }\nfields = { id = { max_length = '${MOST}' }, v = { value = '${MOST}' } }\n\
               target = { type = 'sql', url = 'sqlite:shop.db', write = [{ to = 't', create = '${CREATE}' }] }";
    let site = Site::new(job).env("CREATE", "TRUE");
    site.write("a.csv", "id\n12\n123\n");
    site.night(1, "").exits(2).says("MOST is not set");
    let site = site.env("MOST", "two");
    site.night(1, "").exits(2).says("fields.id.max_length: expected a whole number, which its variable does not hold");
    let site = site.env("MOST", "02");
    site.night(1, "").completes().counts("created 1, invalid 1");
    assert_eq!(site.sql("SELECT id, v FROM t"), ["12|02"]);
    site.replace("job.toml", "max_length = '${MOST}'", "max_length = '2'");
    site.night(1, "").exits(2).says("expected a whole number");
}

#[test]
fn serve_takes_no_included_file_for_a_job_and_sees_its_edits() {
    let site = folder();
    ["a", "b", "c"].iter().for_each(|name| std::fs::remove_file(site.path(&format!("jobs/{name}.toml"))).unwrap());
    site.replace("jobs/d.toml", "schedule =", "# schedule =");
    let mut serve = site.command("serve jobs --listen 127.0.0.1:0");
    serve.stderr(std::fs::File::create(site.path("log")).unwrap());
    let serve = Running::start(serve).until(|| site.read("log").contains("serving "));
    assert!(!site.read("log").contains("mistake"), "{}", site.read("log"));
    site.write("jobs/shared.toml", SHARED.replace("url =", "adress ="));
    serve.until(|| site.read("log").contains("jobs/d.toml has"));
}

#[test]
fn a_job_cannot_write_a_file_that_its_own_source_reads() {
    for (feed, folder, to, is_refused) in [
        ("a.csv", ".", "a.csv", true),
        ("in/*.csv", "out/../in", "all.csv", true),
        ("in/a-{{night}}.csv", ".", "in/a-{{night}}.csv", true),
        ("*.csv", "out", "all.csv", false),
        ("a-{{night}}.csv", ".", "a-all.csv", false),
    ] {
        let site = Site::new(&format!(
            "item.key = 'id'\nfields.id = {{}}\nsource = {{ type = 'file', path = '{feed}' }}\n\
             target = {{ type = 'file', path = '{folder}', write = [{{ to = '{to}' }}] }}"
        ));
        let checked = site.bydawn("check job.toml --offline").exits(if is_refused { 2 } else { 0 });
        assert_eq!(checked.stderr.contains("own source reads this file"), is_refused);
    }
}
