//! `init`, `check` and `preview`.

use std::io::{Cursor, Write};

use crate::site::Site;

fn drafted(name: &str, sample: impl AsRef<[u8]>) -> Site {
    let site = Site::empty();
    site.write(name, sample);
    site.write("job.toml", site.bydawn(&format!("init {name}")).exits(0).stdout);
    site
}

fn example(name: &str) -> Site {
    let site = Site::empty();
    site.bydawn(&format!("init --example {name} .")).exits(0);
    site
}

#[test]
fn the_examples_run_with_no_set_up() {
    example("sap").night(1, "").counts("created 12, invalid 4");
    example("pim").night(1, "").counts("created 7, pending 1, held 2, skipped 2, invalid 2");
    example("crm").night(1, "").counts("created 6, skipped 1, invalid 3");
}

#[test]
fn an_example_overwrites_nothing() {
    let site = Site::new("mine");
    site.bydawn("init --example sap .").exits(2).says("exists already");
    assert_eq!(site.read("job.toml"), "mine");
}

#[test]
fn a_draft_keeps_codes_and_leaves_what_is_ambiguous_to_the_user() {
    let sample = "Article No;Größe ${X};Price;Day;n;n\n0041;a;1.234,50;03/04/2027;1;2\n0042;a;6,90;05/06/2027;1;2\n";
    let site = drafted("in/shop.csv", sample);
    site.night(1, "").exits(0).counts("created 2");
    assert_eq!(site.sql("SELECT * FROM shop"), ["0041|a|1234.50|03/04/2027|1|2", "0042|a|6.90|05/06/2027|1|2"]);
    let job = site.read("job.toml");
    assert!(job.contains("# CHECK: the day or the month") && job.contains("\"n[2]\""), "{job}");
}

#[test]
fn a_composite_key_is_preferred_to_text_that_is_unique_by_chance() {
    let rows = (0..40).map(|n| format!("text {n},{},{},2026-01-0{}\n", n / 4, ["en", "fr"][n % 2], n / 2 % 2 + 1));
    let site = drafted("shop.csv", format!("copy,id,locale,from\n{}", rows.collect::<String>()));
    assert!(site.read("job.toml").contains(r#"key = ["id", "locale", "from"]"#));
    site.night(1, "").exits(0).counts("created 40");
}

#[test]
fn nested_samples_give_jobs_that_run() {
    let json = r#"{"d":[{"id":1,"a":{"b":1.5},"l":[1,2]},{"id":2,"a":null}]}"#;
    drafted("a.json", json).night(1, "").exits(0).counts("created 2");
    let xml = "<r><p id='1'><n>a</n><n>b</n></p><p id='2'><m>c</m></p></r>";
    drafted("a.xml", xml).night(1, "").exits(0).counts("created 2");
}

#[test]
fn what_repeats_in_a_record_is_drafted_as_children_or_a_list() {
    let xml = "<r><p><id>1</id><tag>a</tag><tag>b</tag><note lang='en'>x</note><note lang='de'>x</note>\
               <plant><id>N</id><bin><code>A</code></bin><bin><code>B</code></bin></plant>\
               <plant><id>S</id><bin><code>A</code></bin></plant></p><p><id>2</id></p></r>";
    let json = r#"[{"id": 1, "tag": ["a", "b"], "note": [{"value": "x", "lang": "en"}, {"value": "x", "lang": "de"}],
        "plant": [{"id": "N", "bin": [{"code": "A"}, {"code": "B"}]}, {"id": "S", "bin": {"code": "A"}}]}, {"id": 2}]"#;
    for site in [drafted("shop.xml", xml), drafted("shop.json", json)] {
        let job = site.read("job.toml");
        assert!(job.contains(r#"key = ["plant_id", "code"]"#) && !job.contains("# CHECK"), "{job}");
        site.night(1, "").exits(0).counts("created 2");
        assert_eq!(site.sql("SELECT tag FROM shop WHERE id = '1'"), [r#"["a","b"]"#]);
        assert_eq!(site.sql("SELECT id, lang, value FROM shop_note ORDER BY 2"), ["1|de|x", "1|en|x"]);
        assert_eq!(site.sql("SELECT * FROM shop_bin ORDER BY 2, 3"), ["1|N|A", "1|N|B", "1|S|A"]);
    }
    let site = drafted("shop.json", r#"[{"id": 1, "l": [{"position": 7, "n": 1}, {"position": 7, "n": 2}]}]"#);
    assert!(site.read("job.toml").contains("# CHECK: no field tells these children apart"));
    site.night(1, "").exits(0);
    assert_eq!(site.sql("SELECT position, l_position, n FROM shop_l ORDER BY 1"), ["1|7|1", "2|7|2"]);
}

#[test]
fn a_draft_says_which_records_it_may_have_lost() {
    let job = |sample| drafted("a.csv", sample).read("job.toml");
    assert!(job("0041,Valve\n0042,Hose\n").contains("# CHECK: the first row looks like a record"));
    assert!(job("id,name\n1,a\n2,b,ragged\n3,c\n").contains("# CHECK: 1 record could not be read"));
    assert!(job("name\nSmith, John\nDoe, Jane\nRoe, Ann\n").contains("`Smith` is taken for the header"));
    assert!(!job("id,a,b\n1,x,y\nid,b,a\n2,y,x\n").contains("# CHECK"));
    assert!(!job("id,name\n1,a\n3,c\n").contains("# CHECK"));
}

/// The draft has these words, and its job delivers just these rows.
#[track_caller]
fn drafts(name: &str, sample: &str, words: &str, rows: &[&str]) {
    let site = drafted(name, sample);
    let job = site.read("job.toml");
    assert!(job.contains(words), "{job}");
    site.night(1, "").exits(0).counts(&format!("created {}", rows.len()));
    assert_eq!(site.sql("SELECT * FROM shop ORDER BY 1"), rows, "{job}");
}

#[test]
fn a_draft_proposes_what_it_takes_to_read_a_table() {
    let rows = ["A1|x|4", "A2|y|5"];
    drafts("shop.csv", "A1,x,4\nA2,y,5\n", "header = false", &rows);
    drafts("shop.csv", "id;Part;\n;name;count\nA1;x;4\nA2;y;5\n", "header = 2", &rows);
    drafts("shop.csv", "id;v;n\nA1;x;4;\nA2;y;5;\n", r#"key = ["id"]"#, &rows);
    drafts("shop.csv", "id,v,n\nA1,x,4\nA2,y,5\nTotal,,9\n\nConfidential\n", "skip_footer = 2", &rows);
    drafts("shop.xls", "Date:\t1.1.2027\n\n-------\nid\tv\t\n-------\nA1\tx\t4\nA2\ty\t5\n", "column_3", &rows);
    drafts("shop.csv", "id,v\nA1,\"3\\\" a\"\n", "escape = ", &["A1|3\" a"]);
    drafts("shop.csv", "id,v\nA1,\"Titan\" a\n", "quote = ", &["A1|\"Titan\" a"]);
    drafts("shop.csv", "id,v\n1,\"a\n2,b\"\n3,c\n", "multiline = true", &["1|a\n2,b", "3|c"]);
    let site = drafted("a.txt", "Table:\t\tMARA\n\n\tMATNR\tMEINS\tLVORM\n\n\tM1\tST\n\tM2\tST\tX\n\tM3\tKG\n");
    site.night(1, "").exits(0).counts("created 3");
}

#[test]
fn a_drafted_key_is_text_that_every_record_has() {
    let numbers: String = (0..97).map(|n| format!("{n},Part\n")).collect();
    drafted("a.csv", format!("sku,name\n{numbers}kit,Part\n")).night(1, "").exits(0).counts("created 98");
    let job = drafted("a.csv", format!("sku,name\n{numbers},Part\n")).read("job.toml");
    assert!(job.contains("# CHECK: this key is empty in 1 record"), "{job}");
    let items: String = (0..19).map(|n| format!("item-{n},Item {n},Default\n")).collect();
    let site = drafted("a.csv", format!("Slug,Title,Option\n{items}pot,Pot,Small\npot,,Large\n"));
    site.night(1, "").exits(0).counts("created 21");
}

#[test]
fn a_draft_finds_the_records_of_a_document() {
    let groups = "<CATALOG_STRUCTURE><GROUP_ID>1</GROUP_ID></CATALOG_STRUCTURE>".repeat(9);
    let article = "<ARTICLE><SUPPLIER_AID>A1</SUPPLIER_AID></ARTICLE>";
    drafts(
        "shop.xml",
        &format!("<BMECAT><T_NEW_CATALOG>{groups}{article}</T_NEW_CATALOG></BMECAT>"),
        "/ARTICLE",
        &["A1"],
    );
    let plants = "<E1MARCM><WERKS>A</WERKS></E1MARCM>".repeat(2);
    let idoc = format!(
        "<M><IDOC><EDI_DC40><DOCNUM>7</DOCNUM></EDI_DC40><E1MARAM><MATNR>M1</MATNR>{plants}</E1MARAM></IDOC></M>"
    );
    drafts("shop.xml", &idoc, "IDOC/E1MARAM", &["M1"]);
    let lists = "<r><a id='1'/><a id='2'/><a id='3'/><b id='4'/><b id='5'/></r>";
    drafts("shop.xml", lists, "# CHECK: `r/b` repeats too", &["1", "2", "3"]);
    let mixed = "<r xmlns:m='m'><p><id>1</id><m:id>x</m:id><d>A <b>c</b></d></p><p><id>2</id><m:id>y</m:id><d><b>e</b></d></p></r>";
    drafts("shop.xml", mixed, "markup = ", &["1|x|A <b>c</b>", "2|y|<b>e</b>"]);
    drafts("shop.json", r#"{"p": {"A1": {"v": "x"}, "A2": {"v": "y"}}}"#, "p.*", &["A1|x", "A2|y"]);
}

#[test]
fn a_draft_runs_wherever_its_folder_is_moved() {
    let (sample, moved) = ("id,name\n1,a\n", Site::empty());
    moved.write("nightly/job.toml", drafted("in/shop.csv", sample).read("job.toml"));
    moved.write("nightly/in/shop.csv", sample);
    moved.bydawn("run nightly/job.toml --json").exits(0).counts("created 1");
}

#[test]
fn packed_samples_give_jobs_that_run() {
    let sample = b"id,name\n1,a\n2,b\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(sample).unwrap();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("export/shop.csv", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(sample).unwrap();
    for (name, packed) in [("shop.csv.gz", gzip.finish().unwrap()), ("a.zip", zip.finish().unwrap().into_inner())] {
        let site = drafted(name, &packed);
        site.night(1, "").exits(0);
        assert_eq!(site.sql("SELECT * FROM shop"), ["1|a", "2|b"]);
        site.write(name, &packed[..packed.len() - 9]);
        site.bydawn(&format!("init {name}")).exits(2).says(name);
    }
}

#[test]
fn a_night_that_is_no_date_is_refused_with_its_form() {
    let site = example("sap");
    for night in ["10.01.2027", "2027-02-30", "27-01-10", "2027-01-10T23:00-08:00"] {
        for command in ["run", "plan", "preview"] {
            site.bydawn(&format!("{command} job.toml --as-of {night}")).exits(2).says("such as 2027-01-10");
        }
    }
}

#[test]
fn a_sample_without_records_is_refused() {
    let site = Site::empty();
    site.write("a.csv", "id,name\n");
    site.bydawn("init a.csv").exits(2).says("no records");
}

#[test]
fn check_names_each_example_that_does_not_hold() {
    let site = example("crm");
    site.replace("job.toml", "dd/MM/yyyy", "MM/dd/yyyy");
    site.replace("job.toml", "'Draft'", "'Lost'");
    site.bydawn("check job.toml --offline")
        .exits(2)
        .says(r#"job.examples.toml:6:32: example.expect.CloseDate: expected "2027-04-03", found "2027-03-04""#)
        .says("the filter keeps this record (drafts are left out)");
}

#[test]
fn check_tries_both_connections_and_changes_nothing() {
    let site = example("pim");
    site.bydawn("check job.toml").exits(0);
    assert!(!site.path("shop.db").exists() && !site.path(".bydawn").exists());
    site.sql("CREATE TABLE items (pim_id TEXT PRIMARY KEY)");
    site.replace("job.toml", "path = \"products.csv\"", "path = \"gone.csv\"");
    site.bydawn("check job.toml").exits(1).says("FAILED source").says("FAILED target").says("weight_kg");
    site.bydawn("check job.toml --offline").exits(0);
}

#[test]
fn preview_sets_source_values_beside_mapped_ones() {
    let site = example("sap");
    site.bydawn("preview job.toml").exits(0).says("\"000000000000100001\"").says("→ \"100001\"");
    site.bydawn("preview job.toml --invalid").exits(0).says("page-2.xml, ").says("INVALID");
    assert!(!site.path("shop.db").exists());
}
