//! Routes and metrics.

use std::collections::BTreeSet;

use salve_lab::{Value, http, wait_until};

use super::frozen;
use super::schema::{Comparison, Flow};
use crate::support::{Server, command};

fn demo() -> Server {
    let mut demo = command();
    demo.args(["demo", "--keep-serving", "--speed", "200"]);
    let mut demo = Server::start("demo", demo);
    demo.wait_ready();
    demo
}

#[test]
fn every_route_keeps_its_parameters_and_fields() {
    let demo = demo();
    assert_eq!(http::get(&format!("{}/healthz", demo.url)).unwrap().status, 200);
    let today = &http::get(&format!("{}/api/v1/openapi.json", demo.url)).unwrap().json();
    let frozen: &Value = &frozen("openapi.json").parse().unwrap();
    assert_eq!(frozen["servers"], today["servers"]);

    let [input, output] = [Flow::Input, Flow::Output].map(|flow| Comparison { frozen, today, flow });
    let mut breaks = output.breaks_at("/components/responses/Refusal/content/application~1json/schema");
    for (path, operations) in frozen["paths"].as_object().unwrap() {
        for (method, old) in operations.as_object().unwrap() {
            let (route, new) = (format!("{method} {path}"), &today["paths"][path][method]);
            breaks.extend(input.breaks(&route, &query_schema(old), Some(&query_schema(new))));
            for (comparison, part) in [(&input, "/requestBody/content"), (&output, "/responses/200/content")]
            {
                for (media_type, content) in
                    old.pointer(part).and_then(Value::as_object).into_iter().flatten()
                {
                    let schema = new.pointer(part).and_then(|content| content[media_type].get("schema"));
                    breaks.extend(comparison.breaks(&route, &content["schema"], schema));
                }
            }
        }
    }
    assert!(breaks.is_empty(), "{breaks:#?}");
}

/// An operation's parameters, as the properties of one object.
fn query_schema(operation: &Value) -> Value {
    let (mut schema, mut required) = (Value::Object(Default::default()), Vec::new());
    for parameter in operation["parameters"].as_array().into_iter().flatten() {
        let name = parameter["name"].as_str().unwrap();
        schema["properties"][name] = parameter["schema"].clone();
        if parameter["required"] == true {
            required.push(name);
        }
    }
    schema["required"] = required.into();
    schema
}

#[test]
fn every_metric_keeps_its_name_type_and_labels() {
    let (demo, frozen) = (demo(), metric_shapes(&frozen("metrics.txt")));
    // A metric with labels has no line before its first sample.
    wait_until(&format!("each of {frozen:?} in /metrics"), || {
        frozen.is_subset(&metric_shapes(&http::get(&format!("{}/metrics", demo.url)).unwrap().body))
    });
}

/// The `TYPE` lines, and each metric's name with each of its labels.
fn metric_shapes(page: &str) -> BTreeSet<String> {
    let mut shapes = BTreeSet::new();
    for line in page.lines() {
        if line.starts_with("# TYPE") {
            shapes.insert(line.to_owned());
        } else if let Some((name, labels)) = line.split_once('{').filter(|_| !line.starts_with('#')) {
            let labels = labels.split(',').filter_map(|label| label.split_once('='));
            shapes.extend(labels.map(|(label, _)| format!("{name} by {label}")));
        }
    }
    shapes
}
