//! What the program under test asked of the API server, by the server's own audit log.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use serde_json::{Value, json};

use super::Cluster;

pub(super) const TEST_USER: &str = "test";

/// One request. The name is empty for a list, and for a create that left naming to the server.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Write {
    pub user: String,
    pub verb: String,
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
    pub code: u16,
}

pub(super) fn policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived", "ResponseStarted"],
        "rules": [{"level": "None", "users": [TEST_USER, "system:apiserver"]}, {"level": "Metadata"}],
    })
}

impl Cluster {
    /// Every attempt to change something, oldest first, other than the test's own.
    pub fn writes(&self) -> Vec<Write> {
        let reads = ["get", "list", "watch"];
        let changes =
            |request: &Write| !reads.contains(&&*request.verb) && !request.resource.ends_with("reviews");
        self.requests().into_iter().filter(changes).collect()
    }

    pub fn denials(&self) -> Vec<Write> {
        self.requests().into_iter().filter(|request| request.code == 403).collect()
    }

    fn requests(&self) -> Vec<Write> {
        let mut text = String::new();
        if let Ok(mut log) = File::open(&self.0.endpoint.audit_log) {
            log.seek(SeekFrom::Start(self.0.audit_start)).unwrap();
            log.read_to_string(&mut text).unwrap();
        }
        // The last line may be half written.
        let events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.map(|event| parse(&event)).collect()
    }
}

fn parse(event: &Value) -> Write {
    let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
    Write {
        user: text("/user/username"),
        verb: text("/verb"),
        resource: text("/objectRef/resource"),
        subresource: text("/objectRef/subresource"),
        namespace: text("/objectRef/namespace"),
        name: text("/objectRef/name"),
        code: event["responseStatus"]["code"].as_u64().unwrap_or_default() as u16,
    }
}
