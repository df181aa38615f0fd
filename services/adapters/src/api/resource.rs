//! Kinds of Kubernetes objects, and their URLs.

use std::borrow::Cow;
use std::fmt;

use super::ApiError;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

pub const CLAIM: Resource = Resource::new("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
pub const CONFIG_MAP: Resource = Resource::new("", "v1", "ConfigMap", "configmaps", true);
pub const EVENT: Resource = Resource::new("", "v1", "Event", "events", true);
pub const NODE: Resource = Resource::new("", "v1", "Node", "nodes", false);
pub const POD: Resource = Resource::new("", "v1", "Pod", "pods", true);
pub const SECRET: Resource = Resource::new("", "v1", "Secret", "secrets", true);
pub const SERVICE: Resource = Resource::new("", "v1", "Service", "services", true);
pub const VOLUME: Resource = Resource::new("", "v1", "PersistentVolume", "persistentvolumes", false);

impl Resource {
    pub const fn new(
        group: &'static str,
        version: &'static str,
        kind: &'static str,
        plural: &'static str,
        namespaced: bool,
    ) -> Self {
        Self {
            group: Cow::Borrowed(group),
            version: Cow::Borrowed(version),
            kind: Cow::Borrowed(kind),
            plural: Cow::Borrowed(plural),
            namespaced,
        }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.to_string()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    /// An empty namespace means all of them.
    pub(super) fn collection_url(&self, namespace: &str) -> Result<String, ApiError> {
        let mut url = version_url(&self.group, &self.version)?;
        if self.namespaced && !namespace.is_empty() {
            url = format!("{url}/namespaces/{}", segment(namespace)?);
        }
        Ok(format!("{url}/{}", segment(&self.plural)?))
    }

    pub(super) fn object_url(&self, namespace: &str, name: &str) -> Result<String, ApiError> {
        Ok(format!("{}/{}", self.collection_url(namespace)?, segment(name)?))
    }
}

/// As RBAC and kubectl name it, such as `machines.cluster.x-k8s.io`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() {
            f.write_str(&self.plural)
        } else {
            write!(f, "{}.{}", self.plural, self.group)
        }
    }
}

/// Splits `apiVersion` into group and version.
pub fn group_version(api_version: &str) -> (&str, &str) {
    api_version.rsplit_once('/').unwrap_or(("", api_version))
}

pub(super) fn version_url(group: &str, version: &str) -> Result<String, ApiError> {
    match group {
        "" => Ok(format!("/api/{}", segment(version)?)),
        _ => Ok(format!("/apis/{}/{}", segment(group)?, segment(version)?)),
    }
}

/// Names come from policies and commands, and must not steer a request to another URL.
fn segment(name: &str) -> Result<&str, ApiError> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte));
    if is_plain && !name.trim_matches('.').is_empty() {
        Ok(name)
    } else {
        Err(ApiError::Unusable(format!("{name:?} is not a Kubernetes name")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_place_in_the_url() {
        assert_eq!(POD.object_url("db", "a-0").unwrap(), "/api/v1/namespaces/db/pods/a-0");
        assert_eq!(NODE.object_url("db", "a.b").unwrap(), "/api/v1/nodes/a.b");
        for name in ["", "..", "a/exec", "a?x=1", "a%2Fb", "a#b"] {
            assert!(POD.object_url("db", name).is_err(), "{name}");
        }
    }
}
