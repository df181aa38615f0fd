//! Records as JSON, in a way that the release which wrote them would also have written.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use salve_proto::wire::Record;
use salve_proto::wire::codec::{self, FORMAT_1, Term};
use serde_json::Value;

pub(super) fn to_json(value: &(impl serde::Serialize + std::fmt::Debug)) -> serde_json::Value {
    // JSON has no maps whose keys are not text.
    serde_json::to_value(value).unwrap_or_else(|_| format!("{value:?}").into())
}

/// The fields that records have gained since format 1.
static ADDED_FIELDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| {
    let layout = codec::layout_of::<Record>().unwrap_or_default();
    layout.terms().filter(Term::is_added).map(|term| term.member).collect()
});

/// Each type's added fields. JSON names no types, so one is known by all of its fields.
static ADDED_BY_TYPE: LazyLock<BTreeMap<BTreeSet<&str>, &[&str]>> = LazyLock::new(|| {
    static LAYOUT: LazyLock<codec::Layout> =
        LazyLock::new(|| codec::layout_of::<Record>().unwrap_or_default());
    let grown = LAYOUT.terms().filter(Term::is_added).filter_map(|term| {
        let (now, first) = (LAYOUT.members(term.owner), FORMAT_1.members(term.owner));
        Some((now.iter().copied().collect(), now.get(first.len()..).filter(|_| !first.is_empty())?))
    });
    grown.collect()
});

/// An export's line. It leaves out added fields that are absent, since an earlier release compares its lines whole.
pub(super) fn rendering(record: &Record) -> Value {
    let mut value = to_json(record);
    drop_absent_additions(&mut value);
    value
}

fn drop_absent_additions(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            let has_these = |all: &BTreeSet<&str>| {
                all.len() == fields.len() && all.iter().all(|name| fields.contains_key(*name))
            };
            if let Some((_, added)) = ADDED_BY_TYPE.iter().find(|(all, _)| has_these(all)) {
                fields.retain(|name, field| !(added.contains(&name.as_str()) && is_absent(field)));
            }
            for field in fields.values_mut() {
                drop_absent_additions(field);
            }
        }
        Value::Array(items) => {
            for item in items {
                drop_absent_additions(item);
            }
        }
        _ => {}
    }
}

/// Whether an export's line says what its record holds. The release that wrote it may have lacked some fields.
pub(super) fn is_rendering(line: &Value, record: &Record) -> bool {
    let value = to_json(record);
    *line == value || is_same_but_for(&ADDED_FIELDS, line, &value)
}

fn is_same_but_for(added: &BTreeSet<&str>, line: &Value, value: &Value) -> bool {
    match (line, value) {
        (Value::Object(line), Value::Object(fields)) => {
            let is_shown = |(name, field): (&String, &Value)| match line.get(name) {
                Some(shown) => is_same_but_for(added, shown, field),
                None => added.contains(name.as_str()) && is_absent(field),
            };
            line.keys().all(|name| fields.contains_key(name)) && fields.iter().all(is_shown)
        }
        (Value::Array(line), Value::Array(items)) => {
            line.len() == items.len()
                && line.iter().zip(items).all(|(shown, item)| is_same_but_for(added, shown, item))
        }
        _ => line == value,
    }
}

fn is_absent(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_absent),
        _ => *value == 0 || *value == "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_may_lack_only_a_field_that_is_both_added_and_absent() {
        let passes =
            |line: Value, value: Value| is_same_but_for(&["kernel"].into(), &json!([line]), &json!([value]));
        assert!(passes(json!({"boot": 0}), json!({"boot": 0, "kernel": null})));
        assert!(!passes(json!({"boot": 0}), json!({"boot": 0, "kernel": "6.1"})));
        assert!(!passes(json!({"kernel": null}), json!({"boot": 0, "kernel": null})));
        assert!(!passes(json!({"boot": 1}), json!({"boot": 0, "kernel": null})));
        assert!(!passes(json!({"boot": 0, "extra": null}), json!({"boot": 0})));
    }
}
