//! Paths into XML: a small part of XPath.

use super::token::{is_name_byte, local};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Path {
    /// Whether it begins with `/`, and so must match from the document's root.
    pub(super) is_anchored: bool,
    pub(super) steps: Vec<Step>,
    /// With its prefix, if it was written with one.
    pub(super) attribute: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Step {
    /// Without its prefix.
    pub name: String,
    /// The name as the path has it, with any prefix.
    pub written: String,
    /// Each path must lead to its value.
    pub conditions: Vec<(Path, String)>,
    /// Counted from 1, among the siblings that meet the conditions.
    pub position: Option<usize>,
}

impl Path {
    /// A path that is matched at the end of an element's path.
    pub(super) fn probe(text: &str) -> Result<Self, String> {
        let trimmed = text.trim();
        let mut rest = trimmed.trim_start_matches('/');
        let is_anchored = trimmed.len() - rest.len() == 1;
        let path = Self::read(&mut rest, true).and_then(|path| match rest {
            "" => Ok(Self { is_anchored, ..path }),
            _ => Err("expected names with `/` between them, such as `Price/@currency` or `Text[@lang='EN']`"),
        });
        path.map_err(|why| format!("`{text}` is not a path into XML: {why}"))
    }

    /// A path from a record to one of its values.
    pub fn field(text: &str) -> Result<Self, String> {
        if text.trim().starts_with('/') {
            return Err(format!("`{text}` must not begin with `/`: a field's path starts inside the record"));
        }
        Self::probe(text)
    }

    pub fn records(text: &str) -> Result<Self, String> {
        let path = Self::probe(text.trim().trim_end_matches('/'))?;
        let chooses = path.steps.iter().any(|step| !step.conditions.is_empty() || step.position.is_some());
        if chooses || path.steps.is_empty() || path.attribute.is_some() {
            return Err(format!("`{text}` must be plain element names, such as `Products/Product`"));
        }
        Ok(path)
    }

    /// Whether the name of an element on its way, or in a condition, is written with a prefix.
    pub fn has_prefix(&self) -> bool {
        self.steps.iter().any(|step| step.has_prefix() || step.conditions.iter().any(|(path, _)| path.has_prefix()))
    }

    /// Every element name that the path mentions.
    pub(super) fn names(&self) -> Vec<&str> {
        let nested = self.steps.iter().flat_map(|step| &step.conditions).flat_map(|(path, _)| path.names());
        self.steps.iter().map(|step| step.name.as_str()).chain(nested).collect()
    }

    fn read(rest: &mut &str, may_choose: bool) -> Result<Self, &'static str> {
        let mut path = Self::default();
        loop {
            if eat(rest, "@") {
                path.attribute = Some(name(rest)?.to_owned());
                return Ok(path);
            }
            match name(rest)? {
                "." => {}
                ".." => return Err("`..` can only stand at the start of a field's path"),
                name => {
                    let mut step = Step { name: local(name).to_owned(), written: name.to_owned(), ..Step::default() };
                    while may_choose && step.position.is_none() && eat(rest, "[") {
                        step.read_choice(rest)?;
                    }
                    path.steps.push(step);
                }
            }
            if !eat(rest, "/") {
                return Ok(path);
            }
        }
    }
}

impl Step {
    pub fn has_prefix(&self) -> bool {
        self.written.len() > self.name.len()
    }

    fn read_choice(&mut self, rest: &mut &str) -> Result<(), &'static str> {
        const EXPECTED: &str = "expected a choice such as `[@lang='EN']`, `[Type='E']` or `[1]`";
        if rest.starts_with(|first: char| first.is_ascii_digit()) {
            let position = name(rest)?.parse().map_err(|_| EXPECTED)?;
            if position == 0 {
                return Err("positions in XML count from 1");
            }
            self.position = Some(position);
        } else {
            let path = Path::read(rest, false).map_err(|_| EXPECTED)?;
            if !eat(rest, "=") {
                return Err(EXPECTED);
            }
            let quote = rest.chars().next().filter(|quote| matches!(quote, '\'' | '"')).ok_or(EXPECTED)?;
            let (value, after) = rest[1..].split_once(quote).ok_or(EXPECTED)?;
            self.conditions.push((path, value.trim().to_owned()));
            *rest = after;
            if eat(rest, "and ") {
                return self.read_choice(rest);
            }
        }
        if eat(rest, "]") { Ok(()) } else { Err(EXPECTED) }
    }
}

fn eat(rest: &mut &str, sign: &str) -> bool {
    rest.trim_start().strip_prefix(sign).map(|after| *rest = after.trim_start()).is_some()
}

fn name<'a>(rest: &mut &'a str) -> Result<&'a str, &'static str> {
    let (name, after) = rest.split_at(rest.bytes().position(|byte| !is_name_byte(byte)).unwrap_or(rest.len()));
    *rest = after;
    if name.is_empty() { Err("a name is missing") } else { Ok(name) }
}
