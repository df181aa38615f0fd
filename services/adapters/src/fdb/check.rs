//! What `salve check` says of a FoundationDBCluster.

use std::collections::BTreeSet;

use salve_proto::wire::fdb::{FaultDomain, argument_name, is_monitor_only};

use super::cluster::{cluster, custom_parameters, key_of};
use crate::input::document::Document;
use crate::json::Json;
use crate::problem::Problem;

/// The operator refuses these, and then reconciles nothing at all.
const RESERVED: [&str; 4] = ["cluster_file", "datadir", "group", "user"];

pub(crate) fn check(document: &Document) -> Vec<Problem> {
    let (mut problems, mut seen) = (Vec::new(), BTreeSet::new());
    for (class, index, entry) in custom_parameters(&document.value) {
        let (key, name) = (key_of(entry), argument_name(key_of(entry)));
        let refusal = if RESERVED.contains(&name.as_str()) {
            Some(format!("{key} is the operator's to set, and it reconciles nothing while this is here"))
        } else {
            (!seen.insert((class, name))).then(|| format!("{key} is given twice"))
        };
        let field = format!("spec.processes.{class}.customParameters[{index}]");
        problems.extend(fault(entry).or(refusal).map(|message| document.error(&field, message)));
    }
    let cluster = cluster(&document.value);
    let needed = cluster.redundancy.coordinators(cluster.regions);
    match (cluster.fault_domain, document.value.int("spec.faultDomain.zoneCount")) {
        (FaultDomain::Fixed(_), Some(zones)) if zones > 0 && zones < needed.into() => {
            let mode = cluster.redundancy.name();
            let message = format!(
                "too-few-zones: {mode} needs {needed} coordinators, one per zone, and there are {zones} zones"
            );
            problems.push(document.error("spec.faultDomain.zoneCount", message));
        }
        (FaultDomain::NodeLabel { key, reported: false }, _) => {
            let message = format!(
                "without valueFrom each node is a zone, so all replicas of a range may share one {key}"
            );
            problems.push(document.warning("spec.faultDomain.key", message));
        }
        _ => {}
    }
    problems
}

/// What is wrong with one entry of `customParameters`. It never repeats the value.
pub(super) fn fault(entry: &str) -> Option<String> {
    let key = key_of(entry);
    if is_monitor_only(key) {
        Some(format!(
            "monitor-only-parameter: {key} is fdbmonitor's. On the split image it never reaches fdbserver, so the \
             process looks incorrect for ever. On the unified image it does, and fdbserver exits. Take it out"
        ))
    } else {
        (key.is_empty() || !entry.contains('=')).then(|| "expected name=value".to_owned())
    }
}
