//! What the README and the docs show must work.

use std::path::{Path, PathBuf};
use std::process::Command;

use bydawn_job::{Environment, JobFile};
use toml::{Table, Value};

use crate::site::{Outcome, Site};

/// Fills in the sections that a block leaves out.
const REST_OF_A_JOB: &str = r#"
item = { key = "id" }
source = { type = "file", path = "feed.csv" }
target = { type = "sql", url = "sqlite:shop.db", write = [{ to = "rows" }] }
fields = { id = {} }
"#;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn pages() -> Vec<(PathBuf, String)> {
    let docs = std::fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([root().join("README.md")]);
    paths.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_job_in_the_manual_loads() {
    let mut loaded = 0;
    for (path, page) in pages() {
        for block in blocks(&page, "toml") {
            let mut job: Table = block.parse().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            let site = Site::empty();
            if job.contains_key("example") {
                site.bydawn("init --example crm .").exits(0);
                site.write("job.examples.toml", block);
                site.bydawn("check job.toml --offline").exits(0).says("as expected");
                continue;
            }
            let mut rest: Table = REST_OF_A_JOB.parse().unwrap();
            let own_field = job.get("fields").and_then(|fields| fields.as_table()?.keys().next());
            rest["item"]["key"] = Value::from(own_field.map_or("id", String::as_str));
            let is_mapped = own_field.is_some() || !(job.contains_key("item") || job.contains_key("rules"));
            for (section, value) in rest {
                job.entry(section).or_insert(value);
            }
            let choose = |file: &mut JobFile| if is_mapped { file.intake().map(drop) } else { Some(()) };
            JobFile::load_text(&job.to_string(), &site.path("job.toml"), &Environment::default(), choose)
                .unwrap_or_else(|error| panic!("{}: {error}\n{block}", path.display()));
            loaded += 1;
        }
    }
    assert!(loaded > 20);
}

/// A page that starts from an example is run line by line. On the others, which need live systems, commands are parsed.
#[test]
fn every_command_in_the_manual_works() {
    let binaries = Path::new(env!("CARGO_BIN_EXE_bydawn")).parent().unwrap();
    let search_path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut ran = 0;
    for (path, page) in pages() {
        let (site, lines): (_, Vec<_>) = (Site::empty(), blocks(&page, "sh").flat_map(str::lines).collect());
        if lines.first().is_some_and(|line| line.starts_with("bydawn init --example")) {
            for line in &lines {
                let mut shell = Command::new("sh");
                shell.args(["-c", line]).current_dir(site.path("")).env("PATH", &search_path);
                let outcome = Outcome::from(shell.output().unwrap());
                assert_eq!(outcome.code, Some(0), "{}: {line}{outcome}", path.display());
                ran += 1;
            }
        }
        let quoted = page.split("```").step_by(2).flat_map(|prose| prose.split('`').skip(1).step_by(2));
        for command in lines.into_iter().chain(quoted).filter_map(|line| line.strip_prefix("bydawn ")) {
            let words =
                command.split_whitespace().take_while(|word| !word.starts_with(['>', '<', '|', '#', '&', '\\']));
            let words = words.map(|word| match word {
                "NIGHT" | "DATE" => "2027-01-10",
                "RUN" => "1",
                word => word,
            });
            let outcome = site.bydawn(&format!("{} --help", words.collect::<Vec<_>>().join(" ")));
            assert_eq!(outcome.code, Some(0), "{}: {command}{outcome}", path.display());
        }
    }
    assert!(ran > 20);
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let (site, readme) = (Site::empty(), std::fs::read_to_string(root().join("README.md")).unwrap());
    site.bydawn("init --example sap examples/sap").exits(0);
    let command = blocks(&readme, "sh").next().unwrap().strip_prefix("cargo run --release --").unwrap();
    let shown = blocks(&readme, "text").next().unwrap().lines().skip(1);
    shown.fold(site.bydawn(command).exits(0), Outcome::says);
}

#[test]
fn the_real_systems_in_the_examples_comments_load() {
    for name in ["sap", "pim", "crm"] {
        let site = Site::empty();
        site.bydawn(&format!("init --example {name} .")).exits(0);
        let text = site.read("job.toml");
        let mut job: Table = text.parse().unwrap();
        for paragraph in text.split("\n\n").filter(|paragraph| paragraph.starts_with("# The real")) {
            let lines: Vec<_> = paragraph.lines().skip(1).map(|line| &line[1..]).collect();
            for (section, mut value) in lines.join("\n").parse::<Table>().unwrap() {
                if let Some(writes) = job[&section].get("write") {
                    value.as_table_mut().unwrap().entry("write").or_insert(writes.clone());
                }
                job[&section] = value;
            }
        }
        assert_ne!(job["source"]["type"].as_str(), Some("file"));
        site.write("job.toml", job.to_string());
        site.bydawn("check job.toml --offline").exits(0);
    }
}
