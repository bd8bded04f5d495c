//! Unique values that pass from row to row within a batch.

use bydawn_core::target::Verdict;

use crate::site::{Site, send, write};
use crate::undo::undo;

on_all!(a_value_is_taken_once_any_other_row_has_given_it_up, only_a_taken_value_is_a_conflict);

fn a_value_is_taken_once_any_other_row_has_given_it_up(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, list text DEFAULT 'a', place integer, UNIQUE (list, place))");
    let target = site.target(&[write("t", &["list", "place"])]);
    // The order of the places has nothing to do with that of the keys.
    let places = |shift: usize| (0..101).map(move |n| format!("0 {n} = KEEP|{}", n * 37 % 101 + shift));
    send(target.as_ref(), places(0));
    let all = || site.sql("SELECT id, place FROM t ORDER BY place");
    let before = all();
    let sent = send(target.as_ref(), ["0 new = a|0".to_owned()].into_iter().chain(places(1)));
    assert_eq!(sent.refused(), [0; 0]);
    assert_eq!(all()[..2], ["new|0", "0|1"]);
    assert_eq!((undo(target.as_ref(), &sent, false), all()), (vec![], before));
}

fn only_a_taken_value_is_a_conflict(site: &Site) {
    site.sql("CREATE TABLE t (id text PRIMARY KEY, v text UNIQUE CHECK (v <> 'no')); INSERT INTO t VALUES ('1', 'a'), ('2', 'b')");
    let sent = send(site.target(&[write("t", &["v"])]).as_ref(), ["0 1 = b", "0 2 = a", "0 3 = no"]);
    assert!(matches!(sent.verdicts[..], [Verdict::Conflict(_), Verdict::Conflict(_), Verdict::Refused(_)]));
    assert_eq!(sent.problem(0).code, "refused");
    assert_eq!(site.sql("SELECT * FROM t ORDER BY id"), ["1|a", "2|b"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn rows_swap_a_deferred_value_beside_rows_that_are_refused() {
    let site = Site::postgres();
    site.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE DEFERRABLE, note text CHECK (note <> 'no'));
         INSERT INTO t SELECT n, 'v' || n FROM generate_series(1, 7) n",
    );
    let lines = [
        "0 8 = v1|x",
        "0 1 = v2|x",
        "0 3 = v4|x",
        "0 6 = v7|no",
        "0 4 = v5|x",
        "0 2 = v1|x",
        "0 5 = v3|x",
        "0 7 = v6|x",
    ];
    assert_eq!(send(site.target(&[write("t", &["v", "note"])]).as_ref(), lines).refused(), [0, 3, 7]);
    assert_eq!(site.sql("SELECT v FROM t ORDER BY id"), ["v2", "v1", "v4", "v5", "v3", "v6", "v7"]);
}
