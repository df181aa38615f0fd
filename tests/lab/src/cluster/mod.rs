//! A real Kubernetes API server that one test has to itself.

mod audit;
mod client;
mod etcd;
mod server;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tempfile::TempDir;

pub use audit::Write;
use client::Resource;
use server::ApiServer;

use crate::{program, scratch, write_file};

/// Starting a server costs seconds of CPU and emptying one next to nothing, so tests take turns.
static IDLE: Mutex<Vec<ApiServer>> = Mutex::new(Vec::new());

/// A handle on an empty cluster with no CRDs, no controller manager and no kubelets.
#[derive(Clone)]
pub struct Cluster(Arc<Lease>);

struct Lease {
    /// Taken only by `drop`.
    server: Option<ApiServer>,
    audit_start: u64,
    resources: Mutex<HashMap<(String, String), Resource>>,
    files: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let idle = IDLE.lock().unwrap().pop();
        let server = idle.inspect(ApiServer::empty).unwrap_or_else(ApiServer::start);
        let audit_start = server.audit_log().metadata().map_or(0, |log| log.len());
        let lease =
            Lease { server: Some(server), audit_start, resources: Mutex::default(), files: scratch() };
        let cluster = Self(Arc::new(lease));
        cluster.write_kubeconfig("kubeconfig", &cluster.server().guest_token, "default");
        cluster
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port())
    }

    pub fn port(&self) -> u16 {
        self.server().port
    }

    /// A user with every right, whose writes show in `writes`. The context is named `lab`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.0.files.path().join("kubeconfig")
    }

    /// A kubeconfig with the rights, and the default namespace, of an existing ServiceAccount.
    #[track_caller]
    pub fn kubeconfig_for(&self, namespace: &str, account: &str) -> PathBuf {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let reply = self.request("POST", &path, Some(&json!({"spec": {"expirationSeconds": 86_400}})));
        assert!(reply.is_success(), "no token for {namespace}/{account}: {}", reply.body);
        let token = reply.json()["status"]["token"].as_str().unwrap().to_owned();
        self.write_kubeconfig(&format!("{namespace}.{account}"), &token, namespace)
    }

    /// Runs kubectl and returns its standard output.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let output = Command::new(program("kubectl"))
            .arg("--kubeconfig")
            .arg(self.write_kubeconfig("kubectl", &self.server().test_token, "default"))
            .arg("--cache-dir")
            .arg(self.0.files.path().join("cache"))
            .args(arguments)
            .output()
            .expect("starting kubectl");
        assert!(
            output.status.success(),
            "kubectl {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    fn write_kubeconfig(&self, file: &str, token: &str, namespace: &str) -> PathBuf {
        let cluster =
            json!({"server": self.url(), "certificate-authority-data": self.server().authority_base64()});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": namespace}}],
        });
        write_file(&self.0.files, file, format!("{config:#}"))
    }

    fn server(&self) -> &ApiServer {
        self.0.server.as_ref().expect("a lease has its server until it is dropped")
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        IDLE.lock().unwrap().extend(self.server.take());
    }
}
