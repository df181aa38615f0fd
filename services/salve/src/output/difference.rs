//! Where a replay first differs, field by field.

use std::collections::BTreeSet;

use salve_planner::Difference;
use serde_json::Value;

use super::text::time;

const FIELDS_SHOWN_MAX: usize = 8;

pub fn describe(difference: &Difference) -> Vec<String> {
    let Difference { seq, recorded, replayed, .. } = difference;
    let mut lines = vec![
        format!("Record {seq} of {} is the first that differs.", time(difference.time)),
        format!("Recorded: {}", gist(recorded.as_ref())),
        format!("Replayed: {}", gist(replayed.as_ref())),
    ];
    if let Some((recorded, replayed)) = recorded.as_ref().zip(replayed.as_ref()) {
        let mut fields = Vec::new();
        if recorded.get("Ruling").is_some() && replayed.get("Ruling").is_some() {
            differing_fields("", &recorded["Ruling"], &replayed["Ruling"], &mut fields);
        }
        lines.extend(fields.into_iter().take(FIELDS_SHOWN_MAX));
    }
    lines.push("`-o json` has both in full.".to_owned());
    lines
}

/// A decision by its verdict, target and message. A note is short enough as it is.
fn gist(output: Option<&Value>) -> String {
    let Some(output) = output else { return "nothing".to_owned() };
    let Some(ruling) = output.get("Ruling") else { return output.to_string() };
    let text = |pointer| ruling.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    format!(
        "{} on {} {} in {}: {}",
        text("/verdict").to_lowercase(),
        text("/subject/kind"),
        text("/subject/name"),
        text("/subject/cluster"),
        ruling["message"]
    )
}

fn differing_fields(path: &str, recorded: &Value, replayed: &Value, lines: &mut Vec<String>) {
    match (recorded, replayed) {
        _ if recorded == replayed => {}
        (Value::Object(old), Value::Object(new)) => {
            for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                differing_fields(&format!("{path}.{name}"), &recorded[name], &replayed[name], lines);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                differing_fields(&format!("{path}[{index}]"), old, new, lines);
            }
        }
        _ => lines.push(format!("  {path}: recorded {}, replayed {}", brief(recorded), brief(replayed))),
    }
}

fn brief(value: &Value) -> String {
    match value {
        Value::Object(_) => "{…}".to_owned(),
        Value::Array(items) => format!("a list of {}", items.len()),
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_target_leads_and_only_the_fields_that_differ_follow() {
        let ruling = |passed: bool| {
            let subject = json!({"cluster": "eu-1", "kind": "Node", "name": "n1"});
            Some(
                json!({"Ruling": {"verdict": "Act", "subject": subject, "message": "Go.", "checks": [{"passed": passed}]}}),
            )
        };
        let lines = describe(&Difference {
            seq: 7,
            time: Default::default(),
            recorded: ruling(false),
            replayed: ruling(true),
            other_rules: None,
        });
        assert_eq!(lines[1], r#"Recorded: act on Node n1 in eu-1: "Go.""#);
        assert_eq!(lines[3..lines.len() - 1], ["  .checks[0].passed: recorded false, replayed true"]);
    }
}
