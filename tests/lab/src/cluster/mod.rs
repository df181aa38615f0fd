//! A real Kubernetes API server that one test has to itself.

mod audit;
mod client;
mod endpoint;
mod etcd;
mod server;

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

pub use audit::Write;
use client::Resource;
pub use endpoint::Endpoint;
use server::ApiServer;

use crate::{Process, program, scratch, write_file};

/// Starting a server costs seconds of CPU and emptying one next to nothing, so tests take turns.
static IDLE: Mutex<Vec<ApiServer>> = Mutex::new(Vec::new());

/// A handle on an empty cluster with no CRDs, no controller manager and no kubelets.
#[derive(Clone)]
pub struct Cluster(Arc<Lease>);

struct Lease {
    endpoint: Endpoint,
    /// None for a server that something else runs.
    server: Option<ApiServer>,
    audit_start: u64,
    resources: Mutex<HashMap<(String, String), Resource>>,
    files: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let idle = IDLE.lock().unwrap().pop();
        let server = idle.inspect(ApiServer::empty).unwrap_or_else(ApiServer::start);
        Self::lease(server.endpoint.clone(), Some(server))
    }

    /// A handle on a cluster that is already running, and that other tests may share.
    pub fn attach(endpoint: Endpoint) -> Self {
        Self::lease(endpoint, None)
    }

    fn lease(endpoint: Endpoint, server: Option<ApiServer>) -> Self {
        let audit_start = endpoint.audit_log.metadata().map_or(0, |log| log.len());
        let lease = Lease { endpoint, server, audit_start, resources: Mutex::default(), files: scratch() };
        let cluster = Self(Arc::new(lease));
        cluster.write_kubeconfig("kubeconfig", &cluster.0.endpoint.guest_token, "default");
        cluster.write_kubeconfig("kubectl", &cluster.0.endpoint.test_token, "default");
        cluster
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.0.endpoint.address)
    }

    pub fn port(&self) -> u16 {
        self.0.endpoint.address.port()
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
        let output = self.kubectl_command(arguments).output().expect("starting kubectl");
        assert!(
            output.status.success(),
            "kubectl {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    /// Starts kubectl, and does not wait for it.
    pub fn spawn_kubectl(&self, arguments: &[&str]) -> Process {
        Process::spawn(&format!("kubectl {arguments:?}"), self.kubectl_command(arguments))
    }

    fn kubectl_command(&self, arguments: &[&str]) -> Command {
        let (mut command, files) = (Command::new(program("kubectl")), self.0.files.path());
        command
            .arg("--kubeconfig")
            .arg(files.join("kubectl"))
            .arg("--cache-dir")
            .arg(files.join("cache"))
            .args(arguments);
        command
    }

    fn write_kubeconfig(&self, file: &str, token: &str, namespace: &str) -> PathBuf {
        let authority = BASE64_STANDARD.encode(&self.0.endpoint.authority_pem);
        let cluster = json!({"server": self.url(), "certificate-authority-data": authority});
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
}

impl Drop for Lease {
    fn drop(&mut self) {
        IDLE.lock().unwrap().extend(self.server.take());
    }
}
