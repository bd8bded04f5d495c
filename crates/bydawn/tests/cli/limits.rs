//! Each limit, through the binary and under a cap on memory and processor time.
#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::sync::LazyLock;

use bydawn_testkit::http::{Reply, Server};
use bydawn_testkit::sshd::Sshd;
use flate2::Compression;
use flate2::write::GzEncoder;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::site::{Outcome, Site, night, run};

const MB: usize = 1 << 20;
/// Beyond what a run of one record takes, which is mostly code: a debug build maps over twice a release build's.
const MOST_GROWTH_MB: u64 = 40;

fn site(source: &str) -> Site {
    Site::new(&format!(
        "[item]\nkey = 'id'\n[source]\n{source}\n[format]\n[fields]\nid = {{}}\nname = {{}}\n\
         [target]\ntype = 'sql'\nurl = 'sqlite:shop.db'\n[[target.write]]\nto = 'rows'\ncreate = true\n"
    ))
}

fn file(name: &str, content: impl AsRef<[u8]>) -> Site {
    let site = site(&format!("type = 'file'\npath = '{name}'"));
    site.write(name, content);
    if name.ends_with(".xml") {
        set(&site, "format", "records = 'row'");
    }
    site
}

fn set(site: &Site, section: &str, setting: &str) {
    site.replace("job.toml", &format!("[{section}]\n"), &format!("[{section}]\n{setting}\n"));
}

/// The system ends a process that runs away. What it may reserve is more than what it may use, as threads reserve stacks.
fn capped(site: &Site, arguments: &str) -> Outcome {
    run(site.under(&["sh", "-c", "ulimit -d 262144 && ulimit -t 120 && exec \"$0\" \"$@\""], arguments))
}

fn peak_mb(outcome: &Outcome) -> u64 {
    outcome.json()["peak_memory_mb"].as_u64().unwrap()
}

#[track_caller]
fn capped_night(site: &Site, code: i32) -> Outcome {
    static LEAST_MB: LazyLock<u64> =
        LazyLock::new(|| peak_mb(&file("feed.csv", "id,name\n1,Pump\n").night(1, "").exits(0)));
    let outcome = capped(site, &night(1, "--time-limit 10m")).exits(code);
    assert!(peak_mb(&outcome) <= *LEAST_MB + MOST_GROWTH_MB, "one record takes {} MB{outcome}", *LEAST_MB);
    outcome
}

#[track_caller]
fn is_refused(site: &Site, section: &str, setting: &str) {
    let outcome = capped_night(site, 1).says(&format!("raise `{setting}` under [{section}]"));
    assert_eq!(outcome.json()["retries"], 0, "{outcome}");
}

/// The one record of the feed is refused, and taken once the setting has this value.
#[track_caller]
fn needs(site: &Site, section: &str, setting: &str, value: &str) {
    is_refused(site, section, setting);
    set(site, section, &format!("{setting} = {value}"));
    capped(site, &night(1, "")).exits(0).counts("created 1");
}

/// One record in each format but JSON Lines, that has a field which the job does not read.
fn with_extra(text: &str) -> [Site; 3] {
    let json = format!(r#"{{"id": "1", "name": "Pump", "extra": "{text}"}}"#);
    [
        file("feed.csv", format!("id,name,extra\n1,Pump,\"{text}\"\n")),
        file("feed.json", format!("[{json}]")),
        file("feed.xml", format!("<rows><row><id>1</id><name>Pump</name><extra>{text}</extra></row></rows>")),
    ]
}

fn nested(depth: usize) -> [(&'static str, String); 2] {
    let around = |open: &str, close: &str| open.repeat(depth) + &close.repeat(depth);
    [
        ("feed.json", format!(r#"[{{"id": "1", "name": "Pump", "extra": {}}}]"#, around("[", "]"))),
        ("feed.xml", format!("<rows><row><id>1</id><name>Pump</name>{}</row></rows>", around("<a>", "</a>"))),
    ]
}

fn wide(columns: usize) -> [Site; 2] {
    let each = |before: &str, after: &str| (0..columns).map(|n| format!("{before}{n}{after}")).collect::<String>();
    [
        file("feed.csv", format!("id,name{}\n1,Pump{}\n", each(",c", ""), each(",", ""))),
        file("feed.xml", format!("<rows><row><id>1</id><name>Pump</name>{}</row></rows>", each("<c", "/>"))),
    ]
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn zip(name: &str, content: &str) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, SimpleFileOptions::default()).unwrap();
    archive.write_all(content.as_bytes()).unwrap();
    archive.finish().unwrap().into_inner()
}

fn one_megabyte() -> String {
    format!("id,name\n1,{}\n", "x".repeat(MB))
}

#[test]
fn a_records_size() {
    for site in with_extra(&"x".repeat(5 * MB)) {
        needs(&site, "format", "max_record_size", "'6MB'");
    }
}

#[test]
fn a_json_line_that_is_larger_than_the_memory_costs_one_record() {
    let long = gzip("x".repeat(MB)).repeat(MOST_GROWTH_MB as usize + 8);
    let rest = gzip("\"}\n{\"id\": \"2\", \"name\": \"Pump\"}\n");
    let site = file("feed.jsonl.gz", [&gzip(r#"{"id": "1", "name": ""#)[..], &long, &rest].concat());
    capped(&site, &night(1, "")).counts("created 1, invalid 1");
}

#[test]
fn a_record_that_is_larger_than_the_memory_is_not_held() {
    let endless = gzip("x".repeat(MB)).repeat(MOST_GROWTH_MB as usize + 8);
    for (name, start) in [("csv", "id,name\n1,"), ("json", r#"[{"id": ""#), ("xml", "<rows><row><id>")] {
        let site = file(&format!("feed.{name}.gz"), [&gzip(start)[..], &endless].concat());
        if name == "xml" {
            set(&site, "format", "records = 'row'");
        }
        is_refused(&site, "format", "max_record_size");
    }
}

#[test]
fn nesting() {
    for (name, content) in nested(200) {
        needs(&file(name, content), "format", "max_depth", "300");
    }
    for (name, content) in nested(400_000) {
        let site = file(name, content);
        set(&site, "format", "max_depth = 1000");
        is_refused(&site, "format", "max_depth");
    }
}

#[test]
fn columns() {
    wide(20_000).iter().for_each(|site| needs(site, "format", "max_columns", "30000"));
    wide(300_000).iter().for_each(|site| is_refused(site, "format", "max_columns"));
}

#[test]
fn a_page_past_a_limit_is_not_asked_for_again() {
    for (name, content) in nested(200) {
        let kind = name.replace("feed.", "application/");
        let server = Server::scripted([Reply::new(200, &kind, content)]);
        let site = site(&format!("type = 'http'\nurl = '{}'", server.url("/feed")));
        if name.ends_with(".xml") {
            set(&site, "format", "records = 'row'");
        }
        needs(&site, "format", "max_depth", "300");
        assert_eq!(server.requests().len(), 2);
    }
}

#[test]
fn a_files_size_packed_or_not() {
    let feed = one_megabyte();
    let sites = [file("feed.csv", &feed), file("feed.csv.gz", gzip(&feed)), file("feed.zip", zip("feed.csv", &feed))];
    for site in sites {
        set(&site, "source", "max_size = '1MB'");
        is_refused(&site, "source", "max_size");
        site.replace("job.toml", "1MB", "2MB");
        capped_night(&site, 0).counts("created 1");
    }
}

#[test]
fn a_huge_file_is_refused_unread() {
    let site = file("feed.csv", "");
    std::fs::File::create(site.path("feed.csv")).unwrap().set_len(9 << 30).unwrap();
    is_refused(&site, "source", "max_size");
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_files_size_over_sftp() {
    let sshd = Sshd::start();
    let (known_hosts, key) = (sshd.known_hosts(), sshd.identity());
    for (name, content) in [("feed.csv", one_megabyte().into_bytes()), ("feed.csv.gz", gzip(one_megabyte()))] {
        let site = site(&format!(
            "type = 'sftp'\nknown_hosts = {known_hosts:?}\nauth = {{ type = 'key', private_key = {key:?} }}\nmax_size = '1MB'"
        ));
        site.write(name, content);
        set(&site, "source", &format!("url = '{}'", sshd.url(&site.path(name))));
        is_refused(&site, "source", "max_size");
    }
}

/// Answers one call with `start`, and then with `more` until the caller leaves.
fn endless(header: &'static str, start: Vec<u8>, more: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || -> std::io::Result<()> {
        let mut socket = listener.accept()?.0;
        BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
        write!(socket, "HTTP/1.1 200 OK\r\nconnection: close\r\n{header}\r\n\r\n")?;
        socket.write_all(&start)?;
        loop {
            socket.write_all(&more)?;
        }
    });
    url
}

#[test]
fn a_reply_without_end() {
    let many = |record: &str| record.repeat(1000).into_bytes();
    let (header, rows) = (b"id,name\n".to_vec(), many("1,Pump\n"));
    let envelope = "<s:Envelope xmlns:s='http://schemas.xmlsoap.org/soap/envelope/'><s:Body><rows>";
    let replies = [
        ("http", "/feed", "content-type: text/csv", header.clone(), rows.clone()),
        ("http", "/feed.csv", "content-encoding: gzip", gzip(&header), gzip(&rows)),
        ("http", "/feed.csv.gz", "content-type: application/gzip", gzip(&header), gzip(&rows)),
        ("http", "/feed.csv.gz", "content-type: application/gzip", gzip(&header), gzip("").repeat(100)),
        ("http", "/feed.zip", "content-type: application/zip", b"PK\x03\x04".to_vec(), rows),
        ("odata", "/Rows", "content-type: application/json", br#"{"value": ["#.to_vec(), many(r#"{"id": 1},"#)),
        ("soap", "/rows", "content-type: text/xml", envelope.into(), many("<row><id>1</id></row>")),
    ];
    for (kind, path, header, start, more) in replies {
        let site =
            site(&format!("type = '{kind}'\nurl = '{}{path}'\nmax_size = '100KB'", endless(header, start, more)));
        if kind == "odata" {
            set(&site, "source", "version = 4");
        } else if kind == "soap" {
            site.write("request.xml", "<GetRows/>");
            set(&site, "source", "request = 'request.xml'");
            set(&site, "format", "records = 'row'");
        }
        is_refused(&site, "source", "max_size");
    }
}

#[test]
fn a_workbooks_size_unpacked() {
    let site = file("feed.xlsx", zip("xl/sharedStrings.xml", &"<si/>".repeat(MB / 2)));
    set(&site, "format", "max_workbook_size = '1MB'");
    is_refused(&site, "format", "max_workbook_size");
}

#[test]
fn a_name_as_long_as_the_job_file_is_refused_without_a_search_for_a_similar_one() {
    let site = file("feed.csv", "id,name\n1,Pump\n");
    site.replace("job.toml", "[item]", &format!("timezone = '{}'\n[item]", "Europe/Berlin".repeat(250_000)));
    capped(&site, "check job.toml").exits(2).says("expected a time zone");
}

#[test]
fn pages_without_end() {
    let server = Server::start(|request| {
        Reply::json(200, &serde_json::json!([{ "id": request.query("page"), "name": "Pump" }]))
    });
    let url = server.url("/rows?page={{page}}");
    let site = site(&format!("type = 'http'\nurl = '{url}'\npaging = {{ by = 'page', size = 1 }}\nmax_pages = 5"));
    is_refused(&site, "source", "max_pages");
    assert_eq!(server.requests().len(), 6);
}

/// The rows are long enough that holding them, or their errors, would pass the cap.
fn many_rows(header: &str, row: impl Fn(i32) -> String) -> Site {
    let name = "x".repeat(400);
    file("feed.csv", (0..100_000).fold(format!("{header},name\n"), |feed, n| feed + &row(n) + "," + &name + "\n"))
}

#[test]
fn a_feed_in_which_every_record_is_bad() {
    let site = many_rows("id", |n| n.to_string());
    site.replace("job.toml", "name = {}", "name = { type = 'integer' }");
    capped_night(&site, 3).counts("invalid 100000").alerts(&["invalid_rate"]);
}

#[test]
fn one_item_with_very_many_dates() {
    let first = jiff::civil::date(2027, 1, 1) - jiff::Span::new().days(49_999);
    let site = many_rows("id,from", |n| format!("1,{}", first + jiff::Span::new().days(n)));
    set(&site, "item", "effective_from = 'from'");
    set(&site, "fields", "from = { type = 'date' }");
    capped_night(&site, 0).counts("created 1, pending 50000, skipped 49999");
    assert_eq!(site.sql("SELECT \"from\" FROM rows"), ["2027-01-01"]);
}

fn with_locales(site: Site) -> Site {
    set(&site, "item", "locale = { field = 'locale', default = 'en' }");
    set(&site, "fields", "locale = {}");
    site.replace("job.toml", "create = true", "create = true\nlocales = 'each'\n[alerts]\ninvalid_rate = '100%'");
    site
}

#[test]
fn one_item_with_very_many_locales_costs_no_other() {
    let site = with_locales(many_rows("id,locale", |n| match n {
        0..3 => format!("{n},en"),
        _ => format!("1,x-{n}"),
    }));
    capped_night(&site, 0).counts("created 1002, invalid 98998");
    assert_eq!(site.sql("SELECT id, count(*), min(locale) FROM rows GROUP BY id"), ["0|1|en", "1|1000|en", "2|1|en"]);
}

#[test]
fn an_items_locales_and_size() {
    let name = "x".repeat(3 * MB);
    let feed: String = ["1,de", "1,fr", "1,en", "2,en"].iter().map(|row| format!("{row},{name}\n")).collect();
    let site = with_locales(file("feed.csv", format!("id,locale,name\n{feed}")));
    let refusal = |excess: &str, setting: &str| {
        [format!("1|fr|the item has more than {excess}. If that is as it should be, raise `{setting}` under [item]")]
    };
    capped(&site, &night(1, "")).exits(0).counts("created 3, invalid 1");
    assert_eq!(site.errors("", &["key", "locale", "message"]), refusal("8MB in all its locales", "max_size"));
    set(&site, "item", "max_size = '10MB'\nmax_locales = 2");
    capped(&site, &night(1, "")).exits(0).counts("unchanged 3, invalid 1");
    assert_eq!(site.errors("", &["key", "locale", "message"]), refusal("2 locales", "max_locales"));
    site.replace("job.toml", "max_locales = 2", "max_locales = 3");
    capped(&site, &night(1, "")).exits(0).counts("created 1, unchanged 3");
}
