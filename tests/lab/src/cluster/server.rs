//! Starting kube-apiserver, and emptying it for the next test.

use std::collections::BTreeSet;
use std::fs;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;

use rcgen::KeyPair;
use tempfile::TempDir;
use uuid::Uuid;

use super::audit;
use super::endpoint::Endpoint;
use super::etcd::Etcd;
use crate::objects::items;
use crate::{Authority, Process, free_port, program, scratch, wait_until, write_file};

const FLAGS: &[&str] = &[
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    "--service-cluster-ip-range=127.77.0.0/24",
    "--service-account-issuer=https://salve-lab.invalid",
    "--authorization-mode=RBAC",
    "--allow-privileged",
    "--enable-priority-and-fairness=false",
    // No controller manager makes the default account, or lifts the not-ready taint from new nodes.
    "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
    // For pod exec, which a test may answer with a stand-in kubelet on loopback.
    "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
    "--kubelet-preferred-address-types=InternalIP",
    // The log must never rotate under a test that is reading it.
    "--audit-log-maxsize=100000",
];

pub(super) struct ApiServer {
    pub endpoint: Endpoint,
    authority: Authority,
    keys_when_empty: BTreeSet<String>,
    groups_when_empty: usize,
    process: Option<Process>,
    etcd: Etcd,
    folder: TempDir,
}

impl ApiServer {
    pub fn start() -> Self {
        let folder = scratch();
        let authority = Authority::new();
        let mut server = Self {
            endpoint: Endpoint::new(
                (Ipv4Addr::LOCALHOST, free_port()).into(),
                fs::read_to_string(authority.certificate()).unwrap(),
                [(); 2].map(|()| Uuid::new_v4().to_string()),
                folder.path().join("audit.log"),
            ),
            authority,
            keys_when_empty: BTreeSet::new(),
            groups_when_empty: 0,
            process: None,
            etcd: Etcd::start(folder.path()),
            folder,
        };
        let mut process = Process::spawn("kube-apiserver", server.command());
        for path in
            ["/readyz", "/api/v1/namespaces/default/services/kubernetes", "/api/v1/namespaces/kube-system"]
        {
            process.wait_until(path, || {
                server.endpoint.send("GET", path, "", None).is_ok_and(|reply| reply.is_success())
            });
        }
        server.process = Some(process);
        server.keys_when_empty = server.etcd.keys();
        server.groups_when_empty = server.groups();
        server
    }

    pub fn empty(&self) {
        let keys = self.etcd.keys();
        let (definitions, objects): (Vec<_>, Vec<_>) = keys
            .difference(&self.keys_when_empty)
            .partition(|key| key.starts_with("/registry/apiextensions.k8s.io/"));
        self.etcd.delete(&objects);
        self.etcd.delete(&definitions);
        wait_until("the last test's CRDs to leave discovery", || self.groups() == self.groups_when_empty);
    }

    fn groups(&self) -> usize {
        items(
            &self.endpoint.send("GET", "/apis", "", None).expect("kube-apiserver has gone").json()["groups"],
        )
        .len()
    }

    fn command(&self) -> Command {
        let serving = self.authority.issue("kube-apiserver");
        let signing = KeyPair::generate().unwrap();
        let tokens = format!(
            "{},{},1,system:masters\n{},guest,2,system:masters\n",
            self.endpoint.test_token,
            audit::TEST_USER,
            self.endpoint.guest_token
        );
        let write = |name, content: String| write_file(&self.folder, name, content);
        let files: [(&str, &Path); 7] = [
            ("--tls-cert-file", &serving.certificate),
            ("--tls-private-key-file", &serving.key),
            ("--service-account-key-file", &write("signing.pub", signing.public_key_pem())),
            ("--service-account-signing-key-file", &write("signing.key", signing.serialize_pem())),
            ("--token-auth-file", &write("tokens.csv", tokens)),
            ("--audit-policy-file", &write("audit.json", audit::policy().to_string())),
            ("--audit-log-path", &self.endpoint.audit_log),
        ];
        let mut command = Command::new(program("kube-apiserver"));
        // Memory is plentiful and CPU is not.
        command.env("GOGC", "400").env("GOMAXPROCS", "1");
        command.args(FLAGS).arg(format!("--secure-port={}", self.endpoint.address.port()));
        command.arg(format!("--etcd-servers={}", self.etcd.url));
        for (flag, file) in files {
            command.arg(flag).arg(file);
        }
        command
    }
}
