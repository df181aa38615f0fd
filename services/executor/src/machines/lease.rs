//! The Lease by which Medik8s' operators keep from working on one Node at the same time.

use salve_adapters::api::{ApiError, LEASE};
use salve_adapters::json::Json;
use salve_adapters::machines::remediation::LEASE_NAMESPACE;
use salve_proto::wire::Kind;
use salve_proto::{Span, Timestamp};
use serde_json::{Value, json};

use super::host::Host;
use super::request_metadata::owner;
use crate::conditions;
use crate::context::Stop;

const DEFAULT_TIMEOUT: Span = Span::minutes(10);
/// How long Self Node Remediation keeps the out-of-service taint on a healthy Node, at most.
const CLEAN_UP_TIME: Span = Span::minutes(1);

/// The operator's own for that check, so that either can go on with what the other began.
fn holder(host: &Host) -> String {
    match &host.effect.policy {
        Some(policy) if policy.kind == Kind::NodeHealthCheck => format!("NodeHealthCheck-{}", policy.name),
        _ => "salve".to_owned(),
    }
}

/// `None` for a workload cluster's Node, whose name means nothing here.
fn name(host: &Host) -> Option<String> {
    host.effect
        .node
        .as_ref()
        .filter(|node| node.namespace.is_empty())
        .map(|node| format!("node-{}", node.name))
}

fn valid_until(lease: &Value) -> Option<Timestamp> {
    let seconds = u64::try_from(lease.int("spec.leaseDurationSeconds")?).ok()?;
    Some(lease.time("spec.renewTime")? + Span::seconds(seconds)).filter(|until| *until >= Timestamp::now())
}

/// The Lease, if there is one. Refuses while someone else holds it.
pub(super) async fn expect_free(host: &Host<'_>) -> Result<Option<Value>, Stop> {
    let Some(name) = name(host) else { return Ok(None) };
    let Some(lease) = host.cx.api.get(&LEASE, LEASE_NAMESPACE, &name).await? else { return Ok(None) };
    match (lease.opt_text("spec.holderIdentity").unwrap_or("someone"), valid_until(&lease)) {
        (other, Some(until)) if other != holder(host) => {
            Err(Stop::Refused(format!("{other} holds the Lease {LEASE_NAMESPACE}/{name} until {until}")))
        }
        _ => Ok(Some(lease)),
    }
}

/// The operator renews it for up to three of the step's timeouts. No command would, so it is taken for all three.
pub(super) async fn take(host: &Host<'_>, free: Option<Value>, timeout: Option<Span>) -> Result<(), Stop> {
    let (cx, Some(name), Ok(node)) = (host.cx, name(host), host.node()) else { return Ok(()) };
    let seconds = (timeout.unwrap_or(DEFAULT_TIMEOUT).millis() / 1000 * 3 + 60).min(i32::MAX as u64);
    // A Lease's times must have six decimals.
    let now = conditions::now().to_string().replace('Z', ".000000Z");
    let mut lease = json!({
        "metadata": {"name": name, "ownerReferences": [owner(node)]},
        "spec": {"holderIdentity": holder(host), "leaseDurationSeconds": seconds, "renewTime": now},
    });
    if free
        .as_ref()
        .is_none_or(|old| old.text("spec.holderIdentity") != holder(host) || valid_until(old).is_none())
    {
        let transitions = free.as_ref().map_or(0, |old| old.int("spec.leaseTransitions").unwrap_or(0) + 1);
        lease["spec"]["acquireTime"] = now.into();
        lease["spec"]["leaseTransitions"] = transitions.into();
    }
    match free {
        Some(old) => cx.prepare(cx.api.patch(&LEASE, &old, lease)).await.map(drop),
        None => {
            cx.prepare(async { unless_absent(cx.api.create(&LEASE, LEASE_NAMESPACE, &lease).await) }).await
        }
    }
}

/// Every operator that honours these Leases makes their namespace, so without it there is no one to keep away.
fn unless_absent<T>(written: Result<T, ApiError>) -> Result<(), ApiError> {
    match written {
        Err(error) if error.code() != Some(404) => Err(error),
        _ => Ok(()),
    }
}

/// While a remediator is still busy with the Node, the Lease is left to run out shortly after that.
pub(super) async fn release(host: &Host<'_>, busy_until: Option<Timestamp>) -> Result<(), Stop> {
    let (cx, Some(name)) = (host.cx, name(host)) else { return Ok(()) };
    let lease = cx.api.get(&LEASE, LEASE_NAMESPACE, &name).await?;
    let Some(lease) = lease.filter(|lease| lease.text("spec.holderIdentity") == holder(host)) else {
        return Ok(());
    };
    let until = busy_until.map(|until| until + CLEAN_UP_TIME).filter(|until| *until > Timestamp::now());
    match until.zip(lease.time("spec.renewTime")) {
        Some((until, renewed)) => {
            let seconds = ((until - renewed).millis() / 1000).clamp(1, i32::MAX as u64);
            let patch = json!({"spec": {"leaseDurationSeconds": seconds}});
            cx.write(async { unless_absent(cx.api.patch(&LEASE, &lease, patch).await) }).await
        }
        None => cx.write(async { unless_absent(cx.api.delete(&LEASE, &lease).await) }).await,
    }
}
