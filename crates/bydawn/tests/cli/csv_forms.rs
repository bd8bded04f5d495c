//! Files as people really save them give the clean file's table, or a message that names the cause.

use crate::crashes::crashes_at;
use crate::site::{Site, night};

const JOB: &str = r#"
[item]
key = ["sku"]

[source]
type = "file"
path = "feed.csv"

[target]
type = "sql"
url = "sqlite:shop.db"

[[target.write]]
to = "products"
create = true

[fields]
sku = {}
name = {}
price = { type = "decimal" }
since = { type = "date" }
fragile = { type = "boolean" }
"#;

const CLEAN: &str =
    "sku,name,price,since,fragile\n007,Café,1.25,2026-03-01,true\n008,\"12\"\" pipe\",30,2026-12-24,false\n";
const TABLE: [&str; 2] = ["007|Café|1.25|2026-03-01|1", "008|12\" pipe|30|2026-12-24|0"];

fn site(feed: impl AsRef<[u8]>) -> Site {
    let site = Site::new(JOB);
    site.write("feed.csv", feed);
    site
}

fn table(site: &Site) -> Vec<String> {
    site.sql("SELECT sku, name, price, since, fragile FROM products ORDER BY sku")
}

#[test]
fn ordinary_forms_give_the_clean_table() {
    let utf_16 = format!("\u{feff}{}", CLEAN.replace(',', "\t").replace('\n', "\r\n"));
    let forms = [
        CLEAN.to_owned(),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', ", "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n,,,,\n"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace("sku,name", " SKU , Name "),
        CLEAN.replace("true", "TRUE").replace("false", "No"),
        CLEAN.replace("\"12\"\" pipe\"", "12\" pipe"),
        format!("\u{feff}{CLEAN}"),
        format!("Product export, week 1\n\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        "fragile,extra,since,price,name,sku\nYes,x,2026-03-01,1.25,Café,007\n0,y,2026-12-24,30,12\" pipe,008\n".into(),
    ];
    let utf_16 = utf_16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for form in forms.map(String::into_bytes).into_iter().chain([utf_16]) {
        println!("{:?}", String::from_utf8_lossy(&form));
        let site = site(form);
        site.night(1, "").exits(0).counts("created 2");
        assert_eq!(table(&site), TABLE);
    }
}

#[test]
fn a_job_file_saved_on_windows_loads() {
    let site = site(CLEAN);
    site.write("job.toml", format!("\u{feff}{}", JOB.replace('\n', "\r\n")));
    site.night(1, "").exits(0).counts("created 2");
}

#[test]
fn an_ambiguous_value_names_the_setting_that_mends_it() {
    let site = site(CLEAN.replace(',', ";").replace("1.25", "1,25").replace("2026-03-01", "01/03/2026"));
    site.night(1, "").exits(0).counts("created 1, invalid 1");
    site.bydawn("errors job.toml").says("decimal_mark").says("formats");
    site.replace("job.toml", "\"decimal\"", "'decimal', decimal_mark = ','");
    site.replace("job.toml", "\"date\"", "'date', formats = ['iso', 'dd/MM/yyyy']");
    site.night(1, "").exits(0).counts("created 1, unchanged 1");
    assert_eq!(table(&site), TABLE);
}

#[test]
fn another_encoding_names_the_setting_that_mends_it() {
    let site = site(CLEAN.chars().map(|character| character as u8).collect::<Vec<_>>());
    site.night(1, "").exits(1).says("line 2").says("encoding");
    site.replace("job.toml", "[fields]", "[format]\nencoding = 'windows-1252'\n[fields]");
    site.night(1, "").exits(0).counts("created 2");
    assert_eq!(table(&site), TABLE);
}

#[test]
fn a_missing_column_fails_before_any_write() {
    let site = site(CLEAN);
    site.night(1, "").exits(0);
    site.write("feed.csv", CLEAN.replace("name", "title").replace("1.25", "2"));
    site.night(2, "").exits(1).says("`name`");
    assert_eq!(table(&site), TABLE);
}

#[test]
fn a_broken_row_costs_that_row_and_is_placed_by_its_line() {
    let rows = "1,\"Two\nlines\",1,,\n2,Short\n3,First,1,,\n3,Other,1,,\n3,First,1,,\n4,\"Unclosed,1,,\n5,Last,1,,\n";
    let site = site(format!("{CLEAN}{rows}"));
    site.night(1, "").exits(0).counts("created 5, skipped 1, invalid 3");
    assert_eq!(site.errors("", &["position"]), ["line 10", "line 6", "line 8"]);
    site.bydawn("errors job.toml").says("line 7");
}

#[test]
fn a_killed_run_goes_on_inside_the_file_unless_the_file_has_changed() {
    let rows: String = (0..20_100).map(|number| format!("{number},a,,,\n")).collect();
    for (name, run) in [("a", "1"), ("b", "2")] {
        let site = site(format!("sku,name,price,since,fragile\n{rows}"));
        assert!(crashes_at(&site, &night(1, ""), "doubt noted:2"));
        let landed = site.sql("SELECT sku FROM products").len();
        let counts = match run {
            "1" => "created 20100".to_owned(),
            _ => format!("created {}, updated 1, unchanged {}", 20_100 - landed, landed - 1),
        };
        site.replace("feed.csv", "\n7,a,", &format!("\n7,{name},"));
        site.sql("UPDATE products SET name = 'not sent again' WHERE sku = '8'");
        let summary = site.night(1, "").exits(0).counts(&counts).json();
        assert_eq!(summary["run"], run);
        assert_eq!(
            site.sql("SELECT name FROM products WHERE sku IN ('7', '8') ORDER BY sku"),
            [name, "not sent again"]
        );
        assert_eq!(site.sql("SELECT count(*) FROM products"), ["20100"]);
    }
}
