//! Job files as people write and save them.

use bydawn_job::{Environment, JobFile, schema};
use serde_json::Value;

const JOB: &str = r#"timezone = "Europe/Berlin"
[item]
key = ["id"]
[source]
type = "file"
path = "feed.csv"
[target]
type = "sql"
url = "sqlite:shop.db"
[[target.write]]
to = "rows"
[fields]
id = {}
price = { type = "decimal", required = true }
"#;

/// The job's fingerprint, or the report of its mistakes.
fn load(bytes: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let (path, variables) = (folder.path().join("job.toml"), folder.path().join("env"));
    std::fs::write(&path, bytes).unwrap();
    std::fs::write(&variables, "\u{feff}JOB_TEST_ZONE=Europe/Berlin\r\n").unwrap();
    std::fs::write(folder.path().join("zone"), "Europe/Berlin\r\n").unwrap();
    let loaded =
        JobFile::load(&path, &Environment::with_file(&variables).unwrap(), |file| file.job().zip(file.source()));
    loaded.map(|(_, (job, _))| job.fingerprint).map_err(|error| error.to_string())
}

#[track_caller]
fn assert_reports(job: impl AsRef<[u8]>, expected: &[&str]) {
    let report = load(job).unwrap_err();
    assert!(expected.iter().all(|words| report.contains(words)), "{report}");
}

#[test]
fn one_pass_reports_every_mistake_with_its_place_and_a_suggestion() {
    let slips = [("Berlin", "Berln"), ("[\"id\"]", "[\"idd\"]"), ("path", "pth"), ("required", "requierd")];
    let job = slips.iter().fold(JOB.to_owned(), |job, (right, wrong)| job.replace(right, wrong));
    let places =
        ["4 mistakes", ":1:1: timezone", ":3:8: item.key", ":6:1: source.pth", ":14:29: fields.price.requierd"];
    assert_reports(&job, &places);
    assert_reports(&job, &["`Europe/Berlin`", "`id`", "`path`", "`required`"]);
}

#[test]
fn a_file_saved_on_windows_is_the_same_job() {
    let (clean, windows) = (load(JOB).unwrap(), format!("\u{feff}{}", JOB.replace('\n', "\r\n")));
    assert_eq!(load(&windows).unwrap(), clean);
    assert_eq!(load(windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap(), clean);
}

#[test]
fn common_slips_name_their_cure() {
    assert_reports(JOB.replace("feed.csv", r"C:\data\items.csv"), &[":6:", "single quotes"]);
    assert_reports(JOB.replace("[[target.write]]", "[target.write]"), &["write [[target.write]]"]);
    assert_reports([JOB.as_bytes(), b"# Gr\xf6\xdfe"].concat(), &["line 15 is not UTF-8 text; save the file as UTF-8"]);
    assert_reports(JOB.replace("shop.db", "${JOB_TEST_UNSET}"), &[":9:1:", "JOB_TEST_UNSET is not set"]);
}

#[test]
fn values_come_from_an_env_file_or_a_file_of_their_own() {
    for reference in ["${JOB_TEST_ZONE}", "${file:zone}"] {
        assert_eq!(load(JOB.replace("Europe/Berlin", reference)).unwrap(), load(JOB).unwrap());
    }
}

#[test]
fn a_mistake_never_quotes_a_secret() {
    for line in [
        "url = \"postgres://sync:hunter2@db/shop",
        "url = \"postgress://sync:hunter2@db/shop\"",
        "url = \"sqlite:a\"\npasword = \"hunter2\"",
        "url = \"sqlite:a\"\npassword = [\"hunter2\"]",
        "url = \"sqlite:a\"\npassword = hunter2",
    ] {
        let report = load(JOB.replace("url = \"sqlite:shop.db\"", line)).unwrap_err();
        assert!(!report.contains("hunter2"), "{report}");
    }
}

#[test]
fn the_schema_has_no_nulls_and_refuses_unknown_keys() {
    fn walk(schema: &Value) {
        let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
        assert!(!schema.is_null() && types.iter().all(|it| it != "null"), "{schema}");
        let is_table = schema["properties"].is_object() && schema["oneOf"].is_null() && schema["anyOf"].is_null();
        assert!(!is_table || schema["additionalProperties"] == false, "{schema}");
        schema
            .as_object()
            .into_iter()
            .flat_map(|it| it.values())
            .chain(schema.as_array().into_iter().flatten())
            .for_each(walk);
    }
    walk(&schema());
}
