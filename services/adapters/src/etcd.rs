//! Asks a control plane's etcd members how they are, through etcd's JSON gateway.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::future::{join_all, select_ok};
use salve_proto::Name;
use salve_proto::kinds::{EtcdAccess, FleetPolicySpec};
use salve_proto::wire::etcd::Member;
use salve_proto::wire::machines::CONTROL_PLANE_LABELS;
use serde_json::{Value, json};
use url::Url;

use crate::api::{Api, NODE};
use crate::hooks::address::web_address;
use crate::hooks::reading::Source;
use crate::hooks::secret::Secret;
use crate::json::Json;
use crate::strict;

const CLIENT_PORT: u16 = 2379;
const CALL_LIMIT: Duration = Duration::from_secs(3);
const MEMBERS_MAX: usize = 15;
/// The gap at which etcd itself stops taking proposals.
const ENTRIES_BEHIND_MAX: i64 = 5000;

pub fn access(fleet_policy: &Value) -> Option<EtcdAccess> {
    strict::spec::<FleetPolicySpec>(fleet_policy).ok()?.etcd
}

/// The list names dead members too, and a member answers even without a leader. So each is asked, and judged.
pub async fn members(api: &Api, home: &str, access: &EtcdAccess) -> Result<Vec<Member>, String> {
    let nodes = control_plane(api).await?;
    let secret = match &access.secret_name {
        Some(name) => Some(Secret::read_for_source(api, home, name).await?),
        None => None,
    };
    let mut endpoints: Vec<Url> = access.endpoints.iter().filter_map(|text| web_address(text).ok()).collect();
    if endpoints.is_empty() {
        let url =
            |address: IpAddr| Url::parse(&format!("https://{}", SocketAddr::new(address, CLIENT_PORT))).ok();
        endpoints = nodes
            .iter()
            .flat_map(|node| addresses(node, Some("InternalIP")))
            .filter_map(|it| url(it.parse().ok()?))
            .collect();
    }
    let first = endpoints.first().ok_or("no control-plane node has an address; give etcd.endpoints")?;
    let source = Source::new(first, secret.as_ref(), false, true)?;
    let list = call(&source, &endpoints, "/v3/cluster/member/list")
        .await
        .map_err(|cause| format!("the last endpoint {cause}"))?;
    let listed = list.items("members");
    if !(1..=MEMBERS_MAX).contains(&listed.len()) {
        return Err(format!("the answer lists {} members", listed.len()));
    }
    let statuses = join_all(
        listed
            .iter()
            .map(async |member| call(&source, &urls(member, "clientURLs"), "/v3/maintenance/status").await),
    )
    .await;
    let newest =
        statuses.iter().flatten().filter_map(|status| status.int("raftAppliedIndex")).max().unwrap_or(0);
    let mut members: Vec<_> = listed
        .iter()
        .zip(&statuses)
        .map(|(member, status)| Member {
            name: member.opt_text("name").unwrap_or(member.text("ID")).into(),
            node: nodes
                .iter()
                .find(|node| runs_on(member, node))
                .map(|node| node.text("metadata.name").into()),
            is_learner: member.flag("isLearner"),
            trouble: trouble(member, status.as_ref().ok(), newest).map(Name::new_static),
        })
        .collect();
    members.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(members)
}

async fn control_plane(api: &Api) -> Result<Vec<Value>, String> {
    let mut nodes = Vec::new();
    for label in CONTROL_PLANE_LABELS {
        nodes.extend(
            api.list(&NODE, "", label)
                .await
                .map_err(|error| format!("the Nodes cannot be listed: {error}"))?,
        );
    }
    Ok(nodes)
}

async fn call(source: &Source<'_>, servers: &[Url], path: &str) -> Result<Value, String> {
    let body = json!({});
    let calls: Vec<_> = servers
        .iter()
        .filter_map(|url| url.join(path).ok())
        .map(|url| Box::pin(source.read(url, Some(&body), CALL_LIMIT)))
        .collect();
    if calls.is_empty() {
        return Err("has no address".to_owned());
    }
    select_ok(calls).await.map(|(reply, _)| reply).map_err(|error| error.to_string())
}

fn urls(member: &Value, field: &str) -> Vec<Url> {
    member.items(field).iter().filter_map(|url| web_address(url.as_str()?).ok()).collect()
}

fn addresses<'a>(node: &'a Value, kind: Option<&'a str>) -> impl Iterator<Item = &'a str> {
    let listed = node
        .items("status.addresses")
        .iter()
        .filter(move |it| kind.is_none_or(|kind| it.text("type") == kind));
    listed.map(|it| it.text("address"))
}

fn runs_on(member: &Value, node: &Value) -> bool {
    let has_host = |url: &Url| {
        url.host_str().is_some_and(|host| addresses(node, None).any(|it| it == host.trim_matches(['[', ']'])))
    };
    member.text("name") == node.text("metadata.name") || urls(member, "peerURLs").iter().any(has_host)
}

/// The words have no figures, so that a member which stays unwell is published once.
fn trouble(member: &Value, status: Option<&Value>, newest: i64) -> Option<&'static str> {
    let Some(status) = status.filter(|status| status.at("header.member_id") == member.at("ID")) else {
        return Some("does not answer");
    };
    if ["", "0"].contains(&status.text("leader")) {
        Some("has no leader")
    } else if !status.items("errors").is_empty() {
        Some("reports an alarm")
    } else {
        (newest.saturating_sub(status.int("raftAppliedIndex").unwrap_or(0)) > ENTRIES_BEHIND_MAX)
            .then_some("is far behind")
    }
}
