//! The manual's jobs that write whole objects into SQLite, or rows into files.

use serde_json::json;
use toml::Table;

use crate::site::Site;

/// The job, reading `feed`, in a folder whose database has run these statements.
fn site(job: &Table, (name, feed): (&str, &str), statements: &[&str]) -> Site {
    let mut job = job.clone();
    job.entry("source")
        .or_insert(Table::from_iter([("type".into(), "file".into()), ("path".into(), name.into())]).into());
    let site = Site::new(&job.to_string());
    site.write(name, feed);
    statements.iter().for_each(|statement| drop(site.sql(statement)));
    site
}

fn orders() -> String {
    json!([{ "number": "A", "customer": "C1", "lines": [{ "line": 10, "sku": "P1", "quantity": 3 }] }]).to_string()
}

fn material(function: &str) -> String {
    let plant = format!("<E1MARCM><MSGFN>{function}</MSGFN><WERKS>1000</WERKS><PLIFZ>14</PLIFZ></E1MARCM>");
    format!("<M><IDOC><E1MARAM><MSGFN>005</MSGFN><MATNR>7</MATNR><MATKL>PUMP</MATKL>{plant}</E1MARAM></IDOC></M>")
}

pub fn orders_with_lines(job: &Table) {
    let tables = [
        "CREATE TABLE customers AS SELECT 77 AS id, 'C1' AS code",
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, number TEXT UNIQUE, customer_id INT)",
        "CREATE TABLE order_lines (order_id INT, line INT, sku TEXT, quantity INT, PRIMARY KEY (order_id, line))",
    ];
    let site = site(job, ("orders.json", &orders()), &tables);
    site.night(1, "").exits(0).counts("created 1");
    assert_eq!(site.sql("SELECT * FROM orders JOIN order_lines ON id = order_id"), ["1|A|77|1|10|P1|3"]);
}

pub fn nested_lines(job: &Table) {
    let site = site(job, ("orders.json", &orders()), &["CREATE TABLE orders (number TEXT PRIMARY KEY, items TEXT)"]);
    site.night(1, "").exits(0).counts("created 1");
    assert_eq!(site.sql("SELECT items FROM orders"), [r#"[{"article":"P1","qty":3}]"#]);
}

pub fn shared_columns(job: &Table) {
    let tables = [
        "CREATE TABLE products (sku TEXT PRIMARY KEY, name TEXT, owner TEXT, price TEXT, updated_at TEXT, sync_run INT)",
        "INSERT INTO products (sku, name) VALUES ('A', 'edited')",
    ];
    let site =
        site(job, ("feed.csv", "sku,name,owner,price\nA,Pump,kim,1.50\nB,Hose,kim,2.50\nC,Seal,kim,\n"), &tables);
    site.night(1, "").exits(0);
    let rows = site.sql("SELECT sku, name, owner, sync_run FROM products WHERE updated_at IS NOT NULL ORDER BY sku");
    assert_eq!(rows, ["A|edited|NULL|1", "B|Hose|kim|1"]);
}

const MATERIAL_TABLES: [&str; 3] = [
    "CREATE TABLE categories AS SELECT 501 AS id, 'PUMP' AS code",
    "CREATE TABLE products (sku TEXT PRIMARY KEY, category_id INT)",
    "CREATE TABLE product_plants (sku TEXT, plant TEXT, lead_days INT, PRIMARY KEY (sku, plant))",
];

pub fn materials(job: &Table) {
    let site = site(job, ("feed.xml", &material("005")), &MATERIAL_TABLES);
    site.night(1, "").exits(0).counts("created 1");
    assert_eq!(site.sql("SELECT * FROM products JOIN product_plants USING (sku)"), ["7|501|1000|14"]);
}

pub fn changes_of_materials(job: &Table) {
    let site = site(job, ("feed.xml", &material("005")), &MATERIAL_TABLES);
    site.night(1, "").exits(0).counts("created 1");
    assert_eq!(site.sql("SELECT plant FROM product_plants"), ["1000"]);
    site.write("feed.xml", material("003"));
    site.night(2, "").exits(0).counts("updated 1");
    assert!(site.sql("SELECT plant FROM product_plants").is_empty());
}

pub fn files(job: &Table) {
    let site = site(job, ("feed.csv", "sku,name,price\nA,Pump,1.50\n"), &[]);
    site.night(1, "").exits(0).counts("created 1");
    assert!(site.path("out/products.xlsx").is_file());
    assert!(site.read("out/changes/2027-01-01.csv").contains("A,Pump,1.50"));
}
