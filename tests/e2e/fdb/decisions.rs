//! Patterns of decisions, and what was done to a target.

use salve_lab::{Value, contains, json};

pub fn act(action: &str, target: &str) -> Value {
    json!({"verdict": "act", "action": action, "target": {"name": target}, "dryRun": false})
}

pub fn escalation(finding: &str) -> Value {
    json!({"verdict": "escalate", "finding": finding})
}

pub fn count(decisions: &[Value], pattern: Value) -> usize {
    decisions.iter().filter(|decision| contains(decision, &pattern)).count()
}

/// The steps that were taken on a target, in order. A step is repeated if its effect is slow to show, and a new
/// volume is protected whenever it appears, so both are left out.
pub fn steps<'a>(decisions: &'a [Value], target: &str) -> Vec<&'a str> {
    let taken = decisions.iter().filter(|it| it["verdict"] == "act" && it["target"]["name"] == target);
    let mut steps: Vec<_> = taken.filter_map(|decision| decision["action"].as_str()).collect();
    steps.retain(|step| *step != "protect-volume");
    steps.dedup();
    steps
}

#[track_caller]
pub fn assert_says(decision: &Value, parts: &[&str]) {
    let message = decision["message"].as_str().unwrap();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
