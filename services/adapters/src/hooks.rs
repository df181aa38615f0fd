//! Redfish controllers, webhooks and Jobs: the ways to act on a host from outside Kubernetes.

pub(crate) mod address;
