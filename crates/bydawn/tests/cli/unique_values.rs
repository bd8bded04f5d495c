//! Unique values that pass between rows of different batches.

use crate::site::Site;

const JOB: &str = r#"
item.key = "id"
fields = { id = {}, shelf = {}, note = {} }
source = { type = "file", path = "feed.csv" }
target = { type = "sql", url = "sqlite:shop.db", write = [{ to = "t" }] }
"#;

#[test]
fn a_value_that_a_later_batch_gives_up_is_taken_in_the_same_run() {
    let site = Site::new(JOB);
    site.sql("CREATE TABLE t (id TEXT PRIMARY KEY, shelf TEXT UNIQUE, note TEXT)");
    site.sql("INSERT INTO t VALUES ('000', '0', ''), ('150', '150', ''), ('299', '299', ''), ('theirs', 'taken', '')");
    let shelf = |id: usize| match id {
        0 => "150".to_owned(),
        1 => "taken".to_owned(),
        150 => "299".to_owned(),
        299 => "0-new".to_owned(),
        _ => id.to_string(),
    };
    // The notes make three batches of these rows.
    let note = "x".repeat(16_000);
    let rows: String = (0..300).map(|id| format!("{id:03},{},{note}\n", shelf(id))).collect();
    site.write("feed.csv", format!("id,shelf,note\n{rows}"));
    site.night(1, "").counts("created 296, updated 3, failed 1");
    assert_eq!(site.sql("SELECT shelf FROM t WHERE id IN ('000', '150', '299') ORDER BY id"), ["150", "299", "0-new"]);
    site.bydawn("errors job.toml").says("UNIQUE constraint failed");
    site.bydawn("verify job.toml").exits(0);
    site.night(2, "").counts("unchanged 299, failed 1");
}
