//! Reads a DatabasePolicy with a `mongodb` section.

use salve_proto::kinds::DatabasePolicySpec;
use salve_proto::kinds::mongodb::MongoDbSpec;
use salve_proto::wire::Body;
use salve_proto::wire::mongodb::{
    Access, Covers, Database, DatabaseId, LoginKeys, Object, Origin, Policy, Tls,
};
use serde_json::Value;

use super::percona::{self, DEFAULT_DNS_SUFFIX};
use crate::json::Json;
use crate::strict::{self, Invalid};

/// The database that a PerconaServerMongoDB, or a valid DatabasePolicy with a selector, describes.
pub fn database(object: &Value) -> Option<Database> {
    match object.text("kind") {
        "PerconaServerMongoDB" => Some(percona::database(object)),
        "DatabasePolicy" => match covers(object, &strict::spec(object).ok()?) {
            Ok(Covers::Selected(database)) => Some(*database),
            _ => None,
        },
        _ => None,
    }
}

pub(crate) fn policy(object: &Value, spec: &DatabasePolicySpec) -> Result<Body, Invalid> {
    Ok(Body::Mongodb(Box::new(Object::Policy(Policy { mode: spec.mode, covers: covers(object, spec)? }))))
}

fn covers(object: &Value, spec: &DatabasePolicySpec) -> Result<Covers, Invalid> {
    let section = spec.mongodb.as_ref().ok_or_else(|| Invalid::new("spec.mongodb", "is missing"))?;
    match (&spec.name, &spec.selector) {
        (Some(name), None) if *section == MongoDbSpec::default() => Ok(Covers::Percona(name.into())),
        (Some(_), None) => Err(Invalid::new(
            "spec.mongodb",
            "must be empty beside `name`, because the PerconaServerMongoDB says how to reach its members",
        )),
        (None, Some(selector)) => {
            let no_namespace =
                || Invalid::new("metadata.namespace", "is needed, to find the pods and their Secrets");
            let namespace = object.opt_text("metadata.namespace").ok_or_else(no_namespace)?;
            let selector = crate::policy::fields::selector(selector)?;
            if selector.0.is_empty() {
                return Err(Invalid::new(
                    "spec.selector",
                    "is empty, so every pod would be taken for a member",
                ));
            }
            Ok(Covers::Selected(Box::new(Database {
                id: DatabaseId {
                    origin: Origin::Policy,
                    namespace: namespace.into(),
                    name: object.text("metadata.name").into(),
                },
                selector,
                set_label: section.set_label.as_deref().map(Into::into),
                sets: Vec::new(),
                access: access(section),
                unmanaged: false,
                paused: None,
                stopped: false,
            })))
        }
        _ => Err(Invalid::new(
            "spec",
            "give either `name`, for a PerconaServerMongoDB, or `selector`, for pods",
        )),
    }
}

fn access(section: &MongoDbSpec) -> Access {
    let credentials = section.credentials.as_ref();
    let keys = LoginKeys {
        user: credentials.and_then(|given| given.username_key.as_deref()).unwrap_or("username").into(),
        password: credentials.and_then(|given| given.password_key.as_deref()).unwrap_or("password").into(),
    };
    Access {
        user_secrets: credentials.iter().map(|given| given.secret_name.as_str().into()).collect(),
        monitor: keys.clone(),
        admin: keys,
        tls: section.tls.as_ref().map(|tls| Tls {
            secret: tls.secret_name.as_str().into(),
            required: true,
            verify: tls.insecure_skip_verify != Some(true),
            dns_suffix: tls.dns_suffix.as_deref().unwrap_or(DEFAULT_DNS_SUFFIX).into(),
        }),
        port: section.port,
    }
}
