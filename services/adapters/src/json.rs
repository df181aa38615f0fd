//! Reads fields of manifests by dotted path. An absent or mistyped field reads as empty.

use salve_proto::wire::text::{NAME_BYTES_MAX, clipped};
use salve_proto::{Name, Timestamp};
use serde_json::Value;

pub trait Json {
    /// `Null` when any part of the path is absent.
    fn at(&self, path: &str) -> &Value;

    fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    /// `None` for empty text too.
    fn opt_text(&self, path: &str) -> Option<&str> {
        self.at(path).as_str().filter(|text| !text.is_empty())
    }

    /// A whole number, quoted or not.
    fn int(&self, path: &str) -> Option<i64> {
        integer(self.at(path))
    }

    fn flag(&self, path: &str) -> bool {
        boolean(self.at(path)).unwrap_or(false)
    }

    /// An RFC 3339 time.
    fn time(&self, path: &str) -> Option<Timestamp> {
        self.at(path).as_str()?.parse().ok()
    }

    /// The entry of this type in a list of conditions.
    fn condition(&self, path: &str, kind: &str) -> Option<&Value> {
        self.items(path).iter().find(|condition| condition.text("type") == kind)
    }

    fn items(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.at("metadata.labels").get(key).map(scalar_text)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.at("metadata.annotations").get(key).map(scalar_text)
    }
}

impl Json for Value {
    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, |value, key| &value[key])
    }
}

pub(crate) fn scalar_text(value: &Value) -> &str {
    match value {
        Value::Bool(true) => "true",
        Value::Bool(false) => "false",
        other => other.as_str().unwrap_or_default(),
    }
}

pub(crate) fn integer(value: &Value) -> Option<i64> {
    let whole = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < 1e15);
    value.as_i64().or(whole.map(|number| number as i64)).or_else(|| value.as_str()?.trim().parse().ok())
}

pub(crate) fn boolean(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_ascii_lowercase().parse().ok())
}

/// For a name whose length the API server does not check.
pub(crate) fn bounded(name: &str) -> Name {
    if name.len() <= NAME_BYTES_MAX { name.into() } else { clipped(name, NAME_BYTES_MAX).into() }
}

/// The start of someone else's text, to quote in a decision.
pub(crate) fn one_line(text: &str) -> String {
    const BYTES_MAX: usize = 300;
    let start = &text[..text.floor_char_boundary(BYTES_MAX)];
    Vec::from_iter(
        start
            .split(|letter: char| letter.is_whitespace() || letter.is_control())
            .filter(|word| !word.is_empty()),
    )
    .join(" ")
}
