//! Logins and certificates from a cluster's Secrets. Nothing here implements `Debug`, so none can be logged.

use std::collections::BTreeMap;

use salve_proto::wire::mongodb::{Database, LoginKeys, Tls};

use super::failure::Failure;
use crate::api::Api;

type Secret = BTreeMap<String, Vec<u8>>;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Login {
    pub user: String,
    pub password: String,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Certificates {
    pub authority: Option<Vec<u8>>,
    /// A certificate followed by its key.
    pub identity: Option<Vec<u8>>,
    pub verify: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Credentials {
    pub monitor: Option<Login>,
    pub admin: Option<Login>,
    pub certificates: Option<Certificates>,
    /// Why there is no login. Members are still asked, because `hello` needs none.
    pub missing: Option<Failure>,
}

impl Credentials {
    pub async fn read(api: &Api, database: &Database) -> Self {
        let (namespace, access) = (database.id.namespace.as_str(), &database.access);
        let without_login =
            |certificates, missing| Self { monitor: None, admin: None, certificates, missing };
        let certificates = match certificates(api, namespace, access.tls.as_ref()).await {
            Ok(certificates) => certificates,
            // No login is tried over a connection that should have been encrypted.
            Err(failure) => return without_login(None, Some(failure)),
        };
        let mut missing = None;
        for name in &access.user_secrets {
            let cause = match secret(api, namespace, name).await {
                Ok(Some(users)) => {
                    let (monitor, admin) = (login(&users, &access.monitor), login(&users, &access.admin));
                    let LoginKeys { user, password } = &access.monitor;
                    let lacks =
                        || Failure::Secret(format!("Secret {namespace}/{name} lacks {user} or {password}"));
                    return Self { missing: monitor.is_none().then(lacks), monitor, admin, certificates };
                }
                Ok(None) => absent(namespace, name),
                Err(failure) => failure,
            };
            missing = Some(cause);
        }
        without_login(certificates, missing)
    }
}

async fn certificates(
    api: &Api,
    namespace: &str,
    tls: Option<&Tls>,
) -> Result<Option<Certificates>, Failure> {
    let Some(tls) = tls else { return Ok(None) };
    let Some(files) = secret(api, namespace, &tls.secret).await? else {
        return if tls.required { Err(absent(namespace, &tls.secret)) } else { Ok(None) };
    };
    let pair = files.get("tls.crt").zip(files.get("tls.key"));
    Ok(Some(Certificates {
        authority: files.get("ca.crt").cloned(),
        identity: pair.map(|(certificate, key)| [certificate.as_slice(), b"\n", key].concat()),
        verify: tls.verify,
    }))
}

async fn secret(api: &Api, namespace: &str, name: &str) -> Result<Option<Secret>, Failure> {
    api.secret(namespace, name).await.map_err(|error| {
        Failure::Secret(match error.code() {
            Some(403) => format!(
                "reading Secret {namespace}/{name} is forbidden; grant access to Secrets in {namespace}"
            ),
            _ => format!("Secret {namespace}/{name} could not be read"),
        })
    })
}

fn absent(namespace: &str, name: &str) -> Failure {
    Failure::Secret(format!("Secret {namespace}/{name} does not exist"))
}

fn login(users: &Secret, keys: &LoginKeys) -> Option<Login> {
    let text = |key: &str| String::from_utf8(users.get(key)?.clone()).ok();
    Some(Login { user: text(&keys.user)?, password: text(&keys.password)? })
}
