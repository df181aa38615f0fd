//! The store behind an API server, which the lab empties directly: no finalizer can hold that up.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::objects::{decode, items};
use crate::{Process, free_port, http, program};

/// The API server keeps these up itself, and makes some only after it reports ready.
const SERVERS_OWN: &[&str] = &[
    "/registry/flowschemas/",
    "/registry/prioritylevelconfigurations/",
    "/registry/leases/kube-system/apiserver-",
    "/registry/configmaps/kube-system/",
    "/registry/apiregistration.k8s.io/",
    "/registry/ranges/",
    "/registry/servicecidrs/",
];
/// etcd's limit on one transaction.
const OPERATIONS_MAX: usize = 128;

pub(super) struct Etcd {
    pub url: String,
    _process: Process,
}

impl Etcd {
    pub fn start(folder: &Path) -> Self {
        let port = free_port();
        let [url, peer] = [port, free_port()].map(|port| format!("http://127.0.0.1:{port}"));
        let mut command = Command::new(program("etcd"));
        command
            .arg("--data-dir")
            .arg(folder.join("etcd"))
            .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
            .args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer])
            .args(["--initial-cluster", &format!("default={peer}"), "--unsafe-no-fsync"]);
        let mut process = Process::spawn("etcd", command);
        process.wait_for_port(port);
        Self { url, _process: process }
    }

    pub fn keys(&self) -> BTreeSet<String> {
        let [key, range_end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let reply = self.call("range", json!({"key": key, "range_end": range_end, "keys_only": true}));
        items(&reply["kvs"])
            .iter()
            .map(|entry| decode(entry["key"].as_str().unwrap()))
            .filter(|key| !SERVERS_OWN.iter().any(|prefix| key.starts_with(prefix)))
            .collect()
    }

    pub fn delete(&self, keys: &[&String]) {
        for keys in keys.chunks(OPERATIONS_MAX) {
            let delete = |key| json!({"request_delete_range": {"key": BASE64_STANDARD.encode(key)}});
            self.call("txn", json!({"success": keys.iter().map(delete).collect::<Vec<_>>()}));
        }
    }

    fn call(&self, method: &str, request: Value) -> Value {
        let url = format!("{}/v3/kv/{method}", self.url);
        let reply = http::send("POST", &url, &[], &request.to_string()).expect("etcd does not answer");
        assert!(reply.is_success(), "etcd {method}: {}", reply.body);
        reply.json()
    }
}
