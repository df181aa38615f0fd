//! What an API server needs to call a gate on loopback, and evictions.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

use crate::http::{self, Reply};
use crate::kinds::{Kind, POD};
use crate::objects::named;
use crate::{Authority, Cluster, Identity, free_port, scratch, wait_until, write_file};

pub const WEBHOOK: Kind = Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
/// The API server never asks the gate about this namespace.
pub const UNGATED: &str = "ungated";
const SECRET: &str = "the-secret-of-the-lab";

pub struct Gate {
    authority: Authority,
    identity: Identity,
    port: u16,
    folder: TempDir,
}

impl Gate {
    pub fn new() -> Self {
        let authority = Authority::new();
        Self { identity: authority.issue("gate"), authority, port: free_port(), folder: scratch() }
    }

    pub fn arguments(&self) -> [String; 4] {
        [
            format!("--gate-listen=127.0.0.1:{}", self.port),
            format!("--gate-cert={}", self.identity.certificate.display()),
            format!("--gate-key={}", self.identity.key.display()),
            format!("--gate-secret={}", write_file(&self.folder, "secret", format!("{SECRET}\n")).display()),
        ]
    }

    /// Call it once the gate listens. It returns when the API server asks the gate, whose metrics are at `server`.
    pub fn register(&self, cluster: &Cluster, server: &str) {
        let authority = BASE64_STANDARD.encode(self.authority_pem());
        let others = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [UNGATED]});
        let mut webhook = named(WEBHOOK, "salve-gate");
        webhook["webhooks"] = json!([{
            "name": "gate.salve.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Ignore",
            "namespaceSelector": {"matchExpressions": [others]},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods/eviction"]}],
            "clientConfig": {"url": self.url(&format!("/evictions/{SECRET}")), "caBundle": authority},
        }]);
        cluster.apply(&webhook);
        wait_until("the API server to ask the gate", || {
            cluster.evict("default/no-such-pod");
            http::get(&format!("{server}/metrics"))
                .is_some_and(|it| it.body.contains("salve_gate_reviews_total{"))
        });
    }

    /// As someone other than the API server would. `{secret}` in the path stands for the right one.
    pub fn post(&self, path: &str, body: String) -> Reply {
        let client = http::client(Some(reqwest::Certificate::from_pem(&self.authority_pem()).unwrap()));
        let url = self.url(&path.replace("{secret}", SECRET));
        http::execute(client.post(url).body(body)).expect("the gate does not answer")
    }

    fn url(&self, path: &str) -> String {
        format!("https://127.0.0.1:{}{path}", self.port)
    }

    fn authority_pem(&self) -> Vec<u8> {
        fs::read(self.authority.certificate()).unwrap()
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self::new()
    }
}

impl Cluster {
    /// `pod` is `namespace/name`.
    #[track_caller]
    pub fn evict(&self, pod: &str) -> Reply {
        let eviction = named(Kind::new("policy/v1", "Eviction"), pod);
        self.request("POST", &format!("{}/eviction", self.path(POD, pod)), Some(&eviction))
    }
}
