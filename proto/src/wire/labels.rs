//! Labels, and the selectors that match them.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Name;

/// Sorted by key. A value that is the object's own name, like a node's hostname, is left out, so that
/// all the members of a pool can share one copy.
#[derive(Clone, Debug, Default, Eq, Serialize, Deserialize)]
pub struct Labels(Arc<[(Name, Option<Name>)]>);

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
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
        let stored = |(key, value): (&str, &str)| (key.into(), (value != own_name).then(|| value.into()));
        let mut labels: Vec<(Name, Option<Name>)> = labels.into_iter().map(stored).collect();
        labels.sort();
        Self(labels.into())
    }

    pub(super) fn get<'a>(&'a self, key: &str, own_name: &'a str) -> Option<&'a str> {
        let (_, value) = self.0.iter().find(|(known, _)| known == key)?;
        Some(value.as_deref().unwrap_or(own_name))
    }

    /// How many values share this copy.
    pub fn holders(&self) -> usize {
        Arc::strong_count(&self.0)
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
