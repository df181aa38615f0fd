use std::collections::BTreeSet;
use std::sync::LazyLock;

use salve_proto::wire::Record;
use salve_proto::wire::codec::{self, Term};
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
