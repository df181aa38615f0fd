//! The published files. What only the binary can show is in tests/e2e/compat.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::corpus::interface;
use crate::json::assert_kept;
use crate::schema::{Comparison, Flow};

fn frozen(name: &str) -> Value {
    interface(name).parse().unwrap()
}

fn published(path: &str) -> Value {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path))
        .unwrap()
        .parse()
        .unwrap()
}

#[track_caller]
fn assert_no_break(name: &str, comparison: &Comparison, pointer: &str) {
    let breaks = comparison.breaks_at(pointer);
    assert!(breaks.is_empty(), "{name}: {breaks:#?}");
}

#[test]
fn the_feed_keeps_its_subjects_and_fields() {
    for name in ["schemas/decision.json", "schemas/outcome.json", "schemas/head.json"] {
        let (frozen, today) = (&frozen(name), &published(&format!("proto/{name}")));
        assert_no_break(name, &Comparison { frozen, today, flow: Flow::Output }, "");
    }
    let today = published("proto/asyncapi.json");
    for (name, channel) in frozen("asyncapi.json")["channels"].as_object().unwrap() {
        assert_kept(name, &channel["address"], &today["channels"][name]["address"]);
    }
}

#[test]
fn every_policy_kind_keeps_its_fields() {
    let crds = salve_proto::kinds::crds();
    for document in interface("crds.json").split("---\n").skip(1) {
        let crd: Value = document.parse().unwrap();
        let name = crd["metadata"]["name"].as_str().unwrap();
        let spec = &crds.iter().find(|today| today["metadata"]["name"] == name).expect(name)["spec"];
        for key in ["group", "scope", "names"] {
            assert_kept(name, &crd["spec"][key], &spec[key]);
        }
        let frozen = &crd["spec"]["versions"][0];
        let is_served = |version: &&Value| version["name"] == frozen["name"] && version["served"] == true;
        let today = spec["versions"].as_array().unwrap().iter().find(is_served).expect(name);
        assert_no_break(name, &Comparison { frozen, today, flow: Flow::Input }, "/schema/openAPIV3Schema");
    }
}

#[test]
fn the_chart_keeps_its_values() {
    let (frozen, today) =
        (&frozen("chart/values.schema.json"), &published("deploy/chart/values.schema.json"));
    assert_no_break("the chart", &Comparison { frozen, today, flow: Flow::Input }, "");
}

#[test]
fn a_break_in_a_schema_is_noticed() {
    let frozen = json!({
        "properties": {"a": {"$ref": "#/A"}, "b": {"items": {"enum": ["x", "y"]}}, "c": {}, "d": {}},
        "required": ["d"],
        "A": {"type": "string"},
    });
    let today = json!({
        "properties": {"a": {"type": ["string", "null"]}, "b": {"items": {"enum": ["x", "z"]}}, "d": {}, "e": {}},
        "required": ["a", "e"],
    });
    let breaks = |flow| Comparison { frozen: &frozen, today: &today, flow }.breaks_at("").join("; ");
    let both = r#".b[] no longer allows "y"; .c is gone; .a is now required"#;
    assert_eq!(breaks(Flow::Input), format!("{both}; .e is now required"));
    assert_eq!(breaks(Flow::Output), format!(r#".a may now be "null"; {both}; .d may now be absent"#));
}
