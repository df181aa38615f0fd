//! Labels, and the selectors that match them.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Name;

/// Sorted by key. A value that is the object's own name, like a node's hostname, is left out, so that
/// all the members of a pool can share one copy.
///
/// They are one text, which is decoded and compared many times faster than a dozen. Before each key and each value
/// stands a character whose number is its length plus one, or zero for a value that is left out.
#[derive(Clone, Default, Eq)]
pub struct Labels(Arc<str>);

/// The longest whose length is a character. Kubernetes allows 317 bytes in a key and 63 in a value.
const TEXT_MAX: usize = 0xD7FE;

fn push_text(packed: &mut String, text: Option<&str>) {
    let text = text.map(|text| &text[..text.floor_char_boundary(TEXT_MAX)]);
    packed.extend(char::from_u32(text.map_or(0, |text| text.len() as u32 + 1)));
    packed.extend(text);
}

/// `None` at the end, and where the text is damaged.
fn take_text<'a>(packed: &mut &'a str) -> Option<Option<&'a str>> {
    let mut characters = packed.chars();
    let length = (characters.next()? as usize).checked_sub(1);
    let (text, rest) = characters.as_str().split_at_checked(length.unwrap_or(0))?;
    *packed = rest;
    Some(length.map(|_| text))
}

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Hash for Labels {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl Ord for Labels {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) { Ordering::Equal } else { self.0.cmp(&other.0) }
    }
}

impl PartialOrd for Labels {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Labels {
    pub fn new<'a>(own_name: &str, labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self::pack(
            labels.into_iter().map(|(key, value)| (key, (value != own_name).then_some(value))).collect(),
        )
    }

    fn pack(mut labels: Vec<(&str, Option<&str>)>) -> Self {
        labels.sort_unstable();
        let mut packed = String::new();
        for (key, value) in labels {
            push_text(&mut packed, Some(key));
            push_text(&mut packed, value);
        }
        Self(packed.into())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let mut rest = &*self.0;
        std::iter::from_fn(move || Some((take_text(&mut rest)??, take_text(&mut rest)?)))
    }

    pub(super) fn get<'a>(&'a self, key: &str, own_name: &'a str) -> Option<&'a str> {
        let (_, value) = self.iter().find(|(known, _)| *known == key)?;
        Some(value.unwrap_or(own_name))
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    /// How many values share this copy.
    pub fn holders(&self) -> usize {
        Arc::strong_count(&self.0)
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_seq(self.iter()) } else { to.serialize_str(&self.0) }
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if !from.is_human_readable() {
            return Ok(Self(<&str>::deserialize(from)?.into()));
        }
        let labels = Vec::<(String, Option<String>)>::deserialize(from)?;
        Ok(Self::pack(labels.iter().map(|(key, value)| (key.as_str(), value.as_deref())).collect()))
    }
}

/// Matches when every requirement does, so an empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Requirement {
    pub key: Name,
    pub operator: Operator,
    pub values: Vec<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Requirement {
    pub fn equals(key: &str, value: &str) -> Self {
        Self { key: key.into(), operator: Operator::In, values: vec![value.into()] }
    }
}

impl Selector {
    pub fn equals<'a>(labels: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self(labels.into_iter().map(|(key, value)| Requirement::equals(key, value)).collect())
    }

    pub fn matches(&self, meta: &super::Meta) -> bool {
        self.0.iter().all(|Requirement { key, operator, values }| {
            let found = meta.label(key);
            let listed = || found.is_some_and(|found| values.iter().any(|value| value == found));
            match operator {
                Operator::In => listed(),
                Operator::NotIn => !listed(),
                Operator::Exists => found.is_some(),
                Operator::DoesNotExist => found.is_none(),
            }
        })
    }
}

/// As the API server's `labelSelector` takes it.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = self.0.iter().map(|Requirement { key, operator, values }| match operator {
            Operator::In => format!("{key} in ({})", values.join(",")),
            Operator::NotIn => format!("{key} notin ({})", values.join(",")),
            Operator::Exists => key.to_string(),
            Operator::DoesNotExist => format!("!{key}"),
        });
        f.write_str(&terms.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::wire::codec;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_label_is_found_again_in_either_encoding(
            given in prop::collection::btree_map("(?s).{0,200}", "own|(?s).{0,200}", 0..6),
        ) {
            let labels = Labels::new("own", given.iter().map(|(key, value)| (key.as_str(), value.as_str())));
            let binary: Labels = codec::decode(&codec::encode(&labels).unwrap()).unwrap();
            let json: Labels = serde_json::from_str(&serde_json::to_string(&labels).unwrap()).unwrap();
            prop_assert!(binary == labels && json == labels && labels.iter().count() == given.len());
            for (key, value) in &given {
                prop_assert_eq!(labels.get(key, "own"), Some(value.as_str()));
            }
        }
    }

    #[test]
    fn a_length_that_overruns_or_splits_a_character_ends_the_labels() {
        for damage in ["\u{9}short", "\u{2}é", "\u{0}"] {
            let labels = Labels(format!("\u{2}a\u{2}b{damage}").into());
            assert_eq!(Vec::from_iter(labels.iter()), [("a", Some("b"))]);
        }
    }
}
