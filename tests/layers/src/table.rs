//! The crates that are checked, and the direction of each.

use crate::rules::Rule;

/// Folders under `services`. None may have a circle, whatever its rules.
pub const CRATES: &[(&str, &[Rule])] = &[
    ("adapters", ADAPTERS),
    ("console", &[]),
    ("engine", ENGINE),
    ("executor", &[]),
    ("gate", &[]),
    ("journal", &[]),
    ("listener", &[]),
    ("planner", &[]),
    ("salve", &[]),
    ("watcher", &[]),
];

pub const ENGINE: &[Rule] = &[
    Rule::Layers(&[&["model"], &["state"], &["contract"], &["guards", "playbooks"], &["run"], &["query"]]),
    Rule::NamedOnlyBy { children_of: "playbooks", registry: "run::registry" },
];

/// A new file is a pure projection unless it is listed here.
const ADAPTERS: &[Rule] = &[Rule::Pure {
    impure: &[
        "adopt",
        "alerts::client",
        "api",
        "doctor",
        "etcd",
        "fdb::fdbcli",
        "hooks::client",
        "hooks::reading",
        "hooks::redfish",
        "hooks::webhook",
        "input::files",
        "mongodb::client",
        "mongodb::connection",
        "mongodb::credentials",
        "safety::client",
        "status_file",
    ],
    facades: &["alerts", "fdb", "hooks", "input", "mongodb", "safety"],
    io: &[
        "futures",
        "http",
        "kube",
        "mongodb",
        "reqwest",
        "tempfile",
        "tokio",
        "std::env",
        "std::fs",
        "std::io::stdin",
        "std::net::TcpStream",
        "std::process",
        "std::thread",
        "std::time::Instant",
        "std::time::SystemTime",
        "salve_proto::Timestamp::now",
    ],
}];
