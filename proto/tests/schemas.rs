//! Keeps the published JSON Schemas and the AsyncAPI document equal to the code.
//! `SALVE_UPDATE=1 cargo test -p salve-proto --test schemas` writes them anew.

use std::path::Path;
use std::{env, fs};

use salve_proto::{CloudEvent, Decision, JournalHead, Outcome, Verdict, subjects};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

#[track_caller]
fn assert_published(file: &str, generated: &Value) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if env::var_os("SALVE_UPDATE").is_some() {
        fs::write(&path, format!("{generated:#}\n")).unwrap();
    }
    let published: Value = serde_json::from_str(&fs::read_to_string(&path).unwrap()).unwrap();
    assert!(published == *generated, "{file} differs from the code; run this test with SALVE_UPDATE=1");
}

/// Draft 7, which AsyncAPI reads.
fn event_schema<T: JsonSchema>(name: &str) -> Value {
    let generator = SchemaSettings::draft07().for_serialize().into_generator();
    let mut schema = generator.into_root_schema_for::<CloudEvent<T>>().to_value();
    schema["title"] = format!("dev.salve.{name}").into();
    schema
}

fn channel(name: &str, address: String, summary: &str) -> Value {
    let verdicts: Vec<_> = Verdict::ALL.iter().map(|verdict| verdict.as_str()).collect();
    let mut parameters = json!({
        "fleet": {"description": "The planner's `--fleet`.", "default": "default"},
        "cluster": {"description": "The cluster's name, or `_fleet` for what concerns no single cluster."},
        "verdict": {"enum": verdicts},
    });
    parameters.as_object_mut().unwrap().retain(|name, _| address.contains(&format!("{{{name}}}")));
    let message = json!({
        "name": format!("dev.salve.{name}"),
        "summary": summary,
        "payload": {"$ref": format!("./schemas/{name}.json")},
    });
    json!({"address": address, "parameters": parameters, "messages": {name: message}})
}

#[test]
fn the_json_schemas_describe_the_types() {
    assert_published("schemas/decision.json", &event_schema::<Decision>("decision"));
    assert_published("schemas/outcome.json", &event_schema::<Outcome>("outcome"));
    assert_published("schemas/head.json", &event_schema::<JournalHead>("head"));
}

#[test]
fn the_asyncapi_document_describes_the_subjects() {
    let decisions = subjects::decisions("{fleet}", "{cluster}", Verdict::Act).replace(".act", ".{verdict}");
    let outcomes = subjects::outcomes("{fleet}", "{cluster}");
    let send =
        |channel: &str| json!({"action": "send", "channel": {"$ref": format!("#/channels/{channel}")}});
    let document = json!({
        "asyncapi": "3.0.0",
        "info": {
            "title": "Salve's feed",
            "version": "1",
            "description": "CloudEvents in journal order, kept in the JetStream stream `salve-<fleet>-feed`. \
                Delivery is at least once: drop repeats by `id`. Later releases may add fields and enum values.",
        },
        "defaultContentType": "application/cloudevents+json",
        "channels": {
            "decisions": channel("decision", decisions, "What Salve decided about one target, and why."),
            "outcomes": channel("outcome", outcomes, "What came of a command."),
            "heads": channel("head", subjects::heads("{fleet}"), "The journal's hash at one position."),
        },
        "operations": {
            "publishDecision": send("decisions"),
            "publishOutcome": send("outcomes"),
            "publishHead": send("heads"),
        },
    });
    assert_published("asyncapi.json", &document);
}
