//! Whether the scheduler's fixed rules let a pod run on a Node. Free room and affinity to other pods are not judged.

use salve_adapters::json::Json;
use serde_json::{Value, json};

/// `volumes` are the PersistentVolumes of the pod's claims.
pub(crate) fn fits(pod: &Value, volumes: &[Value], node: &Value) -> bool {
    const AFFINITY: &str = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";
    let mut wanted = pod.at("spec.nodeSelector").as_object().into_iter().flatten();
    let mut barring =
        node.items("spec.taints").iter().filter(|taint| taint.text("effect") != "PreferNoSchedule");
    is_ready(node)
        && !node.flag("spec.unschedulable")
        && barring.all(|taint| tolerations_of(pod, taint).next().is_some())
        && wanted.all(|(key, value)| node.label(key) == value.as_str())
        && selects(pod.at(AFFINITY), node)
        && volumes.iter().all(|volume| selects(volume.at("spec.nodeAffinity.required"), node))
}

/// Of a Node or a pod.
pub(crate) fn is_ready(object: &Value) -> bool {
    object.condition("status.conditions", "Ready").is_some_and(|ready| ready.text("status") == "True")
}

/// Whether Kubernetes starts another by itself when the pod's node stops answering. A StatefulSet never does.
pub(crate) fn outlives_its_node(pod: &Value) -> bool {
    let unreachable = json!({"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"});
    salve_adapters::meta::controller(pod).is_some_and(|owner| owner.text("kind") == "ReplicaSet")
        && tolerations_of(pod, &unreachable).all(|toleration| toleration.int("tolerationSeconds").is_some())
}

fn tolerations_of<'a>(pod: &'a Value, taint: &'a Value) -> impl Iterator<Item = &'a Value> {
    pod.items("spec.tolerations").iter().filter(|toleration| {
        let covers = |field| ["", taint.text(field)].contains(&toleration.text(field));
        covers("key")
            && covers("effect")
            && (toleration.text("operator") == "Exists" || toleration.text("value") == taint.text("value"))
    })
}

/// A NodeSelector. An absent one selects every Node, and an empty term none.
fn selects(selector: &Value, node: &Value) -> bool {
    selector.is_null()
        || selector.items("nodeSelectorTerms").iter().any(|term| {
            let (labels, fields) = (term.items("matchExpressions"), term.items("matchFields"));
            labels.len() + fields.len() > 0
                && labels.iter().all(|rule| meets(rule, node.label(rule.text("key"))))
                && fields.iter().all(|rule| meets(rule, node.opt_text(rule.text("key"))))
        })
}

fn meets(rule: &Value, found: Option<&str>) -> bool {
    let values = rule.items("values");
    let is_listed = found.is_some() && values.iter().any(|value| value.as_str() == found);
    let number = |text: Option<&str>| text?.parse::<i64>().ok();
    let numbers = number(found).zip(number(values.first().and_then(Value::as_str)));
    match rule.text("operator") {
        "In" => is_listed,
        "NotIn" => !is_listed,
        "Exists" => found.is_some(),
        "DoesNotExist" => found.is_none(),
        "Gt" => numbers.is_some_and(|(found, bound)| found > bound),
        "Lt" => numbers.is_some_and(|(found, bound)| found < bound),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(spec: Value, ready: &str) -> Value {
        json!({"metadata": {"name": "n1", "labels": {"disk": "ssd", "cores": "8"}}, "spec": spec,
            "status": {"conditions": [{"type": "Ready", "status": ready}]}})
    }

    #[test]
    fn a_node_must_be_ready_open_and_tolerated() {
        let tainted = |effect| json!({"taints": [{"key": "gpu", "value": "a", "effect": effect}]});
        for (spec, ready, tolerations, expected) in [
            (json!({}), "True", json!([]), true),
            (json!({}), "Unknown", json!([]), false),
            (json!({"unschedulable": true}), "True", json!([]), false),
            (tainted("PreferNoSchedule"), "True", json!([]), true),
            (tainted("NoSchedule"), "True", json!([]), false),
            (tainted("NoSchedule"), "True", json!([{"operator": "Exists"}]), true),
            (tainted("NoSchedule"), "True", json!([{"key": "gpu", "value": "a"}]), true),
            (tainted("NoSchedule"), "True", json!([{"key": "gpu", "value": "b"}]), false),
            (
                tainted("NoSchedule"),
                "True",
                json!([{"key": "gpu", "value": "a", "effect": "NoExecute"}]),
                false,
            ),
        ] {
            let (pod, node) = (json!({"spec": {"tolerations": tolerations}}), node(spec, ready));
            assert_eq!(fits(&pod, &[], &node), expected, "{pod} on {node}");
        }
    }

    #[test]
    fn the_affinity_of_a_pod_or_of_its_volume_binds() {
        let rule = |key, operator, value| json!([{"key": key, "operator": operator, "values": [value]}]);
        for (term, expected) in [
            (json!({"matchExpressions": rule("disk", "In", "ssd")}), true),
            (json!({"matchExpressions": rule("disk", "NotIn", "ssd")}), false),
            (json!({"matchExpressions": rule("rack", "NotIn", "r1")}), true),
            (json!({"matchExpressions": rule("rack", "Exists", "")}), false),
            (json!({"matchExpressions": rule("rack", "DoesNotExist", "")}), true),
            (json!({"matchExpressions": rule("cores", "Gt", "4")}), true),
            (json!({"matchExpressions": rule("cores", "Lt", "4")}), false),
            (json!({"matchFields": rule("metadata.name", "In", "n1")}), true),
            (json!({"matchFields": rule("metadata.name", "In", "n2")}), false),
            (json!({}), false),
        ] {
            let (selector, node) = (json!({"nodeSelectorTerms": [term]}), node(json!({}), "True"));
            let affinity =
                json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}});
            let volume = json!({"spec": {"nodeAffinity": {"required": selector}}});
            assert_eq!(fits(&json!({"spec": {"affinity": affinity}}), &[], &node), expected, "{selector}");
            assert_eq!(fits(&json!({}), &[volume], &node), expected, "{selector}");
        }
    }
}
