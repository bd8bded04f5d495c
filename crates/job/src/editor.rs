//! The schema as editors need it: TOML has no null, and an unknown key is a mistake.

use serde_json::{Map, Value};

const BRANCHES: [&str; 2] = ["oneOf", "anyOf"];

/// The JSON Schema of a job file.
pub fn schema() -> Value {
    let mut schema = crate::sections::SCHEMA.clone();
    tighten(&mut schema, &Map::new());
    schema
}

/// `shared` holds the keys that stand beside the union of which this schema is a branch.
fn tighten(schema: &mut Value, shared: &Map<String, Value>) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|_, value| !value.is_null());
    for keyword in ["type", "enum"].iter().chain(&BRANCHES) {
        if let Some(Value::Array(choices)) = schema.get_mut(*keyword) {
            choices.retain(|choice| !choice.is_null() && choice != "null" && choice["type"] != "null");
        }
    }
    for keyword in ["items", "additionalProperties"] {
        schema.get_mut(keyword).into_iter().for_each(|part| tighten(part, &Map::new()));
    }
    let mut keys = shared.clone();
    for (key, property) in schema.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
        tighten(property, &Map::new());
        keys.insert(key.clone(), true.into());
    }
    let mut is_union = false;
    for keyword in BRANCHES {
        for branch in schema.get_mut(keyword).and_then(Value::as_array_mut).into_iter().flatten() {
            tighten(branch, &keys);
            is_union = true;
        }
    }
    if let Some(Value::Object(own)) = schema.get_mut("properties").filter(|_| !is_union) {
        for key in shared.keys() {
            own.entry(key).or_insert(true.into());
        }
        schema.entry("additionalProperties").or_insert(false.into());
    }
}
