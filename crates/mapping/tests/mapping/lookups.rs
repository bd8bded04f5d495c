use crate::job::{Job, assert_mistake};

fn load(table: impl AsRef<[u8]>, lookup: &str, field: &str) -> Result<Job, Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("owners.csv"), table).unwrap();
    let lookup = format!("file = 'owners.csv', key = 'region', value = 'owner' {lookup}");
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
        (b"region,owner\r\n\r\nEU,\"a\r\nUS,b\r\n", "", "file", "line 3 of owners.csv: a cell runs past"),
        (b"region,owner\nEU,\"a\n", "", "file", "a cell runs past"),
        (b"region,owner\nEU,a,b\n", "", "file", "line 2 of owners.csv: it has 3 cells"),
        (b"region,boss\nEU,a\n", "", "key", "no header with the columns `region` and `owner`"),
        (b"region,owner\nEU,\xc9\n", "", "encoding", "line 2 is not UTF-8 text; set `encoding`"),
        (CLEAN.as_bytes(), ", max_size = '10B'", "max_size", "is over 10B"),
    ] {
        assert_mistake(&load(table, lookup, "").err().unwrap(), &format!("fields.x.lookup.{key}"), words);
    }
}
