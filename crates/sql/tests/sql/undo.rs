use bydawn_core::Rows;
use bydawn_core::target::{Target, Undone};
use bydawn_testkit::replay::context;

use crate::site::{Sent, Site, connect, flagged, localised, send, write};

on_all!(
    undo_restores_deletes_and_reactivates_and_can_be_repeated,
    a_row_edited_since_is_left_alone,
    a_created_row_that_was_edited_in_any_column_is_left_alone,
    a_row_that_an_earlier_release_created_goes_by_its_written_columns,
    a_delete_never_reaches_other_peoples_rows,
    a_row_that_two_writes_made_goes_as_one,
);

/// The positions of the changes that were left alone.
pub fn undo(target: &dyn Target, sent: &Sent, rehearse: bool) -> Vec<usize> {
    let undone = connect(target).undoer().unwrap().undo(&context(), &sent.batch, &sent.before, rehearse).unwrap();
    assert_eq!(undone.len(), sent.batch.len());
    (0..undone.len()).filter(|&n| undone[n] != Undone::Restored).collect()
}

fn undo_restores_deletes_and_reactivates_and_can_be_repeated(site: &Site) {
    site.sql(
        "CREATE TABLE t (id text PRIMARY KEY, a text, b text, active boolean);
         INSERT INTO t VALUES ('1', NULL, 'b', true), ('2', 'a', '', true), ('3', 'a', 'b', false)",
    );
    let all = || site.sql("SELECT * FROM t ORDER BY 1");
    let (target, before) = (site.target(&[flagged(write("t", &["a", "b"]))]), all());
    let sent = send(target.as_ref(), ["0 1 = x|NULL", "0 2 -", "0 3 + KEEP|y", "0 4 = x|y", "0 5 -"]);
    let after = all();
    assert_ne!(after, before);
    assert_eq!((undo(target.as_ref(), &sent, true), all()), (vec![], after));
    for _ in 0..2 {
        assert_eq!((undo(target.as_ref(), &sent, false), all()), (vec![], before.clone()));
    }
}

fn a_row_edited_since_is_left_alone(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, a text, b text); INSERT INTO t VALUES ('1', 'old', ''), ('2', 'old', ''), ('3', 'old', '')");
    let target = site.target(&[write("t", &["a", "b"])]);
    let sent = send(target.as_ref(), (1..=4).map(|n| format!("0 {n} = new|KEEP")));
    site.sql(
        "UPDATE t SET a = 'theirs' WHERE id IN ('1', '4'); UPDATE t SET b = 'theirs'; DELETE FROM t WHERE id = '3'",
    );
    assert_eq!(undo(target.as_ref(), &sent, false), [0, 2, 3]);
    assert_eq!(site.sql("SELECT * FROM t ORDER BY 1"), ["1|theirs|theirs", "2|old|theirs", "4|theirs|theirs"]);
}

fn a_created_row_that_was_edited_in_any_column_is_left_alone(site: &Site) {
    let random = site.pick("(hex(randomblob(8)))", "md5(random()::text)", "(uuid())");
    let trigger = site.pick(
        "CREATE TRIGGER fill AFTER INSERT ON t BEGIN UPDATE t SET a = upper(a), note = id WHERE id = new.id; END",
        "CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN new.a = upper(new.a); new.note = new.id; RETURN new; END $$;
         CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fill()",
        "CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW SET new.a = upper(new.a), new.note = new.id",
    );
    for (default, more) in [("NULL", "SELECT 1"), ("'none'", "SELECT 1"), (random, "SELECT 1"), ("NULL", trigger)] {
        site.sql(&format!("CREATE TABLE t (id text PRIMARY KEY, a text, b text, note text DEFAULT {default}); {more}"));
        let target = site.target(&[write("t", &["a", "b"])]);
        let sent = send(target.as_ref(), ["0 1 = x|y", "0 2 = x|y", "0 3 = x|KEEP", "0 4 = x|KEEP", "0 5 = x|y"]);
        site.sql("UPDATE t SET note = 'typed' WHERE id = '1'; UPDATE t SET b = 'typed' WHERE id = '3'");
        assert_eq!(undo(target.as_ref(), &sent, false), [0, 2], "{default} {more}");
        assert_eq!(site.sql("SELECT id FROM t ORDER BY 1"), ["1", "3"]);
        site.sql("DROP TABLE t");
    }
}

fn a_row_that_an_earlier_release_created_goes_by_its_written_columns(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, a text, note text DEFAULT 'none')");
    let target = site.target(&[write("t", &["a"])]);
    let mut sent = send(target.as_ref(), ["0 1 = x", "0 2 = x"]);
    sent.before = Rows::default();
    (0..2).for_each(|_| sent.before.push_cells([]));
    site.sql("UPDATE t SET a = 'typed' WHERE id = '2'");
    assert_eq!(undo(target.as_ref(), &sent, false), [1]);
    assert_eq!(site.sql("SELECT id FROM t"), ["2"]);
}

fn a_delete_never_reaches_other_peoples_rows(site: &Site) {
    site.sql(
        "CREATE TABLE t (id text PRIMARY KEY);
         CREATE TABLE texts (id text REFERENCES t (id) ON DELETE CASCADE, locale text, PRIMARY KEY (id, locale));
         CREATE TABLE reviews (id text REFERENCES t (id) ON DELETE CASCADE); CREATE TABLE orders (id text REFERENCES t (id))",
    );
    let target = site.target(&[write("t", &[]), localised(write("texts", &[]))]);
    let sent = send(target.as_ref(), ["0 1 =", "1 1|en =", "0 2 =", "0 3 ="]);
    site.sql("INSERT INTO reviews VALUES ('2'); INSERT INTO orders VALUES ('3')");
    assert_eq!(undo(target.as_ref(), &sent, false), [2, 3]);
    assert_eq!(site.sql("SELECT id FROM t ORDER BY 1; SELECT id FROM reviews; SELECT id FROM texts"), ["2", "3", "2"]);
}

fn a_row_that_two_writes_made_goes_as_one(site: &Site) {
    let target = site.creating(&[write("t", &["en"]), write("t", &["fr"])]);
    let sent = send(target.as_ref(), ["0 1 = one", "1 1 = un", "0 2 = two", "1 2 = deux"]);
    site.sql("UPDATE t SET fr = 'theirs' WHERE id = '2'");
    for _ in 0..2 {
        assert_eq!(undo(target.as_ref(), &sent, false), [2, 3]);
        assert_eq!(site.sql("SELECT * FROM t"), ["2|two|theirs"]);
    }
}

#[test]
fn sqlite_gets_back_the_type_of_each_value() {
    let site = Site::sqlite();
    site.sql(
        "CREATE TABLE t (id TEXT PRIMARY KEY, a); INSERT INTO t VALUES
         ('0', 7), ('1', '7'), ('2', 7.0), ('3', x'00ff'), ('4', CAST(x'e9' AS TEXT)), ('5', 0.1 + 0.2), ('6', 9e999)",
    );
    let all = || site.sql("SELECT typeof(a), hex(quote(a)) FROM t ORDER BY id");
    let (target, before) = (site.target(&[write("t", &["a"])]), all());
    let sent = send(target.as_ref(), (0..7).map(|n| format!("0 {n} = new")));
    assert_eq!((undo(target.as_ref(), &sent, false), all()), (vec![], before));
}
