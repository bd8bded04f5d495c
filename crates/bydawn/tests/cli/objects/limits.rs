//! The limits on an item's rows, and on the depth of a tree.

use super::references::{publish, sorted, stored, tree};
use super::{Database, order};
use crate::shop::Target;

#[test]
fn an_item_with_as_many_children_as_the_limit_is_delivered_and_one_with_more_is_not() {
    let shop = Database::of_orders(Target::Sqlite, &[]);
    let lines: Vec<_> = (0..=10_000).map(|line| (line, 1)).collect();
    shop.publish(1, &[order("A", &lines[1..]), order("B", &lines)]);
    shop.night(1, "").completes().counts("created 1, invalid 1");
    assert_eq!(shop.query("SELECT count(*) FROM order_lines"), ["10000"]);
    shop.publish(2, &[order("A", &[])]);
    shop.night(2, "").exits(0).counts("updated 1");
    assert!(shop.lines().is_empty());
}

#[test]
fn an_item_of_too_many_rows_is_invalid_in_all_of_them() {
    let shop = Database::of_orders(Target::Sqlite, &[("item", "max_children = 3"), ("lines", "rows = true")]);
    shop.replace("job.toml", "orders-{{night}}.json", "orders.csv");
    let rows = |number: &str, count| (0..count).map(|line| format!("{number},C1,n,{line},P1,1\n")).collect::<String>();
    shop.write("orders.csv", format!("number,customer,note,line,product,quantity\n{}{}", rows("A", 7), rows("B", 3)));
    shop.night(1, "").completes().counts("created 3, invalid 7");
    assert_eq!(shop.lines(), ["B|0|1", "B|1|1", "B|2|1"]);
    assert!(shop.errors("", &["code"]).contains(&"too_many_children".to_owned()));
}

#[test]
fn a_tree_of_a_thousand_new_levels_loads_in_one_run() {
    let tree = tree(Target::Sqlite);
    let rows: Vec<_> = (1..1000).map(|n| format!("c{n},c{}", n - 1)).chain(["c0,".to_owned()]).collect();
    publish(&tree, rows.clone());
    tree.night(1, "").exits(0).counts("created 1000");
    assert_eq!(stored(&tree), sorted(rows));
}
