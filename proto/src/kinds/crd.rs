//! CustomResourceDefinitions, generated from the `spec` types.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

use super::pods::WorkloadPolicySpec;
use super::safety::SafetyCheckSpec;
use super::{
    DatabasePolicySpec, DisruptionBudgetSpec, FleetPolicySpec, FreezeWindowSpec, GROUP,
    RemediationPolicySpec, VERSION,
};

const POOL_COLUMNS: &[(&str, &str)] =
    &[("Expected", "expectedMachines"), ("Healthy", "currentHealthy"), ("Allowed", "remediationsAllowed")];
const BUDGET_COLUMNS: &[(&str, &str)] =
    &[("Expected", "expectedMachines"), ("Healthy", "currentHealthy"), ("Allowed", "disruptionsAllowed")];

/// The definition of each of Salve's kinds.
pub fn crds() -> Vec<Value> {
    vec![
        crd::<SafetyCheckSpec>("ClusterSafetyCheck", "clustersafetychecks", "Cluster", &[]),
        crd::<DatabasePolicySpec>("DatabasePolicy", "databasepolicies", "Namespaced", &[]),
        crd::<DisruptionBudgetSpec>("DisruptionBudget", "disruptionbudgets", "Cluster", BUDGET_COLUMNS),
        crd::<FleetPolicySpec>("FleetPolicy", "fleetpolicies", "Cluster", &[]),
        crd::<FreezeWindowSpec>("FreezeWindow", "freezewindows", "Cluster", &[]),
        crd::<RemediationPolicySpec>("RemediationPolicy", "remediationpolicies", "Cluster", POOL_COLUMNS),
        crd::<SafetyCheckSpec>("SafetyCheck", "safetychecks", "Namespaced", &[]),
        crd::<WorkloadPolicySpec>("WorkloadPolicy", "workloadpolicies", "Namespaced", &[]),
    ]
}

fn crd<Spec: JsonSchema>(kind: &str, plural: &str, scope: &str, columns: &[(&str, &str)]) -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(make_structural)).into_generator();
    let counts = columns.iter().map(
        |(name, field)| json!({"name": name, "type": "integer", "jsonPath": format!(".status.{field}")}),
    );
    let age = json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "categories": ["salve"]},
            "versions": [{
                "name": VERSION,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": counts.chain([age]).collect::<Vec<_>>(),
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "required": ["spec"],
                    "properties": {
                        "spec": generator.into_root_schema_for::<Spec>(),
                        "status": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
                    },
                }},
            }],
        },
    })
}

/// Kubernetes wants one type for each field, and has no null: an optional field is one that is not required.
fn make_structural(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if let Some(Value::Array(choices)) = schema.remove("anyOf") {
        let present = choices.iter().filter(|choice| choice["type"] != "null").filter_map(Value::as_object);
        for (key, value) in present.flatten() {
            schema.entry(key).or_insert_with(|| value.clone());
        }
    }
    // An enum whose variants have comments.
    if let Some(Value::Array(choices)) = schema.remove("oneOf") {
        let names =
            |choice: &Value| choice["enum"].as_array().cloned().unwrap_or(vec![choice["const"].clone()]);
        schema.insert("enum".to_owned(), choices.iter().flat_map(names).collect());
        schema.insert("type".to_owned(), "string".into());
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        let present = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        schema.insert("type".to_owned(), present);
    }
    if let Some(Value::Array(names)) = schema.get_mut("enum") {
        names.retain(|name| !name.is_null());
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    // Salve fills defaults in as it reads, so that files and clusters agree.
    let is_integer = schema.get("type").is_some_and(|name| name == "integer");
    schema.retain(|key, _| key != "default" && key != "title" && !(is_integer && key == "format"));
}
