//! `include`: merges other files under a job, table by table.

use std::path::{Path, PathBuf};

use bydawn_core::settings::Mistake;
use serde_json::Value;

use crate::document::{Document, KeyPath, read_text};
use crate::environment::Environment;

/// How deep includes may be nested. It also ends a circle.
const MOST_DEPTH: usize = 4;
const MOST_FILES: usize = 32;

/// Reads the files that a job includes.
pub(crate) struct Includer<'a> {
    pub environment: &'a Environment,
    /// The job's folder, which the paths in every file's settings are relative to.
    pub folder: &'a Path,
    /// Every file that has been named, whether or not it could be read.
    pub files: Vec<PathBuf>,
}

impl Includer<'_> {
    /// Merges under the document of the file at `path` all that it includes. A later file wins over an earlier one.
    pub fn resolve(&mut self, document: &mut Document, path: &Path, depth: usize) {
        let names = document.root["include"].as_array().cloned().unwrap_or_default();
        for (place, name) in names.iter().enumerate().rev() {
            let Some(name) = name.as_str() else { continue };
            let setting = vec!["include".to_owned(), place.to_string()];
            let unfilled = document.unfilled.iter().find(|it| it.path == setting).map(|it| it.message.clone());
            let file = path.parent().unwrap_or(Path::new("")).join(name);
            match unfilled.map_or_else(|| self.read(&file, depth), Err) {
                Ok(included) => merge_under(document, included, file),
                Err(message) => document.note_fault(&Mistake { path: setting, message }),
            }
        }
    }

    fn read(&mut self, file: &Path, depth: usize) -> Result<Document, String> {
        if depth == MOST_DEPTH || self.files.len() == MOST_FILES {
            return Err(format!(
                "a job can include {MOST_FILES} files, {MOST_DEPTH} deep; does a file include itself?"
            ));
        }
        self.files.push(file.to_owned());
        let mut document =
            Document::parse(&read_text(file).map_err(|error| error.to_string())?, self.environment, self.folder);
        if document.root.get("name").is_some() {
            let message = "a name belongs in the job's own file, since its state is kept under it".to_owned();
            document.note_fault(&Mistake { path: vec!["name".to_owned()], message });
        }
        if document
            .root
            .get("include")
            .is_some_and(|it| !it.as_array().is_some_and(|all| all.iter().all(Value::is_string)))
        {
            document
                .note_fault(&Mistake { path: vec!["include".to_owned()], message: "expected a list of files".into() });
        }
        self.resolve(&mut document, file, depth + 1);
        Ok(document)
    }
}

fn merge_under(document: &mut Document, mut included: Document, file: PathBuf) {
    let mut taken = Vec::new();
    merge(&mut document.root, included.root.take(), &mut Vec::new(), &mut taken);
    document.adopt(included, file, &taken);
}

/// Adds to `own` what only `other` has, and lists the paths of those values in `taken`. Lists are not merged.
fn merge(own: &mut Value, other: Value, path: &mut KeyPath, taken: &mut Vec<KeyPath>) {
    let (Some(own), Value::Object(other)) = (own.as_object_mut(), other) else { return };
    // The keys of one kind of target or login mean nothing to another, and its secrets must not go there.
    let is_of_field = path.first().is_some_and(|section| section == "fields" || section == "children");
    if !is_of_field && own.get("type").zip(other.get("type")).is_some_and(|(a, b)| a != b) {
        return;
    }
    for (key, value) in other {
        path.push(key.clone());
        match own.get_mut(&key) {
            Some(own) => merge(own, value, path, taken),
            None => {
                own.insert(key, value);
                taken.push(path.clone());
            }
        }
        path.pop();
    }
}
