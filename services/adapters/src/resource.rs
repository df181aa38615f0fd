//! Kinds of Kubernetes objects.

use std::borrow::Cow;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub group: Cow<'static, str>,
    pub version: Cow<'static, str>,
    pub kind: Cow<'static, str>,
    pub plural: Cow<'static, str>,
    pub namespaced: bool,
}

pub const CLAIM: Resource = Resource::new("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims", true);
pub const CLUSTER_VERSION: Resource =
    Resource::new("config.openshift.io", "v1", "ClusterVersion", "clusterversions", false);
pub const CONFIG_MAP: Resource = Resource::new("", "v1", "ConfigMap", "configmaps", true);
pub const CRON_JOB: Resource = Resource::new("batch", "v1", "CronJob", "cronjobs", true);
pub const EVENT: Resource = Resource::new("", "v1", "Event", "events", true);
pub const JOB: Resource = Resource::new("batch", "v1", "Job", "jobs", true);
pub const LEASE: Resource = Resource::new("coordination.k8s.io", "v1", "Lease", "leases", true);
pub const NODE: Resource = Resource::new("", "v1", "Node", "nodes", false);
pub const POD: Resource = Resource::new("", "v1", "Pod", "pods", true);
pub const SECRET: Resource = Resource::new("", "v1", "Secret", "secrets", true);
pub const SERVICE: Resource = Resource::new("", "v1", "Service", "services", true);
pub const VOLUME: Resource = Resource::new("", "v1", "PersistentVolume", "persistentvolumes", false);
pub const VOLUME_ATTACHMENT: Resource =
    Resource::new("storage.k8s.io", "v1", "VolumeAttachment", "volumeattachments", false);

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
