//! What the README and the docs show must work.

mod api_jobs;
mod commands;
mod fragments;
mod jobs;
mod object_jobs;

use std::path::{Path, PathBuf};

use crate::site::{Outcome, Site};

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

struct Page {
    name: String,
    text: String,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        Self { name: path.file_name().unwrap().to_str().unwrap().into(), text: std::fs::read_to_string(path).unwrap() }
    }

    fn all() -> impl Iterator<Item = Self> {
        let docs = std::fs::read_dir(root().join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let paths = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
        paths.chain([root().join("README.md")]).map(Self::read)
    }

    /// Each fenced block's language and content.
    fn blocks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
    }

    fn blocks_of(&self, language: &'static str) -> impl Iterator<Item = &str> {
        self.blocks().filter(move |block| block.0 == language).map(|block| block.1)
    }

    fn prose(&self) -> impl Iterator<Item = &str> {
        self.text.split("```").step_by(2)
    }

    /// What stands between backticks in the prose.
    fn spans(&self) -> impl Iterator<Item = String> {
        self.prose().flat_map(|prose| prose.split('`').skip(1).step_by(2)).map(|span| span.replace('\n', " "))
    }
}

/// `sh` is run by [`commands`], `toml` by [`jobs`] and [`fragments`], and `xml` as the request of the job before it.
#[test]
fn no_block_escapes_these_tests() {
    for page in Page::all() {
        let mut before = "";
        for (language, block) in page.blocks() {
            let is_covered = match language {
                "sh" | "toml" => true,
                // The env file that `tests/fleet` follows the guide with.
                "ini" => page.name.ends_with("machines.md") && before.is_empty(),
                "xml" => before.contains("\nrequest = "),
                // Output, data, and another product's language.
                "text" | "csv" | "dataweave" => block.parse::<toml::Table>().is_err(),
                _ => false,
            };
            assert!(is_covered, "{}: no test runs this `{language}` block:\n{block}", page.name);
            before = block;
        }
        let paragraphs = page.prose().flat_map(|prose| prose.split("\n\n"));
        for block in paragraphs.filter(|it| it.starts_with("    ") || it.starts_with("~~~")) {
            let is_code = block.lines().any(|it| it.trim().starts_with("bydawn ") || it.contains(" = "));
            assert!(!is_code, "{}: put this between ``` fences that name its language:\n{block}", page.name);
        }
    }
}

#[test]
fn the_readme_and_the_guide_show_what_the_brake_prints() {
    let site = Site::empty();
    site.bydawn("init --example brake demo").exits(0);
    site.bydawn("run demo/job.toml --as-of 2027-01-10").exits(0);
    let mut night = site.bydawn("run demo/job.toml --as-of 2027-01-11").exits(3);
    for page in ["README.md", "docs/brake.md"].map(|name| Page::read(root().join(name))) {
        let block = page.blocks_of("text").find(|block| block.contains("changes_blocked")).unwrap();
        night = block.lines().filter(|line| line.starts_with(' ')).map(str::trim).fold(night, Outcome::says);
    }
}

#[test]
fn the_readme_shows_what_its_first_command_prints() {
    let (site, readme) = (Site::empty(), Page::read(root().join("README.md")));
    site.bydawn("init --example sap examples/sap").exits(0);
    let command = readme.blocks_of("sh").next().unwrap().strip_prefix("cargo run --release --").unwrap();
    let shown = readme.blocks_of("text").next().unwrap().lines().skip(1);
    shown.fold(site.bydawn(command).exits(0), Outcome::says);
}
