//! Fields with `list = true` or `type = "json"`, in SQL columns.

use bydawn_testkit::mysql::Mysql;

use crate::one_table::{Job, PLAIN};

const FIELDS: &str = "id = {}\ntags.list = true\nprices = { list = true, type = 'decimal' }\n\
                      flags = { list = true, type = 'boolean' }\ntimes = { list = true, type = 'datetime' }\n\
                      extra.type = 'json'";
const JOB: Job<'static> = Job { path: "feed.jsonl", fields: FIELDS, ..PLAIN };

fn record(id: u32, tags: &str, prices: &str) -> String {
    let rest = r#""flags": [true, false], "times": ["2027-01-10T08:30:00.5+01:00"], "extra": {"b": [1.10], "a": null}"#;
    format!("{{\"id\": {id}, \"tags\": {tags}, \"prices\": {prices}, {rest}}}\n")
}

const AWKWARD: &str = r#"["a,b","NULL","{\"c\\}"]"#;

#[test]
fn sqlite_keeps_lists_and_subtrees_as_json() {
    let site = JOB.in_sqlite();
    site.sync(1, &record(1, AWKWARD, "[1.50]")).exits(0).counts("created 1");
    assert_eq!(site.rows("tags, prices, extra"), [format!(r#"{AWKWARD}|[1.50]|{{"b":[1.10],"a":null}}"#)]);
    site.sql(r#"UPDATE t SET prices = '[ 1.5 ]', extra = '{"a": null, "b": [1.1]}'"#);
    site.has_no_drift();
    site.sql("UPDATE t SET prices = '[15]'");
    site.bydawn("verify job.toml").exits(3).says("prices");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn postgres_keeps_lists_as_arrays_through_verify_and_undo() {
    let site = JOB.in_postgres();
    site.sync(1, &(record(1, AWKWARD, "[1.50]") + &record(2, "[]", "null"))).exits(0).counts("created 2");
    let columns = "id, tags[3], cardinality(tags), prices::text, pg_typeof(extra)::text";
    let first_night = site.rows(columns);
    assert_eq!(first_night[0], r#"1|{"c\}|3|{1.50}|jsonb"#);
    site.has_no_drift();
    site.sync(2, &(record(1, r#"["x"]"#, "[2, 3]") + &record(2, "[]", "null")))
        .exits(0)
        .counts("updated 1, unchanged 1");
    assert_eq!(site.rows("id, tags::text, prices::text")[0], "1|{x}|{2,3}");
    site.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(site.rows(columns), first_night);
    for edit in ["'{1.50,NULL}'", "'{{1.50}}'", "'{}'"] {
        site.sql(&format!("UPDATE t SET prices = {edit} WHERE id = '1'"));
        site.bydawn("verify job.toml").exits(3).says("prices");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_array_takes_no_element_that_it_would_change() {
    let site = JOB.in_postgres();
    site.sql(
        "CREATE TABLE t (id text PRIMARY KEY, tags varchar(3)[], prices numeric(8,2)[], flags jsonb, \
         times timestamptz[], extra json)",
    );
    let feed = record(1, r#"["abc"]"#, "[1.5]") + &record(2, r#"["abcd"]"#, "[]") + &record(3, "[]", "[1, 1.005]");
    site.sync(1, &feed).counts("created 1, invalid 2");
    assert_eq!(site.rows("prices::text, flags::text"), ["{1.50}|[true, false]"]);
    site.has_no_drift();
    site.sql("ALTER TABLE t DROP times, ADD times timestamp[], DROP prices, ADD prices date[]");
    site.bydawn("check job.toml").says("needs a `timestamptz[]`").says("cannot take a list of type decimal");
}

#[test]
#[ignore = "needs MariaDB"]
fn mysql_keeps_a_list_in_a_set_or_as_json() {
    let server = Mysql::start();
    let site =
        Job { fields: "id = {}\ntags.list = true\nprices = { list = true, type = 'decimal' }", ..JOB }.in_sqlite();
    site.replace("job.toml", "sqlite:shop.db", &server.url());
    server.sql("CREATE TABLE t (id int PRIMARY KEY, tags set('a', 'b'), prices json)");
    let lists = [r#"["b", "a"]"#, "[]", r#"["c"]"#, r#"["a,b"]"#];
    let feed: String = (1..).zip(lists).map(|(id, tags)| record(id, tags, "[1.5]")).collect();
    site.sync(1, &feed).counts("created 2, invalid 2");
    assert_eq!(server.sql("SELECT tags, prices FROM t ORDER BY id"), ["a,b|[1.5]", "|[1.5]"]);
    site.has_no_drift();
    server.sql("UPDATE t SET tags = 'a' WHERE id = 1");
    site.bydawn("verify job.toml").exits(3).says("tags");
}
