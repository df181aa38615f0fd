//! The crates that are checked, and the direction of each.

use crate::rules::Rule;

/// Folders under `services`. None may have a circle, whatever its rules.
pub const CRATES: &[(&str, &[Rule])] = &[("engine", ENGINE), ("planner", &[])];

pub const ENGINE: &[Rule] = &[
    Rule::Layers(&[&["model"], &["state"], &["contract"], &["guards", "playbooks"], &["run"], &["query"]]),
    Rule::NamedOnlyBy { children_of: "playbooks", registry: "run::registry" },
];
