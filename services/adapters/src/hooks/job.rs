//! Makes a step's Job from a CronJob's template, and reads how it ended.

use serde_json::{Value, json};

use crate::json::Json;

/// A finished Job is the only record that it ran, so it must outlast its step.
const KEPT_SECONDS_MIN: i64 = 3600;
const KEPT_SECONDS: i64 = 86_400;

pub struct Assignment<'a> {
    pub name: &'a str,
    pub variables: &'a [(&'a str, &'a str)],
    /// What is left of the step's timeout.
    pub seconds: i64,
    /// A node that it must not run on.
    pub avoids: Option<&'a str>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    Complete,
    /// With Kubernetes' reason, such as BackoffLimitExceeded.
    Failed(String),
}

/// `cron_job` is as the API server gives it.
pub fn from_template(cron_job: &Value, assignment: &Assignment) -> Value {
    let template = cron_job.at("spec.jobTemplate");
    let mut spec = template["spec"].clone();
    let deadline =
        spec.int("activeDeadlineSeconds").map_or(assignment.seconds, |own| own.min(assignment.seconds));
    let kept = spec
        .int("ttlSecondsAfterFinished")
        .unwrap_or(KEPT_SECONDS)
        .max(assignment.seconds + KEPT_SECONDS_MIN);
    spec["activeDeadlineSeconds"] = deadline.into();
    spec["ttlSecondsAfterFinished"] = kept.min(i32::MAX.into()).into();
    let pod = &mut spec["template"]["spec"];
    for list in ["initContainers", "containers"] {
        for container in pod.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            set_variables(container, assignment.variables);
        }
    }
    if let Some(node) = assignment.avoids {
        avoid(pod, node);
    }
    let mut metadata = json!({
        "name": assignment.name,
        "labels": template.at("metadata.labels"),
        "annotations": template.at("metadata.annotations"),
    });
    metadata["labels"]["app.kubernetes.io/managed-by"] = "salve".into();
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec})
}

/// They come first, so that the template's own variables can refer to them.
fn set_variables(container: &mut Value, variables: &[(&str, &str)]) {
    let given = variables.iter().map(|(name, value)| json!({"name": name, "value": value}));
    let own =
        container.items("env").iter().filter(|own| variables.iter().all(|(name, _)| own["name"] != *name));
    container["env"] = given.chain(own.cloned()).collect();
}

fn avoid(pod: &mut Value, node: &str) {
    let elsewhere = json!({"key": "metadata.name", "operator": "NotIn", "values": [node]});
    let required = &mut pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let mut terms = required.items("nodeSelectorTerms").to_vec();
    if terms.is_empty() {
        terms.push(json!({}));
    }
    // A node need only match one of the terms.
    for term in &mut terms {
        term["matchFields"] = term.items("matchFields").iter().chain([&elsewhere]).cloned().collect();
    }
    required["nodeSelectorTerms"] = terms.into();
}

pub fn progress(job: &Value) -> Progress {
    let holds = |kind| job.condition("status.conditions", kind).filter(|found| found["status"] == "True");
    match (holds("Complete"), holds("Failed")) {
        (_, Some(failed)) => Progress::Failed(failed.text("reason").to_owned()),
        (Some(_), None) => Progress::Complete,
        (None, None) => Progress::Running,
    }
}
