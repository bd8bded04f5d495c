//! The JSON and JSON Lines readers and their paths. Validity and values must agree with serde_json.
#![no_main]

use std::collections::HashMap;

use bydawn_core::format::Raw;
use bydawn_core::settings::Size;
use bydawn_formats::{FormatSettings, FormatType};
use bydawn_fuzz::readers::{Job, settings, split};
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((paths, body)) = split(data) else { return };
    let records = Some(paths[0].to_owned()).filter(|path| !path.is_empty());
    let lines = FormatSettings { max_record_size: Some(Size(1024)), ..settings(FormatType::Jsonl) };
    let chosen = [FormatSettings { records, ..settings(FormatType::Json) }, lines];
    chosen.into_iter().filter_map(|settings| Job::load(settings, &paths[1..])).for_each(|job| job.check(body));
    if let Ok(text) = str::from_utf8(body) {
        compare(text.strip_prefix('\u{feff}').unwrap_or(text));
    }
});

fn compare(text: &str) {
    let read = Job::load(settings(FormatType::Json), &["a"]).unwrap().read(text.as_bytes());
    let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(text) else {
        // The reader lets control characters stand in strings, and checks only the escapes of strings that it reads.
        let is_excused = text.contains(|letter| matches!(letter, '\\' | '\u{feff}' | ..' '));
        // It also makes `NaN` and `Infinity` the fault of one value.
        let is_excused = is_excused || text.contains("NaN") || text.contains("Infinity");
        return assert!(read.is_err() || is_excused, "invalid JSON was read");
    };
    let records = match read {
        Err(error) if error.to_string().contains("max_depth") => return,
        read => read.unwrap(),
    };
    assert_eq!(records.len(), items.len());
    for (record, item) in records.iter().zip(items) {
        let Ok(members) = serde_json::from_str::<HashMap<String, &RawValue>>(item.get()) else { continue };
        match (record.get(0), members.get("a").map(|value| value.get())) {
            (Raw::Missing, None) | (Raw::Null, Some("null")) => {}
            (Raw::Boolean(truth), Some(written)) => assert_eq!(truth.to_string(), written),
            (Raw::Number(number), Some(written)) => assert_eq!(number, written),
            (Raw::Text(text), Some(written)) => assert_eq!(text, serde_json::from_str::<String>(written).unwrap()),
            (Raw::Unreadable(why), Some(written)) => {
                let is_broken = written.starts_with('"') && serde_json::from_str::<String>(written).is_err();
                assert!(written.starts_with(['{', '[']) || is_broken || why.contains("written twice"), "{why}");
            }
            other => panic!("the readings differ: {other:?}"),
        }
    }
}
