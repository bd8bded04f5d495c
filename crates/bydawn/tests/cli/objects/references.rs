//! Columns that get the ids of other rows.

use super::{Database, order, with};
use crate::shop::{Target, on_targets};

pub const TREE: &str = r#"
item.key = "code"
source = { type = "file", path = "tree.csv" }
fields = { code = {}, parent = {} }

[target]
type = "sql"
url = "${TARGET_URL}"

[[target.write]]
to = "categories"
fields = { parent_id = "parent" }
resolve.parent_id = { in = "categories", match = "code", take = "id" }
"#;

pub fn tree(target: Target) -> Database {
    let table = "categories (id {id}, code varchar(20) UNIQUE, parent_id int, FOREIGN KEY (parent_id) REFERENCES categories (id))";
    Database::new(target, TREE, &[table])
}

/// Publishes rows of `code,parent` in a random order.
pub fn publish(tree: &Database, mut rows: Vec<String>) {
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    tree.write("tree.csv", format!("code,parent\n{}\n", rows.join("\n")));
}

/// The stored rows, spelt as in the feed, and sorted.
pub fn stored(tree: &Database) -> Vec<String> {
    let rows = tree.query("SELECT c.code, p.code FROM categories c LEFT JOIN categories p ON p.id = c.parent_id");
    sorted(rows.iter().map(|row| row.replace('|', ",").replace("NULL", "")).collect())
}

pub fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

on_targets!(a_tree_in_any_order_loads_in_one_run_and_a_cycle_costs_only_its_records: sqlite);
fn a_tree_in_any_order_loads_in_one_run_and_a_cycle_costs_only_its_records(target: fn() -> Target) {
    let tree = tree(target());
    let mut sound: Vec<_> = (1..300).map(|n| format!("c{n},c{}", if n < 60 { n - 1 } else { n / 3 })).collect();
    sound.extend(["c0,", "own,own"].map(String::from));
    let unsound = ["x,y", "y,x", "below,x", "orphan,late"].map(String::from);
    publish(&tree, [&sound[..], &unsound].concat());
    tree.bydawn("plan job.toml --json").completes().counts("created 301, invalid 4");
    tree.night(1, "").completes().counts("created 301, invalid 4");
    assert_eq!(stored(&tree), sorted(sound.clone()));
    assert_eq!(tree.errors("", &["code"]), ["unresolved"; 4]);

    sound.extend(["x,y", "y,c5", "below,x", "orphan,late", "late,c0"].map(String::from));
    publish(&tree, sound.clone());
    tree.night(2, "").exits(0).counts("created 5, unchanged 301");
    assert_eq!(stored(&tree), sorted(sound));
    tree.bydawn("verify job.toml").exits(0);
}

on_targets!(a_tree_is_deleted_from_its_leaves_up: sqlite);
fn a_tree_is_deleted_from_its_leaves_up(target: fn() -> Target) {
    let tree = tree(target());
    tree.write("job.toml", format!("{TREE}{}", super::DELETE));
    let chain = (11..40).map(|n| format!("c{n},c{}", n - 1));
    let rows = sorted(chain.chain(["c10,", "z,"].map(String::from)).collect());
    publish(&tree, rows.clone());
    tree.night(1, "").exits(0);
    publish(&tree, vec!["z,".into()]);
    tree.night(2, "").exits(0).counts("unchanged 1, deactivated 30");
    assert_eq!(stored(&tree), ["z,"]);
    tree.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(stored(&tree), rows);
}

#[test]
fn an_unresolved_change_is_tried_by_every_run_and_null_stays_null() {
    let shop = Database::of_orders(Target::Sqlite, &[("item", "feed = 'changes'")]);
    shop.publish(1, &[with(order("A", &[(10, 1)]), "/customer", "C3"), with(order("B", &[]), "/customer", ())]);
    shop.night(1, "").completes().counts("created 1, invalid 1");
    assert_eq!(shop.errors("", &["key", "field", "code"]), ["A|customer|unresolved"]);
    shop.query("INSERT INTO customers VALUES (77, 'C3')");
    shop.publish(2, &[order("C", &[])]);
    shop.night(2, "").exits(0).counts("created 2");
    assert_eq!(shop.query("SELECT number, customer_id FROM orders ORDER BY number"), ["A|77", "B|NULL", "C|2"]);
    assert_eq!(shop.lines(), ["A|10|1"]);
}

#[test]
fn a_value_that_several_rows_have_is_not_guessed_at() {
    let shop = Database::of_orders(Target::Sqlite, &[]);
    shop.query("ALTER TABLE customers ADD name text DEFAULT 'Smith'");
    shop.replace("job.toml", "match = \"code\"", "match = 'name'");
    shop.publish(1, &[with(order("A", &[(10, 1)]), "/customer", "Smith")]);
    shop.night(1, "").completes().counts("invalid 1");
    assert_eq!(shop.errors("", &["code"]), ["ambiguous_reference"]);
    assert_eq!(shop.query("SELECT count(*) FROM orders"), ["0"]);
}

#[test]
fn check_names_a_table_or_column_that_a_reference_lacks() {
    for (old, new) in [("in = \"customers\"", "in = 'clients'"), ("match = \"code\"", "match = 'kode'")] {
        let shop = Database::of_orders(Target::Sqlite, &[]);
        shop.replace("job.toml", old, new);
        shop.publish(1, &[order("A", &[])]);
        let outcome = shop.night(1, "").says(new.split('\'').nth(1).unwrap());
        assert!(matches!(outcome.code, Some(1 | 2)), "{outcome}");
        assert_eq!(shop.query("SELECT count(*) FROM orders"), ["0"]);
    }
}
