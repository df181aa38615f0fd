//! Pods and their workloads.

use salve_proto::kinds::pods::WorkloadPolicySpec;
use salve_proto::wire::Body;
use serde_json::Value;

use crate::{Invalid, Watched};

pub(crate) const KINDS: &[Watched] = &[];

pub(crate) fn policy(_object: &Value, _spec: &WorkloadPolicySpec) -> Result<Body, Invalid> {
    Err(Invalid::new("kind", "not supported yet"))
}
