//! `create_only`, `keep_edits`, `stamps` and `when`, and the mistakes that a write can have.

use super::{DEACTIVATE, DELETE, Database};
use crate::crashes::crashes_at;
use crate::shop::{Target, on_targets};
use crate::site::{Outcome, night};

fn accounts(target: Target, keys: &str) -> Database {
    let job = format!(
        "item.key = 'code'\nsource = {{ type = 'file', path = 'a.csv' }}\nfields = {{ code = {{}}, name = {{}}, city = {{}} }}\n\
         [target]\ntype = 'sql'\nurl = '${{TARGET_URL}}'\n[[target.write]]\nto = 'accounts'\n{keys}"
    );
    let table = "accounts (code varchar(9) PRIMARY KEY, name varchar(9), city varchar(9), active int, run int)";
    Database::new(target, &job, &[table])
}

fn sync(crm: &Database, day: u32, rows: &str) -> Outcome {
    crm.write("a.csv", format!("code,name,city\n{}\n", rows.replace(' ', "\n")));
    crm.night(day, "")
}

fn rows(crm: &Database, columns: &str) -> String {
    crm.query(&format!("SELECT code, {columns} FROM accounts ORDER BY code")).join(" ").replace('|', ",")
}

on_targets!(a_create_only_column_is_set_in_new_rows_and_never_again: sqlite);
fn a_create_only_column_is_set_in_new_rows_and_never_again(target: fn() -> Target) {
    let crm = accounts(target(), "create_only = ['name']");
    crm.query("INSERT INTO accounts (code) VALUES ('a')");
    sync(&crm, 1, "a,A,x b,B,x c,C,x").exits(0).counts("created 2, updated 1");
    sync(&crm, 2, "a,A,x b,new,x c,new,y").exits(0).counts("updated 1, unchanged 2");
    crm.night(2, "--force").exits(0);
    assert_eq!(rows(&crm, "name, city"), "a,NULL,x b,B,x c,C,y");
    crm.bydawn("verify job.toml").exits(0);
}

on_targets!(an_edit_is_kept_until_it_is_taken_back: sqlite);
fn an_edit_is_kept_until_it_is_taken_back(target: fn() -> Target) {
    let crm = accounts(target(), "keep_edits = ['name']");
    sync(&crm, 1, "a,A,x b,B,x c,C,x").exits(0);
    crm.query("UPDATE accounts SET name = 'edited' WHERE code < 'c'");
    sync(&crm, 2, "a,A2,y b,,x c,C2,x").exits(0);
    assert_eq!(rows(&crm, "name, city"), "a,edited,y b,edited,x c,C2,x");
    crm.bydawn("verify job.toml --repair").exits(0);
    crm.query("UPDATE accounts SET name = NULL WHERE code = 'a'");
    sync(&crm, 3, "a,A3,y b,,x c,C2,x").exits(0);
    assert_eq!(rows(&crm, "name"), "a,A3 b,edited c,C2");
}

#[test]
fn a_value_that_landed_in_a_crash_is_not_taken_for_an_edit() {
    let crm = accounts(Target::Sqlite, "keep_edits = ['name']");
    sync(&crm, 1, "a,first,x").exits(0);
    crm.write("a.csv", "code,name,city\na,second,x\n");
    assert!(crashes_at(&crm, &night(2, ""), "target written:1"));
    assert_eq!(rows(&crm, "name"), "a,second");
    sync(&crm, 3, "a,third,x").exits(0);
    assert_eq!(rows(&crm, "name"), "a,third");
}

on_targets!(stamps_are_set_in_the_rows_that_are_written_or_deactivated: sqlite);
fn stamps_are_set_in_the_rows_that_are_written_or_deactivated(target: fn() -> Target) {
    let crm = accounts(target(), &format!("stamps = {{ run = 'run' }}\n{DEACTIVATE}"));
    sync(&crm, 1, "a,A,x b,B,x c,C,x").exits(0);
    sync(&crm, 2, "a,A,x b,B,y").exits(0).counts("updated 1, unchanged 1, deactivated 1");
    assert_eq!(rows(&crm, "run"), "a,1 b,2 c,2");
    crm.query("UPDATE accounts SET run = 0");
    crm.bydawn("verify job.toml").exits(0);
}

#[test]
fn a_row_goes_when_its_item_no_longer_meets_when_in_either_kind_of_feed() {
    for feed in ["full", "changes"] {
        let crm = accounts(Target::Sqlite, &format!("when = 'city != null'\n{DELETE}"));
        crm.replace("job.toml", "item.key = 'code'", &format!("item = {{ key = 'code', feed = '{feed}' }}"));
        sync(&crm, 1, "a,A,x b,B, c,C,x").exits(0);
        assert_eq!(rows(&crm, "city"), "a,x c,x");
        sync(&crm, 2, "a,A, b,B,y c,C,x").exits(0);
        assert_eq!(rows(&crm, "city"), "b,y c,x");
    }
}

#[test]
fn a_record_that_keeps_a_field_which_when_needs_is_not_guessed_at() {
    let crm = accounts(Target::Sqlite, &format!("when = 'city != null && name != null'\n{DELETE}"));
    crm.replace("job.toml", "city = {}", "city = { on_empty = 'keep' }");
    sync(&crm, 1, "a,A,x b,B,x c,C,x").exits(0);
    sync(&crm, 2, "a,A2, b,, c,C,x").completes().counts("unchanged 2, invalid 1, deactivated 1");
    assert_eq!(rows(&crm, "name"), "a,A c,C");
}

#[test]
fn each_mistake_in_a_write_is_named() {
    let mistakes = [
        ("order_lines", "create_only = ['quantiy']", "did you mean `quantity`"),
        ("order_lines", "keep_edits = ['line']", "part of the key"),
        ("order_lines", "mode = 'update'", "a new child must get a row"),
        ("order_lines", "skip_if = { active = 0 }", "this one has `each`"),
        ("order_lines", "resolve.item = { in = 'a', match = 'b', take = 'c' }", "no column `item`"),
        ("orders", "each = 'line'", "did you mean `lines`"),
        ("orders", "scope = 'all'", "is for a write with `each`"),
        ("orders", "stamps = { note = 'time' }", "also sends a field"),
        ("orders", "when = 'source.x != null'", "not `source`"),
        ("orders", "when = 'notes != null'", "no field `notes`"),
        ("orders", &format!("{DELETE}\n{DEACTIVATE}"), "not both"),
    ];
    for (section, key, message) in mistakes {
        Database::of_orders(Target::Sqlite, &[(section, key)]).night(1, "").exits(2).says(message);
    }
    let shop = Database::of_orders(Target::Sqlite, &[]);
    shop.replace("job.toml", "product = {},", "product = {}, number = {},");
    shop.night(1, "").exits(2).says("write `item.number` or `lines.number`");
    shop.replace("job.toml", "order_id = \"number\"", "order_id = 'item.number'");
    shop.publish(1, &[super::with(super::order("A", &[(10, 1)]), "/lines/0/number", "B")]);
    shop.night(1, "").exits(0);
    assert_eq!(shop.lines(), ["A|10|1"]);
}
