//! The UID of a Kubernetes object.

use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

use crate::Name;

/// An API server gives UUIDs, kept as 16 bytes. A saved file may hold any text, or none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uid(Form);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
enum Form {
    Uuid(Uuid),
    Text(Name),
}

impl Uid {
    pub fn is_empty(&self) -> bool {
        matches!(&self.0, Form::Text(text) if text.is_empty())
    }
}

impl Default for Uid {
    fn default() -> Self {
        Self(Form::Text(Name::default()))
    }
}

impl From<&str> for Uid {
    fn from(text: &str) -> Self {
        // Only the canonical spelling prints back as it was given.
        let canonical = |id: &Uuid| id.hyphenated().encode_lower(&mut Uuid::encode_buffer()) == text;
        Self(Uuid::try_parse(text).ok().filter(canonical).map_or_else(|| Form::Text(text.into()), Form::Uuid))
    }
}

impl From<Uuid> for Uid {
    fn from(id: Uuid) -> Self {
        Self(Form::Uuid(id))
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Form::Uuid(id) => id.fmt(f),
            Form::Text(text) => f.write_str(text),
        }
    }
}

impl Serialize for Uid {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { self.0.serialize(to) }
    }
}

impl<'de> Deserialize<'de> for Uid {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            Ok(String::deserialize(from)?.as_str().into())
        } else {
            Form::deserialize(from).map(Self)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_prints_back_unchanged() {
        for text in ["0f8fad5b-d9cb-469f-a165-70867728950e", "0F8FAD5BD9CB469FA16570867728950E", "m-1", ""] {
            assert_eq!(Uid::from(text).to_string(), text);
        }
    }
}
