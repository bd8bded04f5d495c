use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use bydawn_core::text::read_file;
use bydawn_core::{Error, Result};

/// What `${NAME}` is read from: the process's environment, and then an env file.
#[derive(Clone, Default)]
pub struct Environment {
    from_file: HashMap<String, String>,
}

impl Environment {
    pub fn with_file(path: &Path) -> Result<Self> {
        let failure = |why: &dyn std::fmt::Display| Error::usage(format!("{}: {why}", path.display()));
        let text = read_file(path).map_err(|error| failure(&error))?;
        Ok(Self { from_file: entries(&text).map_err(|why| failure(&why))? })
    }

    /// Every variable that is set and not empty.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let mut all: BTreeMap<_, _> = self.from_file.clone().into_iter().chain(own).collect();
        all.retain(|_, value| !value.is_empty());
        all
    }

    /// The names in the env file for which the process's environment has another value, which wins.
    pub fn overridden(&self) -> Vec<&str> {
        let differs =
            |(name, value): &(&String, &String)| std::env::var(name).is_ok_and(|exported| exported != **value);
        let mut names: Vec<_> = self.from_file.iter().filter(differs).map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        names
    }

    /// Fills in `${NAME}` and `${file:PATH}`. `$${` stands for `${` itself. The error says what is lacking.
    pub(crate) fn fill(&self, text: &str, folder: &Path) -> Result<String, String> {
        let mut filled = String::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("${") {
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
            let text = read_file(&folder.join(path)).map_err(|error| format!("cannot read {path}: {error}"))?;
            return Ok(text.trim_end_matches(['\r', '\n']).to_owned());
        }
        let value = std::env::var(name).ok().or_else(|| self.from_file.get(name).cloned());
        value.ok_or_else(|| {
            format!("the environment variable {name} is not set; set it, or name a file with --env-file")
        })
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
}

/// Reads an env file. Values are taken as written: the usual libraries turn the password `pa$s` into `pa`.
///
/// An error gives the line's number and never its text, which may be a secret.
fn entries(text: &str) -> Result<HashMap<String, String>, String> {
    let mut entries = HashMap::new();
    let mut lines = text.lines().zip(1..);
    while let Some((line, number)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let entry = line.strip_prefix("export ").unwrap_or(line).split_once('=').filter(|it| is_name(it.0.trim()));
        let (name, written) = entry.ok_or_else(|| format!("line {number} is not NAME=value"))?;
        let value = entry_value(written.trim_start(), || lines.next().map(|it| it.0));
        entries.insert(name.trim().to_owned(), value.map_err(|why| format!("line {number}: {why}"))?);
    }
    Ok(entries)
}

/// Refuses what other programs would read differently: a comment, an escape or a variable inside the value.
fn entry_value<'a>(written: &'a str, mut next_line: impl FnMut() -> Option<&'a str>) -> Result<String, &'static str> {
    const UNCLEAR: &str = "the value can be read in two ways; put it in single quotes, which keep it as written";
    let Some(quote) = written.chars().next().filter(|first| matches!(first, '"' | '\'')) else {
        let is_unclear = written.starts_with("# ") || ["${", " #", "\t#"].iter().any(|it| written.contains(it));
        return if is_unclear { Err(UNCLEAR) } else { Ok(written.trim_end().to_owned()) };
    };
    let mut value = String::new();
    let mut line = &written[1..];
    let after = loop {
        if let Some((last, after)) = line.split_once(quote) {
            value += last;
            break after.trim();
        }
        value.extend([line, "\n"]);
        line = next_line().ok_or("the quote is never closed")?;
    };
    match quote {
        '"' if value.contains('\\') || value.contains("${") => Err(UNCLEAR),
        _ if after.is_empty() || after.starts_with("# ") => Ok(value),
        _ => Err("there is more after the closing quote"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_taken_as_written() {
        for (line, value) in [
            ("A=pa$sword", "pa$sword"),
            (r#"A="x$y # z" # a note"#, "x$y # z"),
            (r"export A = C:\new\keys ", r"C:\new\keys"),
            ("A=#it's two#words=", "#it's two#words="),
            (r#"A='${B} \n "c"'"#, r#"${B} \n "c""#),
            ("A='one\r\n two'", "one\n two"),
            ("A=", ""),
        ] {
            assert_eq!(entries(&format!("# Secrets\r\n\r\n{line}\r\nB=1")).unwrap()["A"], value);
        }
    }

    #[test]
    fn an_unclear_line_is_named_and_not_quoted() {
        for line in
            ["secret", "A B=secret", "A=secret # x", "A=${secret}", r#"A="secret\n""#, "A='secret", "A='a'secret"]
        {
            let error = entries(&format!("B=1\n{line}\n")).unwrap_err();
            assert!(error.starts_with("line 2") && !error.contains("secret"), "{line}: {error}");
        }
    }
}
