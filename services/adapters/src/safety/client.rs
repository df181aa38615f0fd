//! Lists a SafetyCheck's members, then reads its source.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::StreamExt;
use salve_proto::Timestamp;
use salve_proto::kinds::safety::{HttpSource, ObjectSource};
use salve_proto::wire::safety::Answer;
use serde_json::Value;
use url::Url;

use super::inquiry::{Inquiry, Place, samples};
use crate::api::{Api, POD};
use crate::hooks::reading::Source;
use crate::hooks::secret::Secret;
use crate::pods;
use crate::resource::group_version;

/// For one source, however many members are asked.
pub const TIME_LIMIT: Duration = Duration::from_secs(5);
const MEMBERS_ASKED_AT_ONCE: usize = 8;

pub struct Reader<'a> {
    pub api: &'a Api,
    /// Salve's namespace, which has the Secrets of a check that has none of its own.
    pub home: &'a str,
    pub inquiry: &'a Inquiry,
}

impl Reader<'_> {
    pub async fn ask(&self) -> Answer {
        let inquiry = self.inquiry.clone();
        let (members, source) = match self.members().await {
            Ok(members) if members.is_empty() => (members, Err("it selects no pod".to_owned())),
            Ok(members) => {
                let late = |_| Err(format!("its source gave no answer within {} s", TIME_LIMIT.as_secs()));
                let source =
                    tokio::time::timeout(TIME_LIMIT, self.source(&members)).await.unwrap_or_else(late);
                (members, source)
            }
            Err(cause) => (Vec::new(), Err(cause)),
        };
        // An expression may compute for a while, and every other check shares this task.
        let judged =
            tokio::task::spawn_blocking(move || inquiry.answer(&members, source, Timestamp::now())).await;
        judged.unwrap_or_else(|_| {
            self.inquiry.answer(&[], Err("safeWhen could not be evaluated".to_owned()), Timestamp::now())
        })
    }

    async fn members(&self) -> Result<Vec<Value>, String> {
        let Inquiry { meta, check, .. } = self.inquiry;
        let listed = self.api.list(&POD, &meta.namespace, &check.selector.to_string()).await;
        let mut pods = listed.map_err(|error| format!("its members cannot be listed: {error}"))?;
        pods.retain(|pod| self.inquiry.has_member(pod));
        Ok(pods)
    }

    async fn source(&self, members: &[Value]) -> Result<Value, String> {
        match self.inquiry.place().map_err(|fault| fault.to_string())? {
            Place::Object(object) => self.object(object).await,
            Place::Members(port, http) => self.first_member(members, port, http).await,
            Place::Url(url, http) => {
                self.get("its URL", url, http.secret_name.as_deref(), http.insecure_skip_verify).await
            }
            Place::Prometheus(url, secret) => samples(&self.get("Prometheus", url, secret, false).await?),
        }
    }

    async fn object(
        &self,
        ObjectSource { api_version, kind, name, namespace, .. }: &ObjectSource,
    ) -> Result<Value, String> {
        let (group, version) = group_version(api_version);
        let resource = self
            .api
            .resolve(group, &[version], kind)
            .await
            .map_err(|error| format!("{kind} cannot be looked up: {error}"))?;
        let resource =
            resource.ok_or_else(|| format!("the cluster does not serve {kind} in {api_version}"))?;
        let namespace = namespace.as_deref().unwrap_or(&self.inquiry.meta.namespace);
        if !resource.namespaced && self.inquiry.is_confined {
            return Err(format!(
                "{kind} has no namespace, so only a ClusterSafetyCheck or a --policy file may read it"
            ));
        }
        if resource.namespaced && namespace.is_empty() {
            return Err(format!("spec.source.object.namespace is needed for a {kind}"));
        }
        match self.api.get(&resource, namespace, name).await {
            Ok(found) => found.ok_or_else(|| format!("{kind} {name} does not exist")),
            Err(error) if error.code() == Some(403) => {
                Err(format!("reading {resource} is forbidden; list it in the chart's rbac.safetySources"))
            }
            Err(error) => Err(format!("{kind} {name} cannot be read: {error}")),
        }
    }

    async fn secret(&self, name: Option<&str>) -> Result<Option<Secret>, String> {
        let Some(name) = name else { return Ok(None) };
        let own = self.inquiry.meta.namespace.as_str();
        Secret::read_for_source(self.api, if own.is_empty() { self.home } else { own }, name).await.map(Some)
    }

    async fn get(
        &self,
        title: &str,
        url: Url,
        secret: Option<&str>,
        skips_verification: bool,
    ) -> Result<Value, String> {
        let secret = self.secret(secret).await?;
        let source = Source::new(&url, secret.as_ref(), skips_verification, false)?;
        source.read(url, None, TIME_LIMIT * 2).await.map_err(|error| format!("{title} {error}"))
    }

    async fn first_member(&self, members: &[Value], port: u16, http: &HttpSource) -> Result<Value, String> {
        let ready = members
            .iter()
            .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null())
            .map(pods::pod)
            .filter(|pod| pod.ready);
        let urls: Vec<Url> = ready.filter_map(|pod| member_url(pod.ip?.parse().ok()?, port, http)).collect();
        let secret = self.secret(http.secret_name.as_deref()).await?;
        let source = Source::new(
            urls.first().ok_or("no member is Ready")?,
            secret.as_ref(),
            http.insecure_skip_verify,
            true,
        )?;
        let calls = futures::stream::iter(urls).map(|url| source.read(url, None, TIME_LIMIT * 2));
        let (mut calls, mut causes) =
            (calls.buffer_unordered(MEMBERS_ASKED_AT_ONCE), std::collections::BTreeSet::new());
        while let Some(reply) = calls.next().await {
            match reply {
                Ok(answer) => return Ok(answer),
                Err(error) => causes.insert(error.to_string()),
            };
        }
        Err(format!("each Ready member {}", Vec::from_iter(causes).join(", or ")))
    }
}

/// The path is known to begin with a slash, so it cannot change the host.
fn member_url(address: IpAddr, port: u16, http: &HttpSource) -> Option<Url> {
    let (scheme, path) = (if http.https { "https" } else { "http" }, http.path.as_deref().unwrap_or("/"));
    format!("{scheme}://{}{path}", SocketAddr::new(address, port)).parse().ok()
}
