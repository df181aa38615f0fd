//! Pods, their workloads, and WorkloadPolicy.

use salve_proto::kinds::pods::WorkloadPolicySpec;
use salve_proto::wire::pods::{
    Container, ContainerState, DisruptionBudget, Object, Owner, Phase, Pod, Policy, Run, Workload,
};
use salve_proto::wire::{Amount, Body, Rounding};
use salve_proto::{Name, Span};
use serde_json::Value;

use crate::json::{Json, bounded};
use crate::strict;
use crate::strict::Invalid;

const DEFAULT_TIMEOUT: Span = Span::minutes(5);
const REVISION_ANNOTATIONS: [&str; 2] =
    ["deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"];

fn body(object: Object) -> Result<Body, Invalid> {
    Ok(Body::Pods(Box::new(object)))
}

pub(crate) fn project_pod(object: &Value) -> Result<Body, Invalid> {
    body(Object::Pod(pod(object)))
}

pub(crate) fn project_policy(object: &Value) -> Result<Body, Invalid> {
    let spec: WorkloadPolicySpec = strict::spec(object)?;
    body(Object::Policy(Policy {
        selector: crate::policy::fields::selector(&spec.selector)?,
        max_unhealthy: spec
            .max_unhealthy
            .map_or(Amount::Percent(100, Rounding::Down), |most| most.rounded(Rounding::Down)),
        timeout: spec.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.span()),
        mode: spec.mode,
    }))
}

pub(crate) fn project_budget(object: &Value) -> Result<Body, Invalid> {
    let selector = Some(object.at("spec.selector")).filter(|selector| !selector.is_null());
    let selector =
        selector.map(|it| crate::policy::fields::selector(&strict::from_value(it, "spec.selector")?));
    let is_current = object.int("status.observedGeneration") >= object.int("metadata.generation");
    let allowed =
        object.int("status.disruptionsAllowed").filter(|_| is_current).and_then(|it| it.try_into().ok());
    Ok(Body::PodBudget(Box::new(DisruptionBudget {
        selector: selector.transpose()?,
        allowed: allowed.unwrap_or(0),
    })))
}

pub(crate) fn project_workload(object: &Value) -> Result<Body, Invalid> {
    let desired = object.int("spec.replicas").or(object.int("status.desiredNumberScheduled")).unwrap_or(1);
    let update = object.opt_text("status.updateRevision");
    body(Object::Workload(Workload {
        desired: desired.try_into().unwrap_or_default(),
        rolling_to: update.filter(|update| *update != object.text("status.currentRevision")).map(Name::from),
        revision_number: REVISION_ANNOTATIONS.iter().find_map(|key| object.annotation(key)?.parse().ok()),
        progress_deadline: seconds(object, "spec.progressDeadlineSeconds"),
        busy: busy(object).map(Name::from),
    }))
}

pub fn pod(object: &Value) -> Pod {
    let ready = object.items("status.conditions").iter().find(|condition| condition.text("type") == "Ready");
    let ready_since = ready.and_then(|ready| ready.time("lastTransitionTime"));
    let revision = object.label("controller-revision-hash").or(object.label("pod-template-hash"));
    let claim = |volume: &Value| match volume.opt_text("persistentVolumeClaim.claimName") {
        Some(claim) => Some(bounded(claim)),
        None => volume
            .get("ephemeral")
            .map(|_| format!("{}-{}", object.text("metadata.name"), volume.text("name")).into()),
    };
    Pod {
        owner: owner(object),
        revision: revision.map(Name::from),
        node: object.opt_text("spec.nodeName").map(Name::from),
        ip: object.opt_text("status.podIP").map(Name::from),
        claims: object.items("spec.volumes").iter().filter_map(claim).collect(),
        phase: match object.text("status.phase") {
            "" | "Pending" => Phase::Pending,
            "Running" => Phase::Running,
            "Succeeded" => Phase::Succeeded,
            "Failed" => Phase::Failed,
            _ => Phase::Unknown,
        },
        ready: ready.is_some_and(|ready| ready.flag("status")),
        ready_since: ready_since.or(object.time("metadata.creationTimestamp")).unwrap_or_default(),
        containers: containers(object),
        revision_number: object.label("pod-template-generation").and_then(|number| number.parse().ok()),
        awaited_mounts: awaited_mounts(object),
        grace_period: seconds(object, "metadata.deletionGracePeriodSeconds").unwrap_or_default(),
    }
}

/// Percona's operator marks its StatefulSets so.
pub(crate) fn busy(object: &Value) -> Option<&'static str> {
    let marks = [
        ("percona.com/restore-in-progress", "a restore is in progress"),
        ("percona.com/pvc-resize-in-progress", "its volumes are being resized"),
    ];
    marks.into_iter().find(|(key, _)| object.annotation(key).is_some()).map(|(_, why)| why)
}

fn seconds(object: &Value, path: &str) -> Option<Span> {
    Some(Span::seconds(u32::try_from(object.int(path)?).ok()?.into()))
}

/// The kubelet mounts volumes before it makes the sandbox, and only an Event names the one that is missing.
fn awaited_mounts(pod: &Value) -> Vec<Name> {
    let has_sandbox =
        pod.condition("status.conditions", "PodReadyToStartContainers").is_some_and(|it| it.flag("status"));
    if has_sandbox || pod.text("status.phase") != "Pending" {
        return Vec::new();
    }
    let mut mounts = Vec::new();
    for volume in pod.items("spec.volumes") {
        // Every pod gets this one, with a ConfigMap that the control plane keeps.
        if volume.text("name").starts_with("kube-api-access-") {
            continue;
        }
        for source in volume.items("projected.sources").iter().chain([volume]) {
            for (field, kind) in [("secret", "Secret"), ("configMap", "ConfigMap")] {
                let source = source.at(field);
                let name = source.opt_text("secretName").or(source.opt_text("name"));
                if let Some(name) = name.filter(|_| !source.flag("optional")) {
                    mounts.push(bounded(&format!("{kind} {name}")));
                }
            }
        }
    }
    mounts
}

/// A Node owns the mirror of a static pod, which an eviction does not restart.
fn owner(pod: &Value) -> Option<Owner> {
    let controller = crate::meta::controller(pod)?;
    let (kind, name) = (controller.text("kind"), controller.text("name"));
    let deployment =
        pod.label("pod-template-hash").and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'));
    match (kind, deployment) {
        ("Node", _) => None,
        ("ReplicaSet", Some(name)) => Some(Owner { kind: "Deployment".into(), name: bounded(name) }),
        _ => Some(Owner { kind: bounded(kind), name: bounded(name) }),
    }
}

fn containers(pod: &Value) -> Vec<Container> {
    let of = |specs: &'static str, statuses, init| {
        pod.items(statuses).iter().filter_map(move |status| {
            let spec = pod.items(specs).iter().find(|spec| spec.text("name") == status.text("name"));
            container(spec.unwrap_or(&Value::Null), status, init)
        })
    };
    let init = of("spec.initContainers", "status.initContainerStatuses", true);
    init.chain(of("spec.containers", "status.containerStatuses", false)).collect()
}

fn container(spec: &Value, status: &Value, listed_as_init: bool) -> Option<Container> {
    // An init container that always restarts is a sidecar.
    let init = listed_as_init && spec.text("restartPolicy") != "Always";
    let ended = status.at("state.terminated");
    if init && ended.int("exitCode") == Some(0) {
        return None;
    }
    let state = match status.text("state.waiting.reason") {
        _ if status.at("state.running").is_object() => ContainerState::Running,
        _ if ended.is_object() => ContainerState::Exited,
        "CrashLoopBackOff" => ContainerState::BackingOff,
        "ErrImagePull"
        | "ImagePullBackOff"
        | "InvalidImageName"
        | "ErrImageNeverPull"
        | "ImageInspectError"
        | "RegistryUnavailable"
        | "SignatureValidationFailed" => ContainerState::ImageUnavailable,
        "CreateContainerConfigError" | "CreateContainerError" => ContainerState::Misconfigured,
        _ => ContainerState::Starting,
    };
    let last_end = if run(ended).is_some() { ended } else { status.at("lastState.terminated") };
    Some(Container {
        name: bounded(status.text("name")),
        image: bounded(spec.opt_text("image").unwrap_or(status.text("image"))),
        init,
        state,
        running_since: status.time("state.running.startedAt"),
        restarts: status.int("restartCount").and_then(|count| count.try_into().ok()).unwrap_or_default(),
        last_run: run(last_end),
        is_unprobed: spec.is_object()
            && spec.at("livenessProbe").is_null()
            && spec.at("startupProbe").is_null(),
        ran_out_of_memory: last_end.text("reason") == "OOMKilled",
    })
}

fn run(terminated: &Value) -> Option<Run> {
    let finished = terminated.time("finishedAt")?;
    // A container that could not be started is dated 1970.
    let started = terminated.time("startedAt").filter(|started| started.millis() > 0).unwrap_or(finished);
    Some(Run { started, finished, exit_code: terminated.int("exitCode")?.try_into().ok()? })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn owner_of(references: Value) -> Option<(String, String)> {
        let object =
            json!({"metadata": {"labels": {"pod-template-hash": "7d9f"}, "ownerReferences": references}});
        pod(&object).owner.map(|owner| (owner.kind.into(), owner.name.into()))
    }

    #[test]
    fn a_deployment_stands_in_for_its_replica_sets() {
        let owner = |name| owner_of(json!([{"kind": "ReplicaSet", "name": name, "controller": true}]));
        assert_eq!(owner("web-7d9f"), Some(("Deployment".into(), "web".into())));
        assert_eq!(owner("bare"), Some(("ReplicaSet".into(), "bare".into())));
    }

    #[test]
    fn a_mere_owner_and_a_node_are_no_controllers() {
        assert_eq!(owner_of(json!([{"kind": "ConfigMap", "name": "a"}])), None);
        assert_eq!(owner_of(json!([{"kind": "Node", "name": "a", "controller": true}])), None);
    }

    #[test]
    fn the_kubelet_s_retries_do_not_change_the_projection() {
        let pulling = |reason: &str| {
            let state = json!({"waiting": {"reason": reason, "message": reason}});
            pod(&json!({"status": {"containerStatuses": [{"name": "a", "image": "i", "state": state}]}}))
        };
        assert_eq!(pulling("ErrImagePull"), pulling("ImagePullBackOff"));
        assert_eq!(pulling("ErrImagePull").containers[0].state, ContainerState::ImageUnavailable);
    }

    #[test]
    fn only_unfinished_init_containers_hold_a_pod_in_init() {
        let running = json!({"running": {"startedAt": "2026-03-01T10:00:00Z"}});
        let object = json!({
            "spec": {"initContainers": [{"name": "done"}, {"name": "proxy", "restartPolicy": "Always"}, {"name": "wait"}]},
            "status": {"initContainerStatuses": [
                {"name": "done", "state": {"terminated": {"exitCode": 0}}},
                {"name": "proxy", "state": running},
                {"name": "wait", "state": running},
            ]},
        });
        let containers = pod(&object).containers;
        let seen: Vec<_> =
            containers.iter().map(|container| (container.name.as_str(), container.init)).collect();
        assert_eq!(seen, [("proxy", false), ("wait", true)]);
    }

    #[test]
    fn a_container_that_never_started_had_a_short_run() {
        let ended = json!({"exitCode": 128, "startedAt": "1970-01-01T00:00:00Z", "finishedAt": "2026-03-01T10:00:00Z"});
        assert!(run(&ended).unwrap().is_short());
    }
}
