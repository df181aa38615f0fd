//! The metadata that every kind shares.

use std::borrow::Cow;

use salve_proto::wire::{Kind, Labels, Meta};
use serde_json::Value;

use crate::json::{Json, scalar_text};

pub const PAUSED: &str = "salve.dev/paused";

pub fn of(kind: Kind, object: &Value) -> Meta {
    let name = text(object.at("metadata.name"));
    let labels = object.at("metadata.labels").as_object().into_iter().flatten();
    let labels: Vec<_> = labels.map(|(key, value)| (key.as_str(), text(value))).collect();
    Meta {
        uid: object.text("metadata.uid").into(),
        labels: Labels::new(&name, labels.iter().map(|(key, value)| (*key, value.as_ref()))),
        created: object.time("metadata.creationTimestamp").unwrap_or_default(),
        deleting: object.time("metadata.deletionTimestamp"),
        paused: is_paused(object),
        ..Meta::new(kind, &text(object.at("metadata.namespace")), &name)
    }
}

/// Any value but `false` pauses, so that a slip of the hand errs on the safe side.
pub fn is_paused(object: &Value) -> bool {
    object.annotation(PAUSED).is_some_and(is_on)
}

pub(crate) fn is_on(value: &str) -> bool {
    !value.trim().eq_ignore_ascii_case("false")
}

/// The owner reference of the object's controller.
pub fn controller(object: &Value) -> Option<&Value> {
    object.items("metadata.ownerReferences").iter().find(|owner| owner.flag("controller"))
}

/// A label such as `rack: 7` is often left unquoted.
fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Number(number) => number.to_string().into(),
        other => scalar_text(other).into(),
    }
}
