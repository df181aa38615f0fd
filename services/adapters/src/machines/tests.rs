use salve_proto::wire::machines::{Cordon, Status};
use salve_proto::wire::{Body, Event, Kind};
use serde_json::{Value, json};

use super::{machine, node, remediation};
use crate::input::Document;
use crate::{Watched, saved_events};

const EARLIER: &str = "2026-03-01T10:00:00Z";
const LATER: &str = "2026-03-01T10:05:00Z";

fn condition(kind: &str, status: impl Into<Value>, since: &str) -> Value {
    json!({"type": kind, "status": status.into(), "lastTransitionTime": since})
}

fn saved_node(conditions: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": {"conditions": conditions}})
}

fn capi_machine(version: &str, status: Value) -> Value {
    let labels = json!({"cluster.x-k8s.io/cluster-name": "c"});
    let metadata = json!({"namespace": "m", "name": "a", "creationTimestamp": EARLIER, "labels": labels});
    json!({"apiVersion": format!("cluster.x-k8s.io/{version}"), "kind": "Machine", "metadata": metadata, "status": status})
}

#[test]
fn a_kubelets_heartbeat_leaves_the_projection_as_it_was() {
    let (ready, disk) = (condition("Ready", "True", EARLIER), condition("DiskPressure", "False", EARLIER));
    let mut beaten = saved_node(json!([condition("DiskPressure", false, EARLIER), ready]));
    beaten["status"]["conditions"][1]["lastHeartbeatTime"] = LATER.into();
    beaten["metadata"]["resourceVersion"] = "2".into();
    let project = |object: &Value| Watched::of(object).unwrap().project(object).unwrap();
    assert_eq!(project(&beaten), project(&saved_node(json!([ready, disk]))));
}

#[test]
fn a_cordon_is_salves_only_with_its_mark() {
    let cordon = |unschedulable: bool, annotations: Value| {
        node(&json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": unschedulable}}))
            .cordon
    };
    assert_eq!(cordon(true, json!({"salve.dev/cordoned": "x"})), Cordon::BySalve);
    assert_eq!(cordon(true, json!({})), Cordon::ByOther);
    assert_eq!(cordon(false, json!({"salve.dev/cordoned": "x"})), Cordon::None);
}

#[test]
fn cluster_api_starts_the_clock_at_the_infrastructure_and_keeps_its_own_conditions_apart() {
    let conditions = [
        condition("InfrastructureReady", "True", LATER),
        condition("HealthCheckSucceeded", "False", LATER),
        condition("OwnerRemediated", "False", LATER),
    ];
    for version in ["v1beta1", "v1beta2"] {
        let read = machine(&capi_machine(version, json!({"conditions": conditions, "phase": "Failed"})));
        assert_eq!(read.starting_since, LATER.parse().ok());
        assert_eq!((read.conditions.len(), read.health_check), (1, Some(Status::False)));
        assert!(read.handed_over && !read.failed);
    }
}

#[test]
fn a_request_is_known_by_its_node_whatever_its_name() {
    let metadata =
        json!({"namespace": "ops", "name": "n-1a2b3", "annotations": {remediation::NODE_NAME: "n"}});
    let status = json!({"conditions": [condition("Succeeded", "False", LATER)]});
    let read = remediation::project(&json!({"kind": "Fence", "metadata": metadata, "status": status}));
    assert_eq!(read.meta.qualified_name(), "Fence/ops/n-1a2b3/n");
    assert!(matches!(read.body, Body::Remediation { failed: true, succeeded: false, by_salve: false, .. }));
}

#[test]
fn a_machines_request_is_known_by_the_machine_although_it_names_the_node() {
    let annotations = json!({remediation::NODE_NAME: "n", "machine.openshift.io/cloned-from-name": "off"});
    let metadata = json!({"namespace": "ops", "name": "m", "annotations": annotations});
    let read = remediation::project(&json!({"kind": "Fence", "metadata": metadata}));
    assert_eq!(read.meta.qualified_name(), "Fence/ops/m");
}

#[test]
fn saved_nodes_join_their_cluster_api_machines_inside_a_list() {
    let saved = [saved_node(json!([])), capi_machine("v1beta2", json!({"nodeRef": {"name": "n"}}))]
        .map(Document::live);
    let (mut open, mut keys) = (None, Vec::new());
    for event in saved_events(&saved, &[], Default::default()).unwrap() {
        match event {
            Event::ListBegin(feed) => open = Some(feed),
            Event::ListEnd(_) => open = None,
            Event::Upsert(object)
                if open.as_ref().unwrap().covers(object.meta.kind, &object.meta.namespace) =>
            {
                assert!(!matches!(&object.body, Body::CapiCluster(cluster) if !cluster.own_nodes));
                keys.push((object.meta.kind, object.meta.qualified_name()));
            }
            other => assert!(Event::opening().contains(&other)),
        }
    }
    let expected = [(Kind::Node, "n"), (Kind::CapiMachine, "m/a"), (Kind::CapiCluster, "m/c")];
    assert_eq!(keys, expected.map(|(kind, name)| (kind, name.to_owned())));
}
