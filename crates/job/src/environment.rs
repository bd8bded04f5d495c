use std::collections::HashMap;
use std::path::Path;

use bydawn_core::{Error, Result};

/// What `${NAME}` is read from: the process's environment, and then an env file.
#[derive(Clone, Default)]
pub struct Environment {
    from_file: HashMap<String, String>,
}

impl Environment {
    pub fn with_file(path: &Path) -> Result<Self> {
        let failure = |why: &dyn std::fmt::Display| Error::usage(format!("{}: {why}", path.display()));
        let text = std::fs::read_to_string(path).map_err(|error| failure(&error))?;
        let entries = dotenvy::from_read_iter(text.trim_start_matches('\u{feff}').as_bytes()).enumerate();
        // The parser's own message would quote the line, and so a secret.
        let entries =
            entries.map(|(n, entry)| entry.map_err(|_| failure(&format_args!("entry {} is not NAME=value", n + 1))));
        Ok(Self { from_file: entries.collect::<Result<_>>()? })
    }

    /// Fills in `${NAME}` and `${file:PATH}`. `$${` stands for `${` itself. The error says what is lacking.
    pub(crate) fn fill(&self, text: &str, folder: &Path) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            let is_name =
                |name: &str| !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
            let reference = after.split_once('}').filter(|(name, _)| is_name(name) || name.starts_with("file:"));
            match reference {
                Some((name, after)) if !before.ends_with('$') => {
                    filled.extend([before, &self.value(name, folder)?]);
                    rest = after;
                }
                _ => {
                    filled.extend([before.strip_suffix('$').unwrap_or(before), "${"]);
                    rest = after;
                }
            }
        }
        Ok(filled + rest)
    }

    fn value(&self, name: &str, folder: &Path) -> Result<String, String> {
        if let Some(path) = name.strip_prefix("file:") {
            let text =
                std::fs::read_to_string(folder.join(path)).map_err(|error| format!("cannot read {path}: {error}"))?;
            return Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned());
        }
        let value = std::env::var(name).ok().or_else(|| self.from_file.get(name).cloned());
        value.ok_or_else(|| {
            format!("the environment variable {name} is not set; set it, or name a file with --env-file")
        })
    }
}
