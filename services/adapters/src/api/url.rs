//! Where the API server keeps each object.

use super::error::ApiError;
use crate::resource::Resource;

impl Resource {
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
    use crate::resource::{NODE, POD};

    #[test]
    fn a_name_cannot_leave_its_place_in_the_url() {
        assert_eq!(POD.object_url("db", "a-0").unwrap(), "/api/v1/namespaces/db/pods/a-0");
        assert_eq!(NODE.object_url("db", "a.b").unwrap(), "/api/v1/nodes/a.b");
        for name in ["", "..", "a/exec", "a?x=1", "a%2Fb", "a#b"] {
            assert!(POD.object_url("db", name).is_err(), "{name}");
        }
    }
}
