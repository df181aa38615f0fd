//! Three mongod pods that require TLS, for the cluster lab. No operator runs: the lab writes what it would.

use std::fs;
use std::path::Path;
use std::time::Duration;

use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::options::{ClientOptions, Credential, ServerAddress, Tls, TlsOptions};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::replica_set::SET_KEY;
use super::{ADMIN, MONITOR, NAMESPACE, PASSWORD, PERCONA, Writer};
use crate::kinds::{Kind, SERVICE, STATEFUL_SET};
use crate::objects::{items, named, secret};
use crate::{Authority, Cluster, block_on, merge, scratch, wait_for, wait_until, write_file};

const MEMBERS: usize = 3;

/// The set `rs0` of a PerconaServerMongoDB. Its pods run the image `lab.test/mongod:8`.
pub struct PodSet {
    name: &'static str,
    hosts: Vec<String>,
    keys: Value,
    folder: TempDir,
}

/// A cluster's share of a set.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub dns_suffix: &'a str,
    pub members: usize,
}

impl PodSet {
    /// `spec` is merged over the database's, and `pod` and `container` over those of its StatefulSet.
    pub fn create(cluster: &Cluster, name: &'static str, spec: Value, pod: Value, container: Value) -> Self {
        let site = Site { cluster, dns_suffix: "svc.cluster.local", members: MEMBERS };
        let set = Self::planned(name, &[site]);
        set.deploy(site, spec, pod, container);
        set
    }

    /// Each site counts its pods from 0, as the operator does, so two members may have one pod name.
    pub fn spread(name: &'static str, sites: &[Site], pod: &Value) -> Self {
        let set = Self::planned(name, sites);
        for site in sites {
            set.deploy(*site, json!({"clusterServiceDNSSuffix": site.dns_suffix}), pod.clone(), json!({}));
        }
        set
    }

    fn planned(name: &'static str, sites: &[Site]) -> Self {
        let (mut hosts, mut certified) = (Vec::new(), vec!["127.0.0.1".to_owned()]);
        for site in sites {
            let domain = format!("{name}-rs0.{NAMESPACE}.{}", site.dns_suffix);
            hosts.extend((0..site.members).map(|index| format!("{name}-rs0-{index}.{domain}:27017")));
            certified.push(format!("*.{domain}"));
        }
        assert_eq!(hosts.len(), MEMBERS);
        let folder = scratch();
        Self { name, hosts, keys: issue_keys(&folder, &certified), folder }
    }

    fn deploy(&self, Site { cluster, members, .. }: Site, spec: Value, pod: Value, container: Value) {
        let name = self.name;
        let users = json!({
            "MONGODB_CLUSTER_MONITOR_USER": MONITOR, "MONGODB_CLUSTER_MONITOR_PASSWORD": PASSWORD,
            "MONGODB_CLUSTER_ADMIN_USER": ADMIN, "MONGODB_CLUSTER_ADMIN_PASSWORD": PASSWORD,
        });
        cluster.create(&secret(&format!("{NAMESPACE}/{name}-users"), users));
        cluster.create(&secret(&format!("{NAMESPACE}/{name}-ssl"), self.keys.clone()));
        let mut database = json!({
            "secrets": {"users": format!("{name}-users")},
            "replsets": [{"name": "rs0", "size": members}],
            "tls": {"mode": "requireTLS", "allowInvalidCertificates": false},
        });
        merge(&mut database, spec);
        cluster.create(&object(PERCONA, name, database));
        let service =
            json!({"clusterIP": "None", "publishNotReadyAddresses": true, "selector": self.labels()});
        cluster.create(&object(SERVICE, &format!("{name}-rs0"), service));
        cluster.create(&self.stateful_set(members, pod, container));
    }

    pub fn pod_name(&self, index: usize) -> String {
        format!("{}-rs0-{index}", self.name)
    }

    pub fn pod_path(&self, index: usize) -> String {
        format!("{NAMESPACE}/{}", self.pod_name(index))
    }

    pub fn initiate(&self) {
        let members = (0..MEMBERS).map(|index| doc! {"_id": index as i32, "host": &self.hosts[index]});
        let config = doc! {"_id": "rs0", "members": members.collect::<Vec<_>>(), "settings": {"heartbeatIntervalMillis": 500}};
        wait_for("the set to be initiated", || self.run(0, doc! {"replSetInitiate": &config}).ok());
        for (name, role) in [(MONITOR, "clusterMonitor"), (ADMIN, "clusterAdmin")] {
            let user = doc! {"createUser": name, "pwd": PASSWORD, "roles": [role]};
            self.run(self.primary(), user).expect("a user is created");
        }
        self.wait_for_serving(MEMBERS);
    }

    pub fn primary(&self) -> usize {
        let is_primary = |index: &usize| {
            let hello = self.run(*index, doc! {"hello": 1});
            hello.is_ok_and(|hello| hello.get_bool("isWritablePrimary").unwrap_or(false))
        };
        wait_for("a primary", || (0..MEMBERS).find(is_primary))
    }

    /// Waits until the primary counts this many members as primary or secondary.
    pub fn wait_for_serving(&self, count: usize) {
        wait_until(&format!("{count} members serve"), || {
            let status = self.status(self.primary());
            items(&status["members"])
                .iter()
                .filter(|member| member["state"] == 1 || member["state"] == 2)
                .count()
                == count
        });
    }

    /// A member's reply to `replSetGetStatus`, or null.
    pub fn status(&self, index: usize) -> Value {
        json!(self.run(index, doc! {"replSetGetStatus": 1}).ok())
    }

    pub fn writer(&self) -> Writer {
        let mut options = self.options(0..MEMBERS);
        options.repl_set_name = Some("rs0".to_owned());
        Writer::with_options(options)
    }

    fn run(&self, index: usize, command: Document) -> mongodb::error::Result<Document> {
        let mut options = self.options(index..=index);
        options.direct_connection = Some(true);
        block_on(async { Client::with_options(options)?.database("admin").run_command(command).await })
    }

    /// Logs in with the set's key, which works before there is any user.
    fn options(&self, members: impl Iterator<Item = usize>) -> ClientOptions {
        let file = |name| self.folder.path().join(name);
        let login = Credential::builder().username("__system".to_owned()).password(SET_KEY.to_owned());
        let tls = TlsOptions::builder().ca_file_path(file("ca.crt")).cert_key_file_path(file("identity.pem"));
        let mut options = ClientOptions::default();
        options.hosts =
            members.map(|index| ServerAddress::parse(&self.hosts[index]).expect("an address")).collect();
        options.server_selection_timeout = Some(Duration::from_secs(3));
        options.credential = Some(login.source("local".to_owned()).build());
        options.tls = Some(Tls::Enabled(tls.build()));
        options
    }

    fn labels(&self) -> Value {
        json!({
            "app.kubernetes.io/name": "percona-server-mongodb",
            "app.kubernetes.io/instance": self.name,
            "app.kubernetes.io/replset": "rs0",
            "app.kubernetes.io/component": "mongod",
        })
    }

    fn stateful_set(&self, members: usize, pod_patch: Value, container_patch: Value) -> Value {
        let arguments = "--replSet rs0 --bind_ip_all --dbpath /data --nounixsocket --quiet --auth --keyFile /keys/set.key \
            --tlsMode requireTLS --tlsCAFile /keys/ca.crt --tlsCertificateKeyFile /keys/identity.pem \
            --oplogSize 16 --wiredTigerCacheSizeGB 0.25 --wiredTigerEngineConfigString log=(prealloc=false,file_max=8MB) \
            --setParameter diagnosticDataCollectionEnabled=false --setParameter shutdownTimeoutMillisForSignaledShutdown=100";
        let mut container = json!({
            "name": "mongod",
            "image": "lab.test/mongod:8",
            "args": Vec::from_iter(arguments.split_whitespace()),
            "ports": [{"name": "mongodb", "containerPort": 27017}],
            "readinessProbe": {"tcpSocket": {"port": 27017}, "periodSeconds": 1, "failureThreshold": 8},
            "volumeMounts": [{"name": "mongod-data", "mountPath": "/data"}, {"name": "keys", "mountPath": "/keys"}],
        });
        merge(&mut container, container_patch);
        let keys = json!({"name": "keys", "secret": {"secretName": format!("{}-ssl", self.name), "defaultMode": 0o400}});
        let mut pod = json!({"containers": [container], "volumes": [keys]});
        merge(&mut pod, pod_patch);
        let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        let name = format!("{}-rs0", self.name);
        let spec = json!({
            "replicas": members,
            "serviceName": name,
            "selector": {"matchLabels": self.labels()},
            "template": {"metadata": {"labels": self.labels()}, "spec": pod},
            "volumeClaimTemplates": [{"metadata": {"name": "mongod-data"}, "spec": claim}],
        });
        object(STATEFUL_SET, &name, spec)
    }
}

fn issue_keys(folder: &TempDir, names: &[String]) -> Value {
    let authority = Authority::new();
    let identity = authority.issue_for("mongod", &Vec::from_iter(names.iter().map(String::as_str)));
    let read = |path: &Path| fs::read_to_string(path).expect("a PEM file");
    let (ca, certificate, key) =
        (read(&authority.certificate()), read(&identity.certificate), read(&identity.key));
    let both = format!("{certificate}{key}");
    write_file(folder, "ca.crt", &ca);
    write_file(folder, "identity.pem", &both);
    json!({"ca.crt": ca, "tls.crt": certificate, "tls.key": key, "identity.pem": both, "set.key": SET_KEY})
}

fn object(kind: Kind, name: &str, spec: Value) -> Value {
    let mut object = named(kind, &format!("{NAMESPACE}/{name}"));
    object["spec"] = spec;
    object
}
