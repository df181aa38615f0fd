//! What a JSON Schema no longer keeps of an older one. Patterns, formats and bounds are not compared.

use std::collections::BTreeSet;

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    /// Salve reads it, so it may not ask for more.
    Input,
    /// Salve writes it, so it may not promise less.
    Output,
}

/// Two documents, in which `$ref`s are looked up.
pub struct Comparison<'a> {
    pub frozen: &'a Value,
    pub today: &'a Value,
    pub flow: Flow,
}

impl Comparison<'_> {
    /// Compares the schemas that are at this JSON pointer in both.
    pub fn breaks_at(&self, pointer: &str) -> Vec<String> {
        self.breaks(pointer, self.frozen.pointer(pointer).expect(pointer), self.today.pointer(pointer))
    }

    pub fn breaks(&self, path: &str, old: &Value, new: Option<&Value>) -> Vec<String> {
        let Some(new) = new else { return vec![format!("{path} is gone")] };
        let (old, new) = (choices(self.frozen, old), choices(self.today, new));
        let mut found = Vec::new();
        for old in &old {
            let fitting = new.iter().filter(|new| ["type", "const"].iter().all(|key| admits(new, old, key)));
            match fitting.map(|new| self.inner_breaks(path, old, new)).min_by_key(Vec::len) {
                Some(breaks) => found.extend(breaks),
                None => found
                    .push(format!("{path} no longer allows {}", old.get("const").unwrap_or(&old["type"]))),
            }
        }
        for new in &new {
            if self.flow == Flow::Output && !old.iter().any(|old| admits(old, new, "type")) {
                found.push(format!("{path} may now be {}", new["type"]));
            }
        }
        found
    }

    fn inner_breaks(&self, path: &str, old: &Value, new: &Value) -> Vec<String> {
        let mut found = Vec::new();
        for (name, schema) in old["properties"].as_object().into_iter().flatten() {
            found.extend(self.breaks(&format!("{path}.{name}"), schema, new["properties"].get(name)));
        }
        for key in ["items", "additionalProperties"] {
            if old[key].is_object() {
                found.extend(self.breaks(&format!("{path}[]"), &old[key], new.get(key)));
            }
        }
        let (was_required, is_required) = (required(old), required(new));
        for name in is_required.difference(&was_required) {
            if self.flow == Flow::Input || old["properties"].get(name).is_some() {
                found.push(format!("{path}.{name} is now required"));
            }
        }
        if self.flow == Flow::Output {
            found.extend(
                was_required.difference(&is_required).map(|name| format!("{path}.{name} may now be absent")),
            );
        }
        found
    }
}

fn admits(wider: &Value, narrower: &Value, key: &str) -> bool {
    wider.get(key).is_none_or(|value| narrower.get(key) == Some(value))
}

fn required(schema: &Value) -> BTreeSet<&str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
}

/// The alternatives of a schema, each with at most one type and one value.
fn choices(document: &Value, schema: &Value) -> Vec<Value> {
    if let Some(reference) = schema["$ref"].as_str() {
        return choices(document, document.pointer(&reference[1..]).expect(reference));
    }
    for key in ["anyOf", "oneOf", "allOf"] {
        if let Some(parts) = schema[key].as_array() {
            assert!(key != "allOf" || parts.len() == 1, "an allOf of several schemas cannot be compared");
            return parts.iter().flat_map(|part| choices(document, part)).collect();
        }
    }
    for (list, single) in [("type", "type"), ("enum", "const")] {
        if let Some(values) = schema[list].as_array() {
            let narrowed = |value| {
                let mut narrowed = schema.clone();
                narrowed.as_object_mut().unwrap().remove(list);
                narrowed[single] = json!(value);
                choices(document, &narrowed)
            };
            return values.iter().flat_map(narrowed).collect();
        }
    }
    vec![schema.clone()]
}
