//! The CSV reader, under each of its settings. Any cells that the csv crate writes must be read back as they were.
#![no_main]

use bydawn_core::format::Raw;
use bydawn_core::settings::Size;
use bydawn_formats::{FormatSettings, FormatType, HeaderRows, Quote, ShortRows};
use bydawn_fuzz::readers::{Job, settings, split};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((paths, body)) = split(data) else { return };
    let usual = FormatSettings {
        multiline: [None, Some(true), Some(false)][data.len() % 3],
        max_record_size: Some(Size(1024)),
        ..settings(FormatType::Csv)
    };
    let bits = data.iter().fold(0_u8, |sum, byte| sum.wrapping_add(*byte));
    let has = |bit: u8| bits >> bit & 1 == 1;
    let unusual = FormatSettings {
        header: has(0).then_some(HeaderRows::Count(if paths[0].starts_with('#') { 0 } else { 2 })),
        quote: has(1).then_some(Quote::None),
        escape: has(2).then(|| "\\".into()),
        short_rows: has(3).then_some(ShortRows::Pad),
        skip_footer: has(4).then_some(2),
        stop_at: has(5).then(|| "Total|$".into()),
        ..usual.clone()
    };
    [usual, unusual].into_iter().filter_map(|chosen| Job::load(chosen, &paths)).for_each(|job| job.check(body));
    if let Ok(text) = str::from_utf8(body) {
        // The reader takes a byte-order mark off a row, and unwraps `="0041"`.
        let is_kept = |cell: &&str| !cell.starts_with('\u{feff}') && !cell.starts_with("=\"");
        let cells: Vec<_> = text.split('|').filter(is_kept).collect();
        let delimiter = b",;\t"[body.len() % 3];
        round_trip(&cells, delimiter, false);
        // The csv crate does not escape the backslash itself.
        if !text.contains('\\') {
            round_trip(&cells, delimiter, true);
        }
    }
});

fn round_trip(cells: &[&str], delimiter: u8, escapes: bool) {
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).double_quote(!escapes).from_writer(Vec::new());
    writer.write_record(["a", "id", "c", "d", "b"]).unwrap();
    // The middle cells keep a row from being blank, a rule line or like the header.
    cells.chunks_exact(2).for_each(|pair| writer.write_record([pair[0], "1", "1", "1", pair[1]]).unwrap());
    let chosen =
        FormatSettings { multiline: Some(true), escape: escapes.then(|| "\\".into()), ..settings(FormatType::Csv) };
    let records = Job::load(chosen, &["a", "b"]).unwrap().read(&writer.into_inner().unwrap()).unwrap();
    assert!(records.iter().all(|record| record.fault.is_none()), "{records:?}");
    let read: Vec<_> = records.iter().flat_map(|record| [record.get(0), record.get(1)]).collect();
    assert_eq!(read, cells[..cells.len() / 2 * 2].iter().map(|cell| Raw::Text(cell)).collect::<Vec<_>>());
}
