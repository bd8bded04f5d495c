//! The CSV reader. Any cells that the csv crate writes must be read back as they were.
#![no_main]

use bydawn_core::format::Raw;
use bydawn_core::settings::Size;
use bydawn_formats::{FormatSettings, FormatType};
use bydawn_fuzz::readers::{Job, settings, split};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((paths, body)) = split(data) else { return };
    let chosen = FormatSettings {
        multiline: [None, Some(true), Some(false)][data.len() % 3],
        max_record_size: Some(Size(1024)),
        ..settings(FormatType::Csv)
    };
    if let Some(job) = Job::load(chosen, &paths) {
        job.check(body);
    }
    if let Ok(text) = str::from_utf8(body) {
        round_trip(&text.split('|').collect::<Vec<_>>(), b",;\t"[body.len() % 3]);
    }
});

fn round_trip(cells: &[&str], delimiter: u8) {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(["a", "id", "b"]).unwrap();
    // The middle cell keeps a row from being blank, or like the header.
    cells.chunks_exact(2).for_each(|pair| writer.write_record([pair[0], "1", pair[1]]).unwrap());
    let job = Job::load(FormatSettings { multiline: Some(true), ..settings(FormatType::Csv) }, &["a", "b"]).unwrap();
    let records = job.read(&writer.into_inner().unwrap()).unwrap();
    assert!(records.iter().all(|record| record.fault.is_none()), "{records:?}");
    let read: Vec<_> = records.iter().flat_map(|record| [record.get(0), record.get(1)]).collect();
    assert_eq!(read, cells[..cells.len() / 2 * 2].iter().map(|cell| Raw::Text(cell)).collect::<Vec<_>>());
}
