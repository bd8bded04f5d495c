use std::path::Path;

use jiff::ToSpan;

use crate::messages::items;

fn bytes_in(folder: &Path) -> u64 {
    let sizes = std::fs::read_dir(folder).unwrap().map(|entry| match entry.unwrap().path() {
        path if path.is_dir() => bytes_in(&path),
        path => path.metadata().unwrap().len(),
    });
    sizes.sum()
}

#[test]
fn a_year_of_nights_leaves_the_state_bounded() {
    let site = items("retention = { parts = '5d', history = '20d' }\n");
    let mut random = fastrand::Rng::with_seed(6);
    let mut counts = [0; 200];
    let mut sizes = Vec::new();
    for night in jiff::civil::date(2027, 1, 1).series(1.day()).take(365) {
        (0..60).for_each(|_| counts[random.usize(1..200)] = random.u32(..));
        let rows: String = counts.iter().enumerate().map(|(id, count)| format!("{id},{count}\n")).collect();
        site.write("items.csv", format!("id,count\n{rows}always,bad\n{night},bad once\n"));
        site.bydawn(&format!("run job.toml --as-of {night}")).exits(0);
        sizes.push(bytes_in(&site.path(".bydawn")));
    }
    assert!(sizes[364] * 10 <= sizes[90] * 12, "{} bytes after 90 nights, {} after 365", sizes[90], sizes[364]);
    assert_eq!(site.bydawn("runs job.toml --json --last 400").json().as_array().unwrap().len(), 20);
    assert_eq!(std::fs::read_dir(site.path(".bydawn/items/parts")).unwrap().count(), 5);
    site.bydawn("errors job.toml --format csv").says("2027-01-01,2027-12-31,365");
    // The row that was written on the first night alone is still known.
    site.bydawn("run job.toml --json --as-of 2027-12-31").counts("unchanged 200, invalid 2");
    site.bydawn("verify job.toml").exits(0);
}
