//! An item's children change with it, and only where they differ.

use serde_json::json;

use super::{DEACTIVATE, DELETE, Database, order, with};
use crate::shop::{Target, on_targets};
use crate::site::Site;

const CHANGES: (&str, &str) = ("item", "feed = 'changes'");
const ONLY_CHANGED_LINES: (&str, &str) = ("lines", "unlisted = 'keep'\nremove_if = 'has(source.gone)'");

on_targets!(only_the_rows_that_differ_are_planned_written_and_undone: sqlite);
fn only_the_rows_that_differ_are_planned_written_and_undone(target: fn() -> Target) {
    let shop = Database::of_orders(target(), &[("order_lines", "stamps = { run = 'run' }")]);
    shop.publish(1, &[order("A", &[(10, 1), (20, 2), (30, 3)]), order("B", &[(10, 1)]), order("C", &[(10, 1)])]);
    shop.night(1, "").exits(0).counts("created 3");
    let first = shop.lines();

    shop.publish(2, &[order("A", &[(40, 4), (20, 5), (10, 1)]), order("B", &[]), order("C", &[(10, 1)])]);
    let plan = shop.bydawn("plan job.toml --as-of 2027-01-02").exits(0);
    plan.says("Would create 1 row").says("Would update 1 row").says("Would delete 2 rows");
    shop.night(2, "").exits(0).counts("updated 2, unchanged 1");
    assert_eq!(shop.lines(), ["A|10|1", "A|20|5", "A|40|4", "C|10|1"]);
    assert_eq!(shop.query("SELECT line FROM order_lines WHERE run = 2 ORDER BY line"), ["20", "40"]);
    shop.bydawn("verify job.toml").exits(0);
    shop.bydawn("explain job.toml A").exits(0).says("deleted").says("order_lines");

    shop.bydawn("undo job.toml --yes").exits(0);
    assert_eq!(shop.lines(), first);
    shop.query("DELETE FROM order_lines WHERE line = 30");
    shop.query("UPDATE order_lines SET quantity = 9 WHERE line = 20");
    shop.bydawn("verify job.toml").exits(3);
    shop.bydawn("verify job.toml --repair");
    assert_eq!(shop.lines(), first);
}

on_targets!(a_bad_child_costs_its_whole_item_and_is_named: sqlite);
fn a_bad_child_costs_its_whole_item_and_is_named(target: fn() -> Target) {
    let shop = Database::of_orders(target(), &[]);
    shop.publish(1, &["A", "B", "C"].map(|number| order(number, &[(10, 1)])));
    shop.night(1, "").exits(0);
    let [a, b, c] = ["A", "B", "C"].map(|number| with(order(number, &[(20, 2), (770, 3)]), "/note", "new"));
    shop.publish(2, &[with(a, "/lines/1/quantity", "two"), with(b, "/lines/1/product", "P9"), c]);
    shop.night(2, "").completes().counts("updated 1, invalid 1, failed 1");
    assert_eq!(shop.lines(), ["A|10|1", "B|10|1", "C|20|2", "C|770|3"]);
    assert_eq!(shop.query("SELECT note FROM orders ORDER BY number"), ["n", "n", "new"]);
    assert_eq!(shop.errors("", &["key", "field"])[0], "A|lines.quantity");
    let messages = shop.errors("", &["message"]);
    assert!(messages.len() == 2 && messages.iter().all(|message| message.contains("770")), "{messages:?}");
}

#[test]
fn a_missing_list_leaves_the_children_which_are_still_the_jobs() {
    let shop = Database::of_orders(Target::Sqlite, &[]);
    shop.publish(1, &[order("A", &[(10, 1), (20, 2)]), order("B", &[(10, 1)])]);
    shop.night(1, "").exits(0);
    shop.publish(2, &[json!({ "number": "A", "customer": "C2", "note": "n" }), order("B", &[(10, 1)])]);
    shop.night(2, "").exits(0).counts("updated 1, unchanged 1");
    assert_eq!(shop.lines(), ["A|10|1", "A|20|2", "B|10|1"]);
    shop.publish(3, &[order("A", &[(10, 1)]), order("B", &[(10, 1)])]);
    shop.night(3, "").exits(0);
    assert_eq!(shop.lines(), ["A|10|1", "B|10|1"]);
}

on_targets!(other_peoples_children_go_only_with_scope_all: sqlite);
fn other_peoples_children_go_only_with_scope_all(target: fn() -> Target) {
    let shop = Database::of_orders(target(), &[]);
    (1..=3).for_each(|day| shop.publish(day, &[order("A", &[(10, 1)])]));
    shop.night(1, "").exits(0);
    shop.query("INSERT INTO orders (number) VALUES ('OWN')");
    shop.query("INSERT INTO order_lines (order_id, line, quantity) SELECT id, 99, 9 FROM orders");
    shop.night(2, "--force").exits(0);
    assert_eq!(shop.lines(), ["A|10|1", "A|99|9", "OWN|99|9"]);
    shop.replace("job.toml", "each = \"lines\"", "each = 'lines'\nscope = 'all'");
    shop.night(3, "").exits(0).counts("updated 1");
    assert_eq!(shop.lines(), ["A|10|1", "OWN|99|9"]);
}

#[test]
fn a_write_that_deactivates_flags_its_children_until_they_return() {
    let shop = Database::of_orders(Target::Sqlite, &[("orders", DEACTIVATE), ("order_lines", DEACTIVATE)]);
    let all = [order("A", &[(10, 1), (20, 2)]), order("B", &[(10, 1)])];
    shop.publish(1, &all);
    shop.night(1, "").exits(0);
    shop.publish(2, &[order("A", &[(10, 1)])]);
    shop.night(2, "").exits(0).counts("updated 1, deactivated 1");
    assert_eq!(shop.lines(), ["A|10|1"]);
    assert_eq!(shop.query("SELECT count(*) FROM order_lines"), ["3"]);
    shop.publish(3, &all);
    shop.night(3, "").exits(0).counts("updated 2");
    assert_eq!(shop.lines(), ["A|10|1", "A|20|2", "B|10|1"]);
}

on_targets!(an_item_is_deleted_with_its_children_under_the_guard: sqlite);
fn an_item_is_deleted_with_its_children_under_the_guard(target: fn() -> Target) {
    let shop = Database::of_orders(target(), &[("orders", "delete = { at_most = '30%' }")]);
    let all = ["A", "B", "C", "D"].map(|number| order(number, &[(10, 1), (20, 2)]));
    shop.publish(1, &all);
    shop.night(1, "").exits(0);
    let (lines, orders) = (shop.lines(), || shop.query("SELECT id, number FROM orders ORDER BY id"));
    let ids = orders();
    shop.publish(2, &all[..2]);
    shop.night(2, "").exits(3).counts("unchanged 2").alerts(&["deactivation_blocked"]);
    assert_eq!(shop.lines(), lines);
    shop.bydawn("approve job.toml --yes --json").exits(0).counts("deactivated 2");
    assert_eq!((orders().len(), shop.lines()), (2, lines[..4].to_vec()));
    shop.bydawn("undo job.toml --yes").exits(0);
    assert_eq!((orders(), shop.lines()), (ids, lines.clone()));

    shop.publish(3, &all[..3]);
    shop.night(3, "").exits(0).counts("unchanged 3, deactivated 1");
    shop.publish(4, &all);
    shop.night(4, "").exits(0).counts("created 1, unchanged 3");
    assert_eq!(shop.lines(), lines);
}

#[test]
fn rows_that_a_foreign_key_may_have_taken_come_back_with_their_item() {
    let job = "item.key = 'id'\nsource = { type = 'file', path = 'a.csv' }\nfields = { id = {}, v = {} }\n[target]\n\
               type = 'sql'\nurl = 'sqlite:shop.db'\n\
               write = [{ to = 'a', create = true, delete = { at_most = '100%' } }, { to = 'b', create = true }]";
    let site = Site::new(job);
    for (day, feed) in (1..).zip(["id,v\n1,x\n2,y\n", "id,v\n1,x\n", "id,v\n1,x\n2,y\n"]) {
        site.write("a.csv", feed);
        site.night(day, "").exits(0);
        site.sql("DELETE FROM b WHERE id NOT IN (SELECT id FROM a)");
    }
    assert_eq!(site.sql("SELECT id, v FROM b ORDER BY id"), ["1|x", "2|y"]);
}

#[test]
fn changes_of_single_children_add_up_and_a_removal_needs_only_its_key() {
    let removal = ("item", "remove_if = 'has(source.gone)'");
    let shop = Database::of_orders(Target::Sqlite, &[CHANGES, removal, ONLY_CHANGED_LINES, ("orders", DELETE)]);
    shop.publish(1, &[order("A", &[(10, 1), (20, 2)]), order("B", &[(10, 1)])]);
    shop.night(1, "").exits(0);
    let without_20 = with(order("A", &[]), "/lines", json!([{ "line": 20, "gone": true, "quantity": "none" }]));
    let gone = |number| json!({ "number": number, "gone": true });
    shop.publish(2, &[order("A", &[(30, 3)]), without_20, order("A", &[(30, 4), (40, 1)]), gone("B"), gone("X")]);
    shop.night(2, "").exits(0);
    assert_eq!(shop.lines(), ["A|10|1", "A|30|4", "A|40|1"]);
    assert_eq!(shop.query("SELECT number FROM orders"), ["A"]);
}

#[test]
fn a_waiting_change_does_not_undo_what_a_later_one_has_done_to_a_child() {
    let shop = Database::of_orders(Target::Sqlite, &[CHANGES, ONLY_CHANGED_LINES]);
    shop.publish(1, &[with(order("A", &[(10, 1), (20, 1)]), "/lines/1/product", "P3")]);
    shop.night(1, "").completes().counts("failed 1");
    shop.publish(2, &[order("A", &[(10, 2)])]);
    shop.night(2, "").completes();
    shop.query("INSERT INTO products VALUES ('P3')");
    shop.publish(3, &[order("B", &[])]);
    shop.night(3, "").exits(0);
    assert_eq!((shop.lines(), shop.errors("", &["key"]).len()), (vec!["A|10|2".into(), "A|20|1".into()], 0));
}

#[test]
fn an_invalid_change_waits_until_later_ones_have_sent_each_of_its_children() {
    let shop = Database::of_orders(Target::Sqlite, &[CHANGES, ONLY_CHANGED_LINES]);
    shop.publish(1, &[with(order("A", &[(10, 1), (20, 1)]), "/lines/1/quantity", "two")]);
    shop.night(1, "").completes().counts("invalid 1");
    shop.publish(2, &[order("A", &[(20, 2)])]);
    shop.night(2, "").completes();
    assert_eq!((shop.lines(), shop.errors("", &["key"])), (vec!["A|20|2".into()], vec!["A".into()]));
    shop.publish(3, &[order("A", &[(10, 3)])]);
    shop.night(3, "").exits(0);
    assert_eq!((shop.lines(), shop.errors("", &["key"]).len()), (vec!["A|10|3".into(), "A|20|2".into()], 0));
}

fn from_rows(rows: &str) -> Database {
    let shop = Database::of_orders(Target::Sqlite, &[("lines", "rows = true")]);
    shop.replace("job.toml", "orders-{{night}}.json", "orders.csv");
    publish_rows(&shop, rows);
    shop
}

fn publish_rows(shop: &Database, rows: &str) {
    shop.write("orders.csv", format!("number,customer,note,line,product,quantity\n{rows}"));
}

#[test]
fn the_rows_of_an_order_are_one_item_wherever_they_stand() {
    let shop =
        from_rows("A,C1,n,10,P1,1\nB,C2,n,10,P1,2\nA,,,20,P1,3\nC,C1,x,10,P1,1\nC,C1,y,20,P1,1\nA,C1,n,30,P1,4\n");
    shop.night(1, "").completes().counts("created 4, invalid 2");
    assert_eq!(shop.lines(), ["A|10|1", "A|20|3", "A|30|4", "B|10|2"]);
    assert_eq!(shop.errors("", &["key", "code"]), ["C|invalid_sibling", "C|rows_differ"]);
    publish_rows(&shop, "B,C2,n,10,P1,2\nA,C1,n,30,P1,4\nA,,,10,P1,1\nC,C1,x,10,P1,1\n");
    shop.night(2, "").exits(0).counts("created 1, updated 2, unchanged 1");
    assert_eq!((shop.lines().len(), shop.errors("", &["key"]).len()), (4, 0));
}

#[test]
fn a_row_without_a_key_may_be_any_orders_line_so_none_is_deleted() {
    let shop = from_rows("A,C1,n,10,P1,1\nA,,,20,P1,3\n");
    shop.night(1, "").exits(0);
    publish_rows(&shop, "A,C1,n,10,P1,2\n,,,20,P1,3\n");
    shop.night(2, "").completes().counts("updated 1, invalid 1");
    assert_eq!(shop.lines(), ["A|10|2", "A|20|3"]);
}

#[test]
fn a_renamed_list_or_field_of_a_child_clears_nothing() {
    let shop = Database::of_orders(Target::Sqlite, &[]);
    shop.publish(1, &[order("A", &[(10, 1)])]);
    shop.night(1, "").exits(0);
    shop.write("orders-2027-01-02.json", shop.read("orders-2027-01-01.json").replace("quantity", "quantities"));
    shop.night(2, "").exits(1).says("lines.quantity").says("quantities");
    assert_eq!(shop.lines(), ["A|10|1"]);
    shop.night(2, "--accept-missing lines.quantity").completes();
    assert_eq!(shop.lines(), ["A|10|NULL"]);
}

#[test]
fn the_brake_holds_emptied_lists_and_cleared_fields_of_children_but_not_a_child_that_goes() {
    let shop = Database::of_orders(Target::Sqlite, &[]);
    let publish = |day, each: &dyn Fn(&str) -> serde_json::Value| {
        shop.publish(day, &(0..60).map(|n| each(&format!("N{n}"))).collect::<Vec<_>>());
    };
    publish(1, &|number| order(number, &[(10, 1), (20, 2), (30, 3)]));
    shop.night(1, "").exits(0);
    publish(2, &|number| order(number, &[(10, 1), (20, 2)]));
    shop.night(2, "").exits(0).counts("updated 60");
    publish(3, &|number| order(number, &[]));
    shop.night(3, "").exits(3).counts("held 60").alerts(&["changes_blocked"]).says("`lines`");
    publish(4, &|number| with(with(order(number, &[(10, 5), (20, 2)]), "/lines/1/quantity", ()), "/note", "new"));
    shop.night(4, "").exits(3).counts("held 60").says("`lines.quantity`");
    assert_eq!(shop.query("SELECT count(*), sum(quantity) FROM order_lines"), ["120|180"]);

    shop.bydawn("approve job.toml --yes --except lines.quantity").exits(0);
    assert_eq!(shop.query("SELECT count(*), sum(quantity) FROM order_lines"), ["120|180"]);
    assert_eq!(shop.query("SELECT DISTINCT note FROM orders"), ["new"]);
}

#[test]
fn a_list_is_nested_into_one_column() {
    let shop = Database::of_orders(Target::Sqlite, &[]);
    let job = shop.read("job.toml");
    let nested = "[[target.write]]\nto = 'documents'\ncreate = true\nfields = { whole = 'lines' }\n\
                  nest.short = { each = 'lines', fields = { n = 'quantity' } }";
    shop.write("job.toml", job.split("[[target.write]]").next().unwrap().to_owned() + nested);
    shop.publish(1, &[order("A", &[(100, 2), (20, 1)])]);
    shop.night(1, "").exits(0);
    let whole = r#"[{"line":20,"product":"P1","quantity":1},{"line":100,"product":"P1","quantity":2}]"#;
    assert_eq!(shop.query("SELECT whole, short FROM documents"), [format!(r#"{whole}|[{{"n":1}},{{"n":2}}]"#)]);
    shop.publish(2, &[order("A", &[(20, 1), (100, 2)])]);
    shop.night(2, "").exits(0).counts("unchanged 1");
}

#[test]
fn the_example_loads_four_tables_and_its_second_night_writes_two_rows() {
    let site = Site::empty();
    site.bydawn("init --example materials .").exits(0);
    site.bydawn("run categories.toml").exits(0);
    site.night(10, "").exits(0).counts("created 3");
    assert_eq!(site.sql("SELECT sku, category_id FROM products ORDER BY sku"), ["4711|501", "4712|502", "4713|503"]);
    site.night(11, "").completes().counts("updated 1, unchanged 1, invalid 2");
    assert_eq!(site.sql("SELECT plant, lead_days FROM product_plants WHERE sku = '4711'"), ["1000|21"]);
    assert_eq!(site.sql("SELECT text FROM product_texts WHERE sku = '4712' AND language = 'EN'"), ["Shaft seal"]);
    assert_eq!(site.errors("", &["key", "code"]), ["4712|not_integer", "4714|unresolved"]);
}

#[test]
fn a_column_that_leaves_the_header_removes_no_child_until_that_is_accepted() {
    let site = Site::new(
        "item.key = 'id'\nsource = { type = 'file', path = 'a.csv' }\nfields.id = {}\n\
         children.prices = { columns = 'price-{code}', key = 'code', fields = { code = '$code', amount = '.' } }\n\
         target = { type = 'sql', url = 'sqlite:shop.db', write = [{ to = 'prices', each = 'prices', create = true }] }",
    );
    let night = |day, feed: &str, options| {
        site.write("a.csv", feed);
        (site.night(day, options), site.sql("SELECT code || amount FROM prices ORDER BY code").join(" "))
    };
    assert_eq!(night(1, "id,price-EUR,price-USD,price-CHF\n1,1,2,\n", "").1, "EUR1 USD2");
    night(2, "id,price-EUR,price-USD\n1,1,2\n", "").0.exits(0);
    let (run, prices) = night(3, "id,price-EUR,usd\n1,3,2\n", "");
    run.exits(1).says("price-usd").says("--accept-missing prices");
    assert_eq!(prices, "EUR1 USD2");
    assert_eq!(night(3, "id,price-EUR\n1,3\n", "--accept-missing prices").1, "EUR3");
    night(4, "id,price-EUR\n1,3\n", "").0.exits(0).counts("unchanged 1");
}
