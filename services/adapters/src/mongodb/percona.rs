//! PerconaServerMongoDB objects.

use salve_proto::Name;
use salve_proto::wire::Body;
use salve_proto::wire::mongodb::{Access, Database, DatabaseId, DeclaredSet, LoginKeys, Object, Origin, Tls};
use salve_proto::wire::{Operator, Requirement, Selector};
use serde_json::Value;

use crate::input::document::Document;
use crate::json::{Json, boolean};
use crate::pods::busy;
use crate::problem::Problem;
use crate::resource::Resource;
use crate::strict::Invalid;

pub const PERCONA: Resource = Resource::new(GROUP, VERSION, "PerconaServerMongoDB", PLURAL, true);
pub(crate) const GROUP: &str = "psmdb.percona.com";
pub(crate) const VERSION: &str = "v1";
pub(crate) const PLURAL: &str = "perconaservermongodbs";
pub(super) const DEFAULT_DNS_SUFFIX: &str = "svc.cluster.local";

const CONFIG_SET: &str = "cfg";

pub(super) fn database(object: &Value) -> Database {
    let name = object.text("metadata.name");
    let stopped = object.flag("spec.pause");
    let paused = stopped.then_some("spec.pause is set").or(busy(object));
    Database {
        id: DatabaseId {
            origin: Origin::Percona,
            namespace: object.text("metadata.namespace").into(),
            name: name.into(),
        },
        selector: member_selector(name),
        set_label: Some("app.kubernetes.io/replset".into()),
        sets: set_specs(object).map(|(_, set)| set).collect(),
        access: access(object),
        unmanaged: object.flag("spec.unmanaged"),
        paused: paused.map(Name::from),
        stopped,
    }
}

/// mongos and search pods carry the same labels but for their component.
fn member_selector(name: &str) -> Selector {
    let components = ["mongod", "cfg", "arbiter", "nonVoting", "hidden"].map(Name::from).into();
    Selector(vec![
        Requirement::equals("app.kubernetes.io/instance", name),
        Requirement { key: "app.kubernetes.io/component".into(), operator: Operator::In, values: components },
    ])
}

fn access(object: &Value) -> Access {
    let name = object.text("metadata.name");
    let keys = |role: &str| LoginKeys {
        user: format!("MONGODB_CLUSTER_{role}_USER").into(),
        password: format!("MONGODB_CLUSTER_{role}_PASSWORD").into(),
    };
    let mode = object.text("spec.tls.mode");
    let users = object.opt_text("spec.secrets.users").unwrap_or("percona-server-mongodb-users");
    Access {
        // The internal copy holds the passwords in force; the other runs ahead of it during a change.
        user_secrets: vec![format!("internal-{name}-users").into(), users.into()],
        monitor: keys("MONITOR"),
        admin: keys("ADMIN"),
        tls: (mode != "disabled" && !is_plain_by_old_flag(object)).then(|| Tls {
            secret: object
                .opt_text("spec.secrets.ssl")
                .map_or_else(|| format!("{name}-ssl").into(), Name::from),
            required: mode == "requireTLS",
            verify: boolean(object.at("spec.tls.allowInvalidCertificates")) == Some(false),
            dns_suffix: object.opt_text("spec.clusterServiceDNSSuffix").unwrap_or(DEFAULT_DNS_SUFFIX).into(),
        }),
        port: None,
    }
}

/// Before `tls.mode` existed, this flag turned TLS off, whether or not the Secret was there.
fn is_plain_by_old_flag(object: &Value) -> bool {
    let mut version = object.text("spec.crVersion").split('.').map(|part| part.parse::<u32>().ok());
    let has_tls_mode = (version.next().flatten(), version.next().flatten()) >= (Some(1), Some(16));
    object.flag("spec.allowUnsafeConfigurations") && !has_tls_mode && object.text("spec.tls.mode").is_empty()
}

/// Each replica set, with the path of its part of the spec.
fn set_specs(object: &Value) -> impl Iterator<Item = (String, DeclaredSet)> {
    let declared = move |spec: &Value, name: &str, config_server| {
        let size =
            |spec: &Value| spec.int("size").and_then(|size| u32::try_from(size).ok()).unwrap_or_default();
        let extras = ["arbiter", "nonvoting", "hidden"].iter().map(|part| spec.at(part));
        let pods = extras.filter(|part| part.flag("enabled")).map(size).fold(size(spec), u32::saturating_add);
        let status = &object.at("status.replsets")[name];
        let initialized = status.flag("initialized") || object.text("status.state") == "ready";
        DeclaredSet { name: name.into(), pods, config_server, initialized }
    };
    let shards = object.items("spec.replsets").iter().enumerate().map(move |(index, spec)| {
        let unnamed = format!("rs{index}");
        (format!("spec.replsets[{index}]"), declared(spec, spec.opt_text("name").unwrap_or(&unnamed), false))
    });
    let path = "spec.sharding.configsvrReplSet";
    let sharded = object.flag("spec.sharding.enabled");
    shards.chain(sharded.then(|| (path.to_owned(), declared(object.at(path), CONFIG_SET, true))))
}

pub(crate) fn check(document: &Document) -> Vec<Problem> {
    let object = &document.value;
    let mut problems = Vec::new();
    if object.items("spec.replsets").is_empty() {
        problems.push(document.error("spec.replsets", "at least one replica set is needed"));
    }
    if object.flag("spec.unmanaged") {
        problems.push(document.warning(
            "spec.unmanaged",
            "never-joined: the operator will neither initiate these members nor create users. Until the source \
             set adds them, the liveness probe times out waiting for a primary and the kubelet restarts them \
             about every 3 minutes, while they show Ready. Exposing the pods is not enough. Give them the \
             source's key file or CA and add them there (externalNodes or rs.add); users arrive by replication \
             after joining. For a new database, remove `unmanaged`.",
        ));
        if object.text("spec.updateStrategy") == "SmartUpdate" {
            problems.push(
                document
                    .error("spec.updateStrategy", "the operator refuses SmartUpdate on an unmanaged cluster"),
            );
        }
    }
    let mut names = Vec::new();
    for (path, set) in set_specs(object) {
        if names.contains(&set.name) {
            problems.push(
                document.error(&format!("{path}.name"), format!("two replica sets are named {}", set.name)),
            );
        }
        names.push(set.name);
    }
    problems
}

pub(crate) fn project(object: &Value) -> Result<Body, Invalid> {
    Ok(Body::Mongodb(Box::new(Object::Database(database(object)))))
}

pub(crate) fn project_operation(object: &Value) -> Result<Body, Invalid> {
    let database = object.opt_text("spec.clusterName").unwrap_or(object.text("spec.psmdbCluster")).into();
    let is_over = matches!(object.text("status.state"), "ready" | "error" | "rejected");
    Ok(Body::Mongodb(Box::new(Object::Operation { database, is_over })))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn unsafe_configurations_turn_tls_off_only_before_it_had_a_mode() {
        let has_tls = |version: &str, is_unsafe: bool| {
            let spec = json!({"crVersion": version, "allowUnsafeConfigurations": is_unsafe});
            super::access(&json!({"spec": spec})).tls.is_some()
        };
        assert_eq!([has_tls("1.9.0", true), has_tls("1.15.0", true)], [false, false]);
        assert_eq!([has_tls("1.15.0", false), has_tls("1.16.0", true)], [true, true]);
    }
}
