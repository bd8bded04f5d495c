//! `changes` and `export`, which read the ledger alone.

use crate::crashes::crashes_at;
use crate::one_table::{Job, PLAIN, csv, jsonl};
use crate::site::{Site, night};

const PRODUCTS: Job<'static> = Job {
    fields: "id = {}\nname = {}\nprice.type = 'decimal'",
    write: "deactivate = { field = 'active', active = true, inactive = false, at_most = '100%' }",
    ..PLAIN
};

/// The lines that a command prints, without a byte order mark.
#[track_caller]
pub fn printed(site: &Site, arguments: &str) -> Vec<String> {
    site.bydawn(arguments).exits(0).stdout.trim_start_matches('\u{feff}').lines().map(String::from).collect()
}

#[test]
fn changes_lists_each_changed_field_of_a_run() {
    let site = PRODUCTS.in_sqlite();
    site.sync(1, &csv("id,name,price A,Pump,1 B,Valve,2 C,Hose,3 D,Clamp,4")).exits(0);
    site.sync(2, &csv("id,name,price A,Pump,1.5 B,,2 D,Clamp,ask E,Seal,5")).exits(0);
    site.sync(3, &csv("id,name,price A,Pump,1.5 B,,2 C,Hose,3 D,Clamp,4 E,Seal,5")).exits(0);
    let expected = [
        "key,write,action,field,old,new",
        "A,t,update,price,1,1.5",
        "B,t,update,name,Valve,",
        "C,t,deactivate,active,true,false",
        "E,t,create,name,,Seal",
        "E,t,create,price,,5",
    ];
    assert_eq!(printed(&site, "changes job.toml --run 2 --format csv"), expected);
    assert_eq!(printed(&site, "changes job.toml --format csv")[1..], ["C,t,reactivate,active,false,true"]);
    site.bydawn("changes job.toml --run 2").exits(0).says("4 rows changed").says("Deactivated 1 row");
    site.bydawn("changes job.toml --run 9").exits(2).says("there is no run 9");
}

#[test]
fn what_a_row_held_before_its_first_delivery_is_unknown_and_not_null() {
    let site = PLAIN.in_sqlite();
    site.sql("CREATE TABLE t (id TEXT PRIMARY KEY, v TEXT)");
    site.sql("INSERT INTO t VALUES ('A', 'by hand')");
    site.sync(1, &csv("id,v A,a")).exits(0);
    assert_eq!(printed(&site, "changes job.toml --format csv")[1..], ["A,t,update,v,(unknown),a"]);
    assert!(printed(&site, "changes job.toml --format jsonl")[0].ends_with(r#""old_is_unknown":true}"#));
}

#[test]
fn a_change_with_no_answer_is_not_shown_as_made_and_a_pruned_run_is_refused() {
    let site = Job { more: "[retention]\nhistory = '1d'", ..PLAIN }.in_sqlite();
    site.sync(1, &csv("id,v A,a")).exits(0);
    site.send(2, &csv("id,v A,b"));
    assert!(crashes_at(&site, &night(2, ""), "doubt noted:1"));
    assert_eq!(printed(&site, "changes job.toml --format csv")[1..], ["A,t,in_doubt,,,"]);
    (3..=5).for_each(|day| drop(site.night(day, "").exits(0)));
    site.bydawn("changes job.toml --run 1").exits(2);
}

#[test]
fn export_has_the_rows_as_they_were_delivered_and_needs_neither_source_nor_target() {
    let more = "[[target.write]]\nto = 'prices'\ncreate = true\nfields = { cost = 'price' }";
    let site = Job { more, ..PRODUCTS }.in_sqlite();
    site.sync(1, &csv("id,name,price B,=1+1,-2 A,Pump,1.10 C,Hose,3")).exits(0);
    site.sync(2, &csv("id,name,price B,=1+1,-2 A,Pump,ask")).exits(0);
    site.sql("UPDATE t SET name = 'edited'");
    std::fs::remove_file(site.path("feed.csv")).unwrap();
    let rows = ["id,name,price,active", "A,Pump,1.10,true", "B,'=1+1,-2,true", "C,Hose,3,false"];
    assert_eq!(printed(&site, "export job.toml --write t"), rows);
    assert_eq!(printed(&site, "export job.toml --write t --keep-formula-signs")[2], "B,=1+1,-2,true");
    assert_eq!(printed(&site, "export job.toml --write prices --format jsonl")[0], r#"{"id":"A","cost":1.10}"#);
    let all = printed(&site, "export job.toml");
    assert_eq!([&all[0], &all[6]], ["write,id,name,price,active,cost", "prices,C,,,,3"]);
    site.bydawn("export job.toml --write prizes").exits(2).says("did you mean `prices`?");
}

#[test]
fn a_field_that_a_record_keeps_has_its_last_delivered_value() {
    let fields = "id = {}\nname.on_missing = 'keep'\nprice.on_missing = 'keep'";
    let site = Job { path: "feed.jsonl", item: "key = 'id'\nfeed = 'changes'", fields, ..PLAIN }.in_sqlite();
    site.sync(1, &jsonl("id=A,name=Pump,price=1")).exits(0);
    site.sync(2, &jsonl("id=A,price=2")).exits(0);
    assert_eq!(printed(&site, "export job.toml")[1..], ["A,Pump,2"]);
    assert_eq!(printed(&site, "changes job.toml --format csv")[1..], ["A,t,update,price,1,2"]);
}

/// Products with their plants, for a `[target]` whose writes go to `products` and `plants` with this extension.
pub fn with_children(target: &str, extension: &str, write: &str) -> Site {
    Site::new(&format!(
        "item.key = 'id'\nsource = {{ type = 'file', path = 'feed.jsonl' }}\nfields = {{ id = {{}}, name = {{}} }}\n\
         [children.plants]\nfrom = 'plants'\nkey = ['plant']\nfields = {{ plant = {{}}, days.type = 'integer' }}\n\
         [target]\n{target}\n\
         [[target.write]]\nto = 'products{extension}'\ndelete.at_most = '100%'\n{write}\n\
         [[target.write]]\nto = 'plants{extension}'\neach = 'plants'\n{write}"
    ))
}

/// On the second night a child changes, one goes and one comes, and another item goes with its child.
pub fn night_with_children(site: &Site, day: u32) {
    let first = r#"{"id": "A", "name": "Pump", "plants": [{"plant": "X", "days": 1}, {"plant": "Y", "days": 2}]}
                   {"id": "B", "name": "Valve", "plants": [{"plant": "X", "days": 3}]}"#;
    let second = r#"{"id": "A", "name": "Pump", "plants": [{"plant": "Z", "days": 4}, {"plant": "X", "days": 5}]}"#;
    site.write("feed.jsonl", format!("{}\n", if day == 1 { first } else { second }));
    site.night(day, "").exits(0);
}

#[test]
fn children_are_listed_with_their_item() {
    let site = with_children("type = 'sql'\nurl = 'sqlite:shop.db'", "", "create = true");
    (1..=2).for_each(|day| night_with_children(&site, day));
    let expected = [
        "A|X,plants,update,days,1,5",
        "A|Y,plants,delete,days,2,",
        "A|Z,plants,create,days,,4",
        "B,products,delete,name,Valve,",
        "B|X,plants,delete,days,3,",
    ];
    assert_eq!(printed(&site, "changes job.toml --format csv")[1..], expected);
    assert_eq!(printed(&site, "export job.toml --write plants"), ["id,plant,days", "A,X,5", "A,Z,4"]);
}
