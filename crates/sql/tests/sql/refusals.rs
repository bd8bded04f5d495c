use bydawn_testkit::mysql::Mysql;

use crate::site::{Site, localised, send, write};

on_all!(
    a_refusal_costs_exactly_its_item_at_any_rate,
    a_refusal_names_the_column,
    of_two_rows_that_clash_the_first_lands,
    a_row_may_refer_to_an_earlier_one_beside_a_bad_one;
    not_on_mysql: a_row_that_a_trigger_skips_is_refused, a_deferred_constraint_costs_only_its_item
);

fn a_refusal_costs_exactly_its_item_at_any_rate(site: &Site) {
    site.sql(
        "CREATE TABLE items (id text PRIMARY KEY, spec text);
         CREATE TABLE texts (id text REFERENCES items (id), locale text, name text, PRIMARY KEY (id, locale))",
    );
    site.trigger("INSERT", "texts", "NEW.name = 'bad'", Some("awaiting legal review"));
    let target = site.target(&[write("items", &["spec"]), localised(write("texts", &["name"]))]);
    for every in [600, 25, 1] {
        let is_bad = |n: usize| n % every == every / 2;
        let item = |n| {
            let french = if is_bad(n) { "bad" } else { "bon" };
            [format!("0 {n} = {every}"), format!("1 {n}|en = good"), format!("1 {n}|fr = {french}")]
        };
        let sent = send(target.as_ref(), (0..600).flat_map(item));
        assert_eq!(sent.refused(), (0..1800).filter(|n| is_bad(n / 3)).collect::<Vec<_>>());
        assert!(sent.refused().iter().all(|&n| sent.problem(n).message.contains("awaiting legal review")));
        let good = 600 - 600 / every;
        let counts = site.sql(&format!(
            "SELECT count(*) FROM items WHERE spec = '{every}'; SELECT count(*) FROM texts; DELETE FROM texts"
        ));
        assert_eq!(counts, [good.to_string(), (good * 2).to_string()]);
    }
}

fn a_refusal_names_the_column(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, a text NOT NULL, b text UNIQUE, c text CHECK (c <> 'no'))");
    let lines = ["0 1 = x|x|x", "0 2 = NULL|y|x", "0 3 = x|x|x", "0 4 = x|z|no"];
    let sent = send(site.target(&[write("t", &["A", "b", "c"])]).as_ref(), lines);
    // MySQL, unlike MariaDB, does not name a check after its column.
    let checked = (site.mysql.is_none() || Mysql::is_mariadb()).then_some("c");
    assert_eq!([1, 2, 3].map(|n| sent.problem(n).field.as_deref()), [Some("A"), Some("b"), checked]);
}

fn of_two_rows_that_clash_the_first_lands(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, mail text UNIQUE)");
    let sent = send(site.target(&[write("t", &["mail"])]).as_ref(), (0..200).map(|n| format!("0 {n} = {}", n / 2)));
    assert_eq!(sent.refused(), (1..200).step_by(2).collect::<Vec<_>>());
    assert_eq!(site.sql("SELECT count(*) FROM t"), ["100"]);
}

fn a_row_that_a_trigger_skips_is_refused(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY); CREATE TABLE u (id text PRIMARY KEY)");
    site.trigger("INSERT", "u", "NEW.id = '2'", None);
    let sent = send(site.target(&[write("t", &[]), write("u", &[])]).as_ref(), ["0 1 =", "1 1 =", "0 2 =", "1 2 ="]);
    assert_eq!(sent.refused(), [2, 3]);
    assert!(sent.problem(2).message.contains("skipped the row"), "{:?}", sent.problem(2));
    assert_eq!(site.sql("SELECT id FROM t"), ["1"]);
}

fn a_deferred_constraint_costs_only_its_item(site: &Site) {
    site.sql(
        "CREATE TABLE parents (id text PRIMARY KEY);
         CREATE TABLE t (id text PRIMARY KEY, parent text REFERENCES parents (id) DEFERRABLE INITIALLY DEFERRED)",
    );
    let lines = ["0 1 = 1", "1 1 =", "0 2 = nobody", "1 2 =", "0 3 = 3", "1 3 ="];
    assert_eq!(send(site.target(&[write("t", &["parent"]), write("parents", &[])]).as_ref(), lines).refused(), [2, 3]);
    assert_eq!(site.sql("SELECT id FROM parents ORDER BY 1"), ["1", "3"]);
}

fn a_row_may_refer_to_an_earlier_one_beside_a_bad_one(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, parent text REFERENCES t (id))");
    let lines = ["0 orphan = nobody".into(), "0 0 = NULL".into()]
        .into_iter()
        .chain((1..99).map(|n| format!("0 {n} = {}", n - 1)));
    assert_eq!(send(site.target(&[write("t", &["parent"])]).as_ref(), lines).refused(), [0]);
}

#[test]
fn sqlite_conflict_clauses_neither_lose_nor_replace_other_rows() {
    let site = Site::sqlite();
    site.sql(
        "CREATE TABLE t (id text PRIMARY KEY, a text UNIQUE ON CONFLICT REPLACE);
         CREATE TRIGGER guard BEFORE INSERT ON t WHEN NEW.a = 'fatal' BEGIN SELECT RAISE(ROLLBACK, 'no'); END",
    );
    let lines = ["0 1 = x", "0 2 = fatal", "0 3 = x", "0 4 = y", "0 5 = fatal", "0 6 = z"];
    assert_eq!(send(site.target(&[write("t", &["a"])]).as_ref(), lines).refused(), [1, 2, 4]);
    assert_eq!(site.sql("SELECT * FROM t ORDER BY 1"), ["1|x", "4|y", "6|z"]);
}
