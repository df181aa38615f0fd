//! Decodes an object without its bulkiest parts, which no rule reads.

use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

/// Field managers and cached images are most of a kubelet's heartbeat.
pub(super) struct Lean(pub Value);

impl<'de> Deserialize<'de> for Lean {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Part::Object.deserialize(deserializer).map(Lean)
    }
}

#[derive(Clone, Copy)]
enum Part {
    Object,
    Metadata,
    Status,
}

impl<'de> DeserializeSeed<'de> for Part {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Part {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object")
    }

    fn visit_unit<E: Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    /// The `status` of a watch's error is text.
    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let value = match (self, key.as_str()) {
                (Self::Object, "metadata") => entries.next_value_seed(Self::Metadata)?,
                (Self::Object, "status") => entries.next_value_seed(Self::Status)?,
                (Self::Metadata, "managedFields") | (Self::Status, "images") => {
                    entries.next_value::<IgnoredAny>()?;
                    continue;
                }
                _ => entries.next_value()?,
            };
            map.insert(key, value);
        }
        Ok(Value::Object(map))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Lean;

    #[test]
    fn only_field_managers_and_cached_images_are_left_out() {
        let node = json!({
            "metadata": {"name": "a", "managedFields": [{}]},
            "spec": {"images": 1},
            "status": {"images": [{}], "phase": "x"},
        });
        let Lean(lean) = serde_json::from_str(&node.to_string()).unwrap();
        assert_eq!(lean, json!({"metadata": {"name": "a"}, "spec": {"images": 1}, "status": {"phase": "x"}}));
    }
}
