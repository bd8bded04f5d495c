//! Validates a job file against the schema of its types. Unlike deserialising, this goes on past the first mistake.

use std::collections::HashSet;

use bydawn_core::settings::{Mistake, format_objection, suggestion};
use serde_json::{Map, Value};

use crate::document::KeyPath;

pub(crate) struct Validator<'a> {
    /// Strings whose text is not known yet.
    unfilled: &'a [Mistake],
    /// Strings that may stand for a number or a boolean.
    with_variables: &'a HashSet<KeyPath>,
    path: KeyPath,
    pub mistakes: Vec<Mistake>,
}

fn list<'s>(schema: &'s Value, keyword: &str) -> &'s [Value] {
    schema[keyword].as_array().map_or(&[], Vec::as_slice)
}

fn branches(schema: &Value) -> impl Iterator<Item = &Value> + Clone {
    list(schema, "oneOf").iter().chain(list(schema, "anyOf"))
}

/// The JSON types that a schema takes, or none if it does not say.
fn types(schema: &Value) -> Vec<&str> {
    match &schema["type"] {
        Value::String(name) => vec![name],
        Value::Array(names) => names.iter().filter_map(Value::as_str).collect(),
        _ => branches(schema).flat_map(types).collect(),
    }
}

fn has_type(value: &Value, name: &str) -> bool {
    match value {
        Value::Number(number) => name == "number" || (name == "integer" && !number.is_f64()),
        Value::String(_) => name == "string",
        Value::Bool(_) => name == "boolean",
        Value::Array(_) => name == "array",
        Value::Object(_) => name == "object",
        Value::Null => name == "null",
    }
}

fn in_words(json_type: &str) -> Option<&'static str> {
    Some(match json_type {
        "string" => "text in quotes",
        "integer" => "a whole number",
        "number" => "a number",
        "boolean" => "true or false",
        "array" => "a list",
        "object" => "a table",
        _ => return None,
    })
}

/// The fixed strings that a schema allows. `None` if the schema allows any string.
fn words(schema: &Value) -> Option<Vec<&str>> {
    if let Some(word) = schema["const"].as_str() {
        return Some(vec![word]);
    }
    if schema["enum"].is_array() {
        return Some(list(schema, "enum").iter().filter_map(Value::as_str).collect());
    }
    let of_text = branches(schema).filter(|branch| types(branch).contains(&"string"));
    of_text.map(words).collect::<Option<Vec<_>>>().map(|words| words.concat()).filter(|words| !words.is_empty())
}

/// The key that tells a tagged union's branches apart, and this branch's word for it.
fn tag(branch: &Value) -> Option<(&str, &str)> {
    let properties = branch["properties"].as_object()?;
    properties.iter().find_map(|(key, property)| Some((key.as_str(), property["const"].as_str()?)))
}

fn one_of(words: &[&str]) -> String {
    words.iter().map(|word| format!("\"{word}\"")).collect::<Vec<_>>().join(", ")
}

/// The number or boolean that a variable's text spells.
fn typed(text: &str) -> Option<Value> {
    let text = text.trim();
    let number = || text.parse::<i64>().map(Value::from).ok().or_else(|| text.parse().map(Value::Number).ok());
    text.to_lowercase().parse().map(Value::Bool).ok().or_else(number)
}

impl<'a> Validator<'a> {
    pub fn new(unfilled: &'a [Mistake], with_variables: &'a HashSet<KeyPath>) -> Self {
        Self { unfilled, with_variables, path: Vec::new(), mistakes: Vec::new() }
    }

    fn note(&mut self, key: Option<&str>, message: String) {
        let path = self.path.iter().cloned().chain(key.map(str::to_owned)).collect();
        self.mistakes.push(Mistake { path, message });
    }

    /// Notes every mistake, and takes the offending entries out so that the rest can still be loaded and checked.
    /// Returns false if the value itself must go. Messages never quote a value, which may be a secret.
    pub fn check(&mut self, value: &mut Value, schema: &Value) -> bool {
        if *schema == Value::Bool(true) {
            // The schema that allows anything, as for another program's configuration.
            return true;
        }
        let allowed = types(schema);
        let is_allowed = |value: &Value| allowed.is_empty() || allowed.iter().any(|name| has_type(value, name));
        let is_typed_variable = !is_allowed(value)
            && allowed.iter().any(|name| matches!(*name, "integer" | "number" | "boolean"))
            && self.with_variables.contains(&self.path);
        if is_typed_variable && self.is_unfilled() {
            return false;
        }
        if is_typed_variable && let Some(typed) = value.as_str().and_then(typed) {
            *value = typed;
        }
        if !is_allowed(value) {
            let mut expected: Vec<_> = allowed.into_iter().filter_map(in_words).collect();
            expected.dedup();
            let unit = schema["format"].as_str().and_then(|format| format_objection(format, ""));
            let hint = if value.is_object() && expected == ["a list"] {
                format!("; write [[{}]]", self.path.join("."))
            } else if is_typed_variable {
                ", which its variable does not hold".to_owned()
            } else {
                String::new()
            };
            self.note(None, unit.unwrap_or_else(|| format!("expected {}{hint}", expected.join(" or "))));
            return false;
        }
        if let (Some(text), Some(words)) = (value.as_str(), words(schema)) {
            let is_known = words.contains(&text);
            if !is_known && !self.is_unfilled() {
                self.note(
                    None,
                    format!("expected one of {}{}", one_of(&words), suggestion(text, words.iter().copied())),
                );
            }
            return is_known;
        }
        let mut shapes = Vec::new();
        if !self.gather(value, schema, &mut shapes) {
            return false;
        }
        let keyword = |name: &str| shapes.iter().find_map(|shape| shape.get(name));
        let objection = match value {
            Value::Object(table) => return self.check_table(table, &shapes),
            Value::Array(items) => {
                let mut sound = true;
                for (index, item) in items.iter_mut().enumerate() {
                    sound &=
                        self.within(&index.to_string(), |it| it.check(item, keyword("items").unwrap_or(&Value::Null)));
                }
                if !sound {
                    return false;
                }
                let fewest =
                    keyword("minItems").and_then(Value::as_u64).filter(|&fewest| (items.len() as u64) < fewest);
                fewest.map(|fewest| format!("expected a list of at least {fewest}"))
            }
            Value::String(text) => keyword("format").and_then(|format| format_objection(format.as_str()?, text)),
            Value::Number(number) => {
                let passed = |name, beyond: fn(&f64, &f64) -> bool| {
                    keyword(name).filter(|limit| {
                        number.as_f64().zip(limit.as_f64()).is_some_and(|(it, limit)| beyond(&it, &limit))
                    })
                };
                let too_small = passed("minimum", f64::lt).map(|least| format!("expected at least {least}"));
                too_small.or_else(|| passed("maximum", f64::gt).map(|most| format!("expected at most {most}")))
            }
            _ => None,
        };
        let Some(objection) = objection else { return true };
        if !self.is_unfilled() {
            self.note(None, objection);
        }
        false
    }

    fn is_unfilled(&self) -> bool {
        self.unfilled.iter().any(|it| it.path == self.path)
    }

    fn within(&mut self, key: &str, check: impl FnOnce(&mut Self) -> bool) -> bool {
        self.path.push(key.to_owned());
        let sound = check(self);
        self.path.pop();
        sound
    }

    /// Collects the schema and those of its parts and branches that apply to the value.
    fn gather<'s>(&mut self, value: &Value, schema: &'s Value, shapes: &mut Vec<&'s Value>) -> bool {
        shapes.push(schema);
        let fitting: Vec<_> =
            branches(schema).filter(|it| types(it).iter().any(|name| has_type(value, name))).collect();
        let tags: Option<Vec<_>> = fitting.iter().map(|branch| tag(branch)).collect();
        let chosen = match tags.as_deref() {
            Some(tags @ [(key, _), ..]) => {
                let words: Vec<_> = tags.iter().map(|tag| tag.1).collect();
                let word = value[key].as_str();
                let Some(index) = words.iter().position(|known| Some(*known) == word) else {
                    let problem = if value.get(key).is_some() { "expected" } else { "is missing; expected" };
                    let advice = word.map(|word| suggestion(word, words.iter().copied())).unwrap_or_default();
                    self.note(Some(key), format!("{problem} one of {}{advice}", one_of(&words)));
                    return false;
                };
                Some(fitting[index])
            }
            _ => fitting.first().copied(),
        };
        list(schema, "allOf").iter().chain(chosen).all(|part| self.gather(value, part, shapes))
    }

    fn check_table(&mut self, table: &mut Map<String, Value>, shapes: &[&Value]) -> bool {
        let properties = || shapes.iter().filter_map(|shape| shape["properties"].as_object()).flatten();
        let any_key =
            shapes.iter().find_map(|shape| shape.get("additionalProperties").filter(|it| **it != Value::Bool(false)));
        let unused: Vec<_> =
            properties().map(|(key, _)| key.as_str()).filter(|key| !table.contains_key(*key)).collect();
        let mut advised = String::new();
        table.retain(|key, value| match properties().find(|(known, _)| *known == key).map(|it| it.1).or(any_key) {
            Some(schema) => self.within(key, |it| it.check(value, schema)),
            None => {
                let mut advice = suggestion(key, unused.iter().copied());
                advised += &advice;
                if advice.is_empty() {
                    advice = format!(
                        "; the keys here are {}",
                        properties().map(|it| it.0.as_str()).collect::<Vec<_>>().join(", ")
                    );
                }
                self.note(Some(key), format!("unknown key{advice}"));
                false
            }
        });
        for key in shapes.iter().flat_map(|shape| list(shape, "required")).filter_map(Value::as_str) {
            if unused.contains(&key) && !advised.contains(&format!("`{key}`")) {
                self.note(Some(key), "is missing".to_owned());
            }
        }
        true
    }
}
