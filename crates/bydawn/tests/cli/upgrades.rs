//! State that a released bydawn stored opens whole. `formats/N` holds two nights in format N, and never changes.

use std::fs;
use std::path::Path;

use crate::site::Site;

fn restored(fixture: &Path) -> Site {
    let (site, text) = (Site::empty(), |name: &str| fs::read_to_string(fixture.join(name)).unwrap());
    site.write("job.toml", text("job.toml"));
    site.write("feed.csv", text("feed.csv"));
    fs::create_dir_all(site.path(".bydawn/job/parts")).unwrap();
    for part in fs::read_dir(fixture.join("parts")).unwrap().map(Result::unwrap) {
        fs::copy(part.path(), site.path(".bydawn/job/parts").join(part.file_name())).unwrap();
    }
    let folder = site.path("").canonicalize().unwrap();
    for (dump, file) in [("ledger.sql", ".bydawn/job/ledger.db"), ("shop.sql", "shop.db")] {
        let sql = text(dump).replace("FOLDER", folder.to_str().unwrap());
        rusqlite::Connection::open(site.path(file)).unwrap().execute_batch(&sql).unwrap();
    }
    site
}

#[test]
fn every_released_format_keeps_its_history_errors_hashes_parts_and_undo_data() {
    let formats = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/formats");
    let fixtures: Vec<_> = fs::read_dir(formats).unwrap().map(|entry| entry.unwrap().path()).collect();
    for fixture in &fixtures {
        let site = restored(fixture);
        assert_eq!(site.runs().len(), 2);
        assert_eq!(site.errors("", &["key", "nights"]), ["D|2"]);
        site.bydawn("explain job.toml A").exits(0).says(r#"price: "10.50" → "11.00""#).says("A,Pump,11.00");
        site.bydawn("verify job.toml").exits(0);
        site.night(3, "--replay 2").exits(0).counts("unchanged 3, invalid 1");
        assert_eq!(site.errors("", &["key", "nights"]), ["D|3"]);

        let site = restored(fixture);
        site.bydawn("undo job.toml --yes").exits(0);
        assert_eq!(site.sql("SELECT sku, price, active FROM products ORDER BY 1"), ["A|10.50|1", "B|2|1", "C|3|1"]);
    }

    let site = restored(&fixtures[0]);
    site.night(3, "").exits(0);
    let ledger = rusqlite::Connection::open(site.path(".bydawn/job/ledger.db")).unwrap();
    let current: i64 = ledger.query_row("SELECT version FROM format", [], |row| row.get(0)).unwrap();
    assert_eq!(current, fixtures.len() as i64, "each format needs a fixture");
}
