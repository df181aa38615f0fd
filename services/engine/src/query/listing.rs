//! Which part of the fleet, and which part of a list, an answer covers.

use std::collections::BTreeSet;

use salve_proto::Name;
use salve_proto::wire::Reach;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The clusters that someone may see: all by default. What belongs to the whole fleet is in no list of names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clusters(Option<BTreeSet<String>>);

impl Clusters {
    pub const ALL: &Self = &Self(None);

    pub fn named(names: impl IntoIterator<Item = String>) -> Self {
        Self(Some(names.into_iter().collect()))
    }

    /// `None` for all.
    pub fn names(&self) -> Option<&BTreeSet<String>> {
        self.0.as_ref()
    }

    pub fn is_all(&self) -> bool {
        self.0.is_none()
    }

    pub fn contains(&self, cluster: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(cluster))
    }

    /// An empty list means every cluster, as it does in a policy or a campaign.
    pub fn contains_all(&self, list: &[impl AsRef<str>]) -> bool {
        self.is_all() || !list.is_empty() && list.iter().all(|cluster| self.contains(cluster.as_ref()))
    }

    /// Only this cluster, if one is given and it is among these.
    #[must_use]
    pub fn narrowed_to(&self, cluster: Option<&str>) -> Self {
        match cluster {
            Some(cluster) => Self::named(self.contains(cluster).then(|| cluster.to_owned())),
            None => self.clone(),
        }
    }
}

/// `None` for a pause that reaches into every cluster.
pub fn cluster_of(reach: &Reach) -> Option<&Name> {
    match reach {
        Reach::Fleet => None,
        Reach::Cluster(name) => Some(name),
        Reach::Policy { cluster, .. } => cluster.as_ref(),
        Reach::Target(target) => Some(&target.cluster),
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    /// How many there are, on all pages together.
    pub total: usize,
    pub items: Vec<T>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { total: 0, items: Vec::new() }
    }
}

/// One page of the rows that fit a search.
#[derive(Clone, Debug)]
pub struct Window {
    search: String,
    pub offset: usize,
    pub limit: usize,
}

impl Window {
    pub const EVERYTHING: Self = Self { search: String::new(), offset: 0, limit: usize::MAX };

    pub fn new(search: &str, offset: usize, limit: usize) -> Self {
        Self { search: search.trim().to_ascii_lowercase(), offset, limit }
    }

    /// Whether the search is a part of one of these words, in any case: a phone capitalizes what is typed.
    pub fn fits(&self, words: &[&str]) -> bool {
        let has_part = |word: &&str| match word.bytes().any(|byte| byte.is_ascii_uppercase()) {
            true => word.to_ascii_lowercase().contains(&self.search),
            false => word.contains(&self.search),
        };
        self.search.is_empty() || words.iter().any(has_part)
    }

    /// Counts every row, and describes only those on the page.
    pub fn page<T, U>(
        &self,
        rows: impl IntoIterator<Item = T>,
        mut describe: impl FnMut(T) -> Option<U>,
    ) -> Page<U> {
        let mut page = Page::default();
        for row in rows {
            if page.total >= self.offset && page.total - self.offset < self.limit {
                page.items.extend(describe(row));
            }
            page.total += 1;
        }
        page
    }
}
