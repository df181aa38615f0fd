//! Projects a FoundationDBCluster.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::Selector;
use salve_proto::wire::fdb::{self, Cluster, FaultDomain, Group, Redundancy, RolloutStop};
use salve_proto::{Name, Span, Timestamp};
use serde_json::{Value, json};

use super::{arguments, status};
use crate::json::Json;

/// The groups that Salve has put on the cluster object's lists, separated by commas. It takes no other off.
pub const LISTED_ANNOTATION: &str = "salve.dev/listed-groups";
pub const BLOCKED_ANNOTATION: &str = "salve.dev/blocked-groups";
/// JSON: `newestPod`, and the `automationOptions` that Salve replaced to stop a rollout.
pub const STOP_ANNOTATION: &str = "salve.dev/rollout-stopped";

/// The operator replaces a group that has had one of these for long enough.
const FAILURES: [&str; 11] = [
    "MissingPVC",
    "MissingPod",
    "MissingProcesses",
    "MissingService",
    "NodeTaintReplacing",
    "PodFailing",
    "PodPending",
    "ProcessHasHighRunLoopBusy",
    "ProcessHasIOError",
    "ProcessIsMarkedAsExcluded",
    "SidecarUnreachable",
];

pub fn cluster(object: &Value) -> Cluster {
    let spec = object.at("spec");
    let seconds = |path| spec.int(path).and_then(|it| it.try_into().ok()).map(Span::seconds);
    let label = |path, default| spec.items(path).first().and_then(Value::as_str).unwrap_or(default).into();
    let strings = ["spec.seedConnectionString", "status.connectionString"].map(|path| object.text(path));
    let redundancy =
        Redundancy::parse(spec.text("databaseConfiguration.redundancy_mode")).unwrap_or_default();
    let regions =
        spec.int("databaseConfiguration.usable_regions").and_then(|it| it.try_into().ok()).unwrap_or(1);
    let groups: Vec<_> = object.items("status.processGroups").iter().map(|it| group(object, it)).collect();
    let listed: BTreeSet<_> =
        noted(object, LISTED_ANNOTATION).chain(noted(object, BLOCKED_ANNOTATION)).collect();
    let priority = |it: &Value| (it.text("processClass").into(), it.int("priority").unwrap_or(0));
    let monitor_only =
        custom_parameters(object).map(|(_, _, it)| key_of(it)).filter(|key| fdb::is_monitor_only(key));
    Cluster {
        selector: Selector::equals(match_labels(object)),
        group_label: label("labels.processGroupIDLabels", fdb::GROUP_LABEL),
        class_label: label("labels.processClassLabels", fdb::CLASS_LABEL),
        skip: spec.flag("skip"),
        redundancy,
        regions,
        partial: !strings[0].is_empty()
            || spec.opt_text("dataHall").is_some()
            || !spec.items("databaseConfiguration.regions").is_empty()
            || matches!(fault_domain(spec), FaultDomain::Fixed(_)),
        fault_domain: fault_domain(spec),
        coordinator_classes: spec.items("coordinatorSelection").iter().map(priority).collect(),
        parameters: parameters(spec),
        monitor_only: monitor_only.map(Name::from).collect::<BTreeSet<_>>().into_iter().collect(),
        upgrading: object.opt_text("status.runningVersion").is_some_and(|it| it != spec.text("version")),
        minimum_uptime: seconds("minimumUptimeSecondsForBounce")
            .filter(|uptime| *uptime > Span::ZERO)
            .unwrap_or(fdb::DEFAULT_MINIMUM_UPTIME),
        failure_time: seconds("automationOptions.replacements.failureDetectionTimeSeconds")
            .unwrap_or(fdb::DEFAULT_FAILURE_TIME),
        identities: strings.into_iter().filter_map(status::identity).collect(),
        bootstrapped: !strings[1].is_empty(),
        updates_off: spec.text("automationOptions.deletionMode") == "None",
        rollout_stop: rollout_stop(object),
        leftovers: listed
            .into_iter()
            .filter(|id| !groups.iter().any(|it| it.id == *id && it.marked && !it.without_exclusion))
            .map(Name::from)
            .collect(),
        groups,
        upgrade_blocked: *spec.at("automationOptions.killProcesses") == false && changes_protocol(object),
    }
}

/// Versions speak the same protocol if they differ only in their third number.
fn changes_protocol(object: &Value) -> bool {
    let protocol = |path| semver::Version::parse(object.text(path)).ok().map(|it| (it.major, it.minor));
    protocol("status.runningVersion").zip(protocol("spec.version")).is_some_and(|(from, to)| from != to)
}

/// The labels of a cluster object's pods and claims.
pub fn match_labels(object: &Value) -> Vec<(&str, &str)> {
    let given = object.at("spec.labels.matchLabels").as_object().into_iter().flatten();
    let given: Vec<_> = given.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?))).collect();
    if given.is_empty() { vec![(fdb::CLUSTER_LABEL, object.text("metadata.name"))] } else { given }
}

pub fn noted<'a>(object: &'a Value, annotation: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    object.annotation(annotation).unwrap_or_default().split(',').filter(|id| !id.is_empty())
}

/// The merge patch that gives the operator its own `automationOptions` back.
pub fn resume_patch(object: &Value) -> Option<Value> {
    let before = stop_note(object)?;
    let option = |name| before.at("automationOptions")[name].clone();
    Some(json!({"spec": {"automationOptions": {
        "deletionMode": option("deletionMode"),
        "maxConcurrentReplacements": option("maxConcurrentReplacements"),
    }}}))
}

/// Each entry with its class and its place in that class's list.
pub(super) fn custom_parameters(object: &Value) -> impl Iterator<Item = (&str, usize, &str)> {
    object.at("spec.processes").as_object().into_iter().flatten().flat_map(|(class, settings)| {
        let entries = settings.items("customParameters").iter().enumerate();
        entries.filter_map(move |(index, entry)| Some((class.as_str(), index, entry.as_str()?)))
    })
}

pub(super) fn key_of(parameter: &str) -> &str {
    parameter.split('=').next().unwrap_or_default().trim()
}

/// A class's own list replaces the general one whole, even when it is empty.
fn parameters(spec: &Value) -> BTreeMap<Name, fdb::Arguments> {
    let mut by_class = BTreeMap::from([("general".into(), fdb::Arguments::new())]);
    for (class, settings) in spec.at("processes").as_object().into_iter().flatten() {
        if let Some(entries) = settings.at("customParameters").as_array() {
            by_class.insert(class.into(), arguments::of_parameters(entries.iter().filter_map(Value::as_str)));
        }
    }
    by_class
}

fn fault_domain(spec: &Value) -> FaultDomain {
    match spec.text("faultDomain.key") {
        "" | "kubernetes.io/hostname" => FaultDomain::Node,
        "foundationdb.org/none" => FaultDomain::Pod,
        "foundationdb.org/kubernetes-cluster" => FaultDomain::Fixed(spec.text("faultDomain.value").into()),
        key => FaultDomain::NodeLabel {
            key: key.into(),
            reported: !matches!(spec.text("faultDomain.valueFrom"), "" | "spec.nodeName"),
        },
    }
}

fn stop_note(object: &Value) -> Option<Value> {
    serde_json::from_str(object.annotation(STOP_ANNOTATION)?).ok()
}

fn rollout_stop(object: &Value) -> Option<RolloutStop> {
    Some(RolloutStop {
        newest_pod: stop_note(object)?.text("newestPod").parse().ok()?,
        resume_patch: resume_patch(object)?.to_string(),
    })
}

fn group(object: &Value, listed: &Value) -> Group {
    let (id, class) = (listed.text("processGroupID"), listed.text("processClass"));
    let number = id.rsplit('-').next().unwrap_or_default();
    let pod = format!("{}-{class}-{number}", object.text("metadata.name")).replace('_', "-");
    let is_on = |list| object.items(list).iter().any(|entry| entry == id);
    let conditions = listed.items("processGroupConditions");
    let has = |kind| conditions.iter().any(|condition| condition.text("type") == kind);
    let failures = conditions.iter().filter(|condition| FAILURES.contains(&condition.text("type")));
    let without_exclusion = is_on("spec.processGroupsToRemoveWithoutExclusion");
    let marked_at = listed.text("removalTimestamp").parse().ok();
    Group {
        id: id.into(),
        class: class.into(),
        claim: fdb::is_stateful(class).then(|| format!("{pod}-data").into()),
        pod: pod.into(),
        zone: listed.opt_text("faultDomain").map(Name::from),
        addresses: listed.items("addresses").iter().filter_map(Value::as_str).map(Name::from).collect(),
        marked: marked_at.is_some() || without_exclusion || is_on("spec.processGroupsToRemove"),
        marked_at,
        called_drained: listed.opt_text("exclusionTimestamp").is_some() || listed.flag("exclusionSkipped"),
        // Test processes hold nothing, and the operator never excludes them.
        without_exclusion: without_exclusion || (marked_at.is_some() && class == "test"),
        blocked: is_on("spec.buggify.blockRemoval"),
        blocked_by_salve: is_on("spec.buggify.blockRemoval")
            && noted(object, BLOCKED_ANNOTATION).any(|it| it == id),
        failing_since: failures.filter_map(|it| it.int("timestamp")).min().map(Timestamp::from_seconds),
        outdated_pod: has("IncorrectPodSpec"),
        outdated_config: has("IncorrectConfigMap"),
        bounce_forbidden: is_on("spec.buggify.ignoreDuringRestart"),
    }
}
