use crate::site::{CREATED, Site, UPDATED, localised, send, write};
use crate::undo::undo;

on_all!(
    undo_brings_back_every_column_of_a_deleted_row,
    an_items_rows_go_last_write_first_and_come_back_first_write_first,
    a_delete_never_cascades_or_leaves_an_orphan,
    undo_leaves_a_row_that_took_the_key_since,
    undo_follows_the_tables_columns_by_name,
    writes_that_share_a_row_delete_it_once,
);

fn undo_brings_back_every_column_of_a_deleted_row(site: &Site) {
    site.sql(site.pick(
        "CREATE TABLE t (n INTEGER PRIMARY KEY, id TEXT COLLATE NOCASE UNIQUE, a TEXT DEFAULT 'x', b, loud AS (upper(id)));
         INSERT INTO t VALUES (5, 'Ab', NULL, x'00ff'), (6, 'c', '', 0.1 + 0.2), (7, 'd', 'y', 1)",
        "CREATE EXTENSION citext;
         CREATE TABLE t (n int GENERATED ALWAYS AS IDENTITY, id citext UNIQUE, a text DEFAULT 'x', b bytea, f float8,
             m money, j jsonb, at timestamptz DEFAULT now(), loud text GENERATED ALWAYS AS (upper(id::text)) STORED);
         INSERT INTO t (id, a, b, f, m, j) VALUES ('Ab', NULL, '\\x00ff', 0.1::float8 + 0.2, 1234.5, '[1.50]'),
             ('c', '', '', 'NaN', 0, 'null'), ('d', 'y', NULL, NULL, NULL, NULL)",
        "CREATE TABLE t (n int AUTO_INCREMENT PRIMARY KEY, id text UNIQUE, a text DEFAULT 'x', b blob, f float, d double,
             j json, flags bit(3), day date, place point, at timestamp(6) DEFAULT now(6), loud text AS (upper(id)) STORED);
         INSERT INTO t (id, a, b, f, d, j, flags, day, place) VALUES
             ('Ab', NULL, x'00ff', 1.2345678, 0.1e0 + 0.2, '[1.50]', 5, '0000-00-00', point(0, 0)),
             ('c', '', '', 0, 1e300, 'null', 0, '2026-03-00', point(1.5, 2)), ('d', 'y', NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
    ));
    let all = || site.sql("SELECT * FROM t ORDER BY n");
    let before = all();
    // With row security, PostgreSQL takes the rows by `INSERT` and not by `COPY`.
    let row_security = site.pick(None, Some("ALTER TABLE t ENABLE ROW LEVEL SECURITY"), None);
    for setting in ["SELECT 1"].into_iter().chain(row_security) {
        site.sql(setting);
        let target = site.target(&[write("t", &["a"])]);
        let sent = send(target.as_ref(), ["0 aB x", "0 c x", "0 missing x", "0 d = z"]);
        assert_eq!(sent.verdicts, [UPDATED; 4]);
        assert_eq!((undo(target.as_ref(), &sent, true), site.sql("SELECT a FROM t")), (vec![], vec!["z".into()]));
        for _ in 0..2 {
            assert_eq!((undo(target.as_ref(), &sent, false), all()), (vec![], before.clone()));
        }
    }
}

fn an_items_rows_go_last_write_first_and_come_back_first_write_first(site: &Site) {
    site.sql(
        "CREATE TABLE t (id text PRIMARY KEY, a text CHECK (a <> 'bad'));
         CREATE TABLE texts (id text REFERENCES t (id), locale text, PRIMARY KEY (id, locale))",
    );
    let target = site.target(&[write("t", &["a"]), localised(write("texts", &[]))]);
    send(target.as_ref(), ["0 1 = x", "1 1|en =", "0 2 = x", "1 2|en ="]);
    // A refusal in the batch has its items written one by one.
    for (last, verdict_is_good) in [("0 3 = x", true), ("0 3 = bad", false)] {
        let sent = send(target.as_ref(), ["0 1 x", "1 1|en x", "1 2|en x", "1 2|fr =", last]);
        assert_eq!(sent.verdicts[..4], [UPDATED, UPDATED, UPDATED, CREATED]);
        assert_eq!(sent.verdicts[4] == CREATED, verdict_is_good);
        assert_eq!(site.sql("SELECT * FROM texts; SELECT id FROM t WHERE id < '3'"), ["2|fr", "2"]);
        assert_eq!(undo(target.as_ref(), &sent, false), [0; 0]);
        assert_eq!(site.sql("SELECT * FROM texts ORDER BY 1; SELECT id FROM t ORDER BY 1"), ["1|en", "2|en", "1", "2"]);
    }
}

fn a_delete_never_cascades_or_leaves_an_orphan(site: &Site) {
    site.sql(
        "CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('1'), ('2'), ('3');
         CREATE TABLE reviews (id text REFERENCES t (id) ON DELETE CASCADE); CREATE TABLE orders (id text REFERENCES t (id));
         INSERT INTO reviews VALUES ('2'); INSERT INTO orders VALUES ('3')",
    );
    let sent = send(site.target(&[write("t", &[])]).as_ref(), ["0 1 x", "0 2 x", "0 3 x"]);
    assert_eq!(sent.refused(), [1, 2]);
    assert!(sent.problem(1).message.contains("reviews"), "{:?}", sent.problem(1));
    assert_eq!(site.sql("SELECT id FROM t ORDER BY 1; SELECT id FROM reviews"), ["2", "3", "2"]);
}

fn undo_leaves_a_row_that_took_the_key_since(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, a text); INSERT INTO t VALUES ('1', 'old'), ('2', 'old')");
    let target = site.target(&[write("t", &[])]);
    let sent = send(target.as_ref(), ["0 1 x", "0 2 x"]);
    site.sql("INSERT INTO t VALUES ('1', 'theirs')");
    assert_eq!(undo(target.as_ref(), &sent, false), [0]);
    assert_eq!(site.sql("SELECT * FROM t ORDER BY 1"), ["1|theirs", "2|old"]);
}

fn undo_follows_the_tables_columns_by_name(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, a text, b text); INSERT INTO t VALUES ('1', 'a', 'b')");
    let target = || site.target(&[write("t", &[])]);
    let sent = send(target().as_ref(), ["0 1 x"]);
    site.sql("ALTER TABLE t DROP a");
    assert_eq!(undo(target().as_ref(), &sent, false), [0]);
    site.sql("ALTER TABLE t ADD c text DEFAULT 'c'; ALTER TABLE t ADD a text");
    assert_eq!(undo(target().as_ref(), &sent, false), [0; 0]);
    assert_eq!(site.sql("SELECT * FROM t"), ["1|b|c|a"]);
}

fn writes_that_share_a_row_delete_it_once(site: &Site) {
    let target = site.creating(&[write("t", &["en"]), write("t", &["fr"])]);
    send(target.as_ref(), ["0 1 = one", "1 1 = un", "0 2 = two"]);
    let sent = send(target.as_ref(), ["0 1 x", "1 1 x", "0 2 x", "1 2 = deux"]);
    assert_eq!((sent.refused(), site.sql("SELECT * FROM t")), (vec![2, 3], vec!["2|two|NULL".into()]));
    assert_eq!(undo(target.as_ref(), &sent, false), [0; 0]);
    assert_eq!(site.sql("SELECT * FROM t ORDER BY 1"), ["1|one|un", "2|two|NULL"]);
}
