use crate::job::{Job, assert_mistake};

fn load(table: impl AsRef<[u8]>, lookup: &str, field: &str) -> Result<Job, Vec<String>> {
    load_file("owners.csv", table, lookup, field)
}

fn load_file(name: &str, table: impl AsRef<[u8]>, lookup: &str, field: &str) -> Result<Job, Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), table).unwrap();
    let lookup = format!("file = '{name}', key = 'region', value = 'owner' {lookup}");
    Job::load_in(folder.path(), &format!("x = {{ lookup = {{ {lookup} }} {field} }}"))
}

const CLEAN: &str = "region,owner\nEU,Équipe 1\nUS,Team 2\n";

#[test]
fn a_miss_is_invalid_unless_the_field_says_otherwise() {
    load(CLEAN, "", "").unwrap().reads(&[("EU", "Équipe 1"), ("eu", "!unlisted"), ("", "<null>")]);
    for (choice, expected) in [("null", "<null>"), ("keep", "<keep>"), ("pass", "JP"), ("default", "Queue")] {
        let job = load(CLEAN, "", &format!(", on_unlisted = '{choice}', default = 'Queue'")).unwrap();
        job.reads(&[("JP", expected), ("US", "Team 2")]);
    }
}

#[test]
fn tables_as_people_save_them_equal_the_clean_one() {
    let clean = load(CLEAN, "", "").unwrap().0.fingerprint();
    let utf16: Vec<_> =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (table, lookup) in [
        ("\u{feff}sep=;\r\nOwners\r\n OWNER ;Region;\r\nTeam 2;US;\r\n;;\r\n\"Équipe 1\"; EU;\r\n".as_bytes(), ""),
        ("region|owner\nEU|Équipe 1\nUS|Team 2\nUS|Team 2".as_bytes(), ""),
        (&utf16, ""),
        (b"region,owner\nEU,\xc9quipe 1\nUS,Team 2\n", ", encoding = 'windows-1252'"),
    ] {
        assert_eq!(load(table, lookup, "").unwrap().0.fingerprint(), clean);
    }
    assert_ne!(load(CLEAN.replace('2', "3"), "", "").unwrap().0.fingerprint(), clean);
}

#[test]
fn values_are_read_as_the_field_spells_them() {
    load("region;owner\nEU;1,50\n", "", ", type = 'decimal', decimal_mark = ','").unwrap().reads(&[("EU", "1.50")]);
}

#[test]
fn a_doubtful_table_is_a_mistake() {
    for (table, lookup, key, words) in [
        (&b"region,owner\nEU,a\nEU,b\n"[..], "", "file", r#"lists "EU" twice, as "a" and as "b""#),
        (b"region,owner\r\n\r\nEU,\"a\r\nUS,b\r\n", "", "file", "line 3"),
        (b"region,owner\nEU,\"a\n", "", "file", "quote"),
        (b"region,owner\nEU,a,b\n", "", "file", "line 2 of owners.csv"),
        (b"region,boss\nEU,a\n", "", "file", "`owner` is missing"),
        (b"region,owner\nEU,\xc9\n", "", "file", "in `lookup`"),
        (CLEAN.as_bytes(), ", encoding = 'klingon'", "encoding", "encoding"),
        (CLEAN.as_bytes(), ", max_size = '10B'", "max_size", "is over 10B"),
    ] {
        assert_mistake(&load(table, lookup, "").err().unwrap(), &format!("fields.x.lookup.{key}"), words);
    }
}

#[test]
fn a_table_may_have_any_format_of_a_feed() {
    let clean = load(CLEAN, "", "").unwrap().0.fingerprint();
    let json = r#"[{"region": "EU", "owner": "Équipe 1", "more": [1]}, {"owner": "Team 2", "region": "US"}]"#;
    let xml = "<a><r><region>EU</region><owner>Équipe 1</owner></r><r><region>US</region><owner>Team 2</owner></r></a>";
    for (name, table, lookup) in [("a.json", json, ""), ("a.xml", xml, ", records = 'r'"), ("a.dat", CLEAN, "")] {
        assert_eq!(load_file(name, table, lookup, "").unwrap().0.fingerprint(), clean, "{name}");
    }
    load("region,owner\nEU,\"Team 1\nMain Street\"\n", "", "").unwrap().reads(&[("EU", "Team 1\nMain Street")]);
    let misspelt = load_file("a.json", json.replace("owner", "Owner"), "", "").err().unwrap();
    assert_mistake(&misspelt, "fields.x.lookup.value", "no record of a.json has `owner`");
}

#[test]
fn a_table_too_large_for_memory_works_as_a_small_one_does() {
    let padding = "x".repeat(1000);
    let rows: Vec<_> = (0..5000).map(|n| format!("r{n},{n}{padding}\n")).collect();
    let table = |rows: &[String], more: &str| load(format!("region,owner\n{}{more}", rows.concat()), "", "");
    let job = table(&rows, "").unwrap();
    job.reads(&[("r0", &format!("0{padding}")), ("r4999", &format!("4999{padding}")), ("R1", "!unlisted")]);
    let reversed: Vec<_> = rows.iter().rev().cloned().collect();
    assert_eq!(table(&reversed, &rows[7]).unwrap().0.fingerprint(), job.0.fingerprint());
    assert_ne!(table(&rows, "s,1\n").unwrap().0.fingerprint(), job.0.fingerprint());
    assert_mistake(&table(&rows, "r7,other\n").err().unwrap(), "fields.x.lookup.file", r#"lists "r7" twice"#);
}
