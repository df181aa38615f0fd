//! Which kinds a cluster serves. Anyone may ask, so a missing CRD is told apart from a missing permission.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use http::Method;
use serde_json::Value;

use super::client::{Api, found};
use super::error::ApiError;
use super::url::version_url;
use crate::json::Json;
use crate::resource::Resource;
use crate::watched::Watched;

/// Asks for each group version once; make a new one to see new CRDs.
pub struct Discovery<'a> {
    api: &'a Api,
    groups: Value,
    resources: BTreeMap<String, Value>,
}

impl Api {
    pub async fn discover(&self) -> Result<Discovery<'_>, ApiError> {
        Ok(Discovery {
            api: self,
            groups: self.send(Method::GET, "/apis", None).await?,
            resources: BTreeMap::new(),
        })
    }

    /// The kind in the first of `versions` that serves it.
    pub async fn resolve(
        &self,
        group: &str,
        versions: &[&str],
        kind: &str,
    ) -> Result<Option<Resource>, ApiError> {
        self.discover().await?.find(group, versions, kind).await
    }
}

impl Discovery<'_> {
    /// The kind in the first of `versions` that serves it.
    pub async fn find(
        &mut self,
        group: &str,
        versions: &[&str],
        kind: &str,
    ) -> Result<Option<Resource>, ApiError> {
        for version in versions {
            if !self.serves(group, version) {
                continue;
            }
            let list = match self.resources.entry(version_url(group, version)?) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => {
                    let list = found(self.api.send(Method::GET, entry.key(), None).await)?;
                    entry.insert(list.unwrap_or_default())
                }
            };
            let is_wanted = |entry: &&Value| entry.text("kind") == kind && !entry.text("name").contains('/');
            if let Some(entry) = list.items("resources").iter().find(is_wanted) {
                return Ok(Some(Resource {
                    group: group.to_owned().into(),
                    version: (*version).to_owned().into(),
                    kind: kind.to_owned().into(),
                    plural: entry.text("name").to_owned().into(),
                    namespaced: entry.flag("namespaced"),
                }));
            }
        }
        Ok(None)
    }

    fn serves(&self, group: &str, version: &str) -> bool {
        let named = self.groups.items("groups").iter().filter(|served| served.text("name") == group);
        group.is_empty()
            || named
                .flat_map(|served| served.items("versions"))
                .any(|served| served.text("version") == version)
    }
}

impl Watched {
    /// `None` when the cluster does not serve this kind.
    pub async fn resolve(&self, discovery: &mut Discovery<'_>) -> Result<Option<Resource>, ApiError> {
        discovery.find(self.group, self.versions, self.kind.as_str()).await
    }
}
