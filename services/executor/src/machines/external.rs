//! External remediation: an object made from a template, whose existence is the request.

use salve_adapters::Watched;
use salve_adapters::api::Resource;
use salve_adapters::json::Json;
use salve_adapters::machines::mark;
use salve_adapters::machines::remediation::{REQUESTED, cloned_from};
use salve_proto::wire::machines::{Remedy, Still, Template};
use salve_proto::wire::{Body, Kind, qualified};
use salve_proto::{Span, Timestamp};
use serde_json::{Value, json};

use super::host::Host;
use super::request_metadata::{self, TARGET_UID};
use super::requests::{self, About, is_from};
use super::{lease, upgrade};
use crate::cluster::Live;
use crate::conditions;
use crate::context::{COMMANDS, Stop};

const TIMED_OUT: &str = "remediation.medik8s.io/nhc-timed-out";

/// One host's requests of a template's kind, and where they live.
struct Place<'p> {
    resource: Resource,
    namespace: &'p str,
    about: About<'p>,
    requests: Vec<Live>,
}

impl<'p> Place<'p> {
    /// The inner error says why there can be no such request.
    async fn of(host: &'p Host<'p>, template: &'p Template) -> Result<Result<Self, String>, Stop> {
        let (api, kind) = (host.cx.api, template.request_kind());
        let Some(resource) = requests::resolve(api, template, kind).await? else {
            return Ok(Err(not_served(template, kind)));
        };
        let is_for_node = !template.namespace.is_empty() || host.is_under(Kind::NodeHealthCheck);
        let (namespace, about) = match (&host.effect.machine, &host.effect.node) {
            (Some(machine), _) if !is_for_node && resource.namespaced => {
                (machine.namespace.as_str(), About::Machine(&machine.name))
            }
            _ if resource.namespaced && template.namespace.is_empty() => {
                return Ok(Err(format!(
                    "{kind} is namespaced, and the policy gives its template no namespace"
                )));
            }
            (_, Some(node)) if resource.namespaced => (template.namespace.as_str(), About::Node(&node.name)),
            (_, Some(node)) => ("", About::Node(&node.name)),
            (_, None) => return Ok(Err(format!("this {kind} needs a Node, and the target has none"))),
        };
        let mut requests = requests::list(api, &resource, namespace).await?;
        requests.retain(|request| about.is_subject_of(request));
        Ok(Ok(Self { resource, namespace, about, requests }))
    }
}

fn not_served(template: &Template, kind: &str) -> String {
    format!("the cluster does not serve {kind} in {}", template.api_version)
}

fn title(request: &Live) -> String {
    format!(
        "{} {}",
        request.resource.kind,
        qualified(request.object.text("metadata.namespace"), request.name())
    )
}

pub(super) async fn request(
    host: &Host<'_>,
    template: &Template,
    timed_out: Option<&Template>,
) -> Result<String, Stop> {
    let cx = host.cx;
    let place = Place::of(host, template).await?.map_err(Stop::Failed)?;
    if let Some(own) = place.requests.iter().find(|request| cx.was_claimed(&request.object)) {
        return Ok(format!("{} already exists", title(own)));
    }
    let is_over = |old: &Live| old.is_deleting() || is_left_over(host, old, place.about);
    let is_standing = |old: &&Live| is_from(old, template) && timed_out != Some(template) && !is_over(old);
    if let Some(old) = place.requests.iter().find(is_standing) {
        return Ok(format!("{} already exists for this fault, so no second was made", title(old)));
    }
    host.expect_fault()?;
    let source = read_template(host, template, place.namespace).await?;
    let metadata = request_metadata::of(host, place.about, template, &source).await?;
    // A remediator without multiple-templates-support has one name for a host's request, whatever the template.
    let in_the_way =
        place.requests.iter().filter(|old| is_from(old, template) || metadata["name"] == old.name());
    let in_the_way: Vec<&Live> = in_the_way.collect();
    for old in &in_the_way {
        if old.is_deleting() {
            if is_salves(host, old) {
                stand_down(host, old).await?;
            }
            return Err(still_there(old));
        }
        if !is_salves(host, old) {
            return Err(Stop::Refused(format!("{} has the name, and is someone else's", title(old))));
        }
    }
    let mut free_lease = None;
    if let About::Node(_) = place.about {
        upgrade::expect_none(host).await?;
        free_lease = Some(lease::expect_free(host).await?);
    }
    for old in &in_the_way {
        cx.prepare(cx.api.delete(&old.resource, &stopped(host, old).await?)).await?;
    }
    if let Some(old) = in_the_way.iter().find(|old| has_finalizer(old)) {
        return Err(still_there(old));
    }
    if let Some(free) = free_lease {
        lease::take(host, free, timeout_of(host, template)).await?;
    }
    if let Some(earlier) = timed_out {
        mark_timed_out(host, earlier).await?;
    }
    let spec = source.at("spec.template.spec").as_object().cloned().unwrap_or_default();
    let request = json!({"apiVersion": template.api_version, "kind": place.resource.kind, "metadata": metadata, "spec": spec});
    let object = cx.write(cx.api.create(&place.resource, place.namespace, &request)).await?;
    let created = title(&Live { api: cx.api.clone(), resource: place.resource.clone(), object });
    Ok(format!(
        "created {created}{}",
        if in_the_way.is_empty() { "" } else { ", in place of an earlier one" }
    ))
}

async fn read_template(host: &Host<'_>, template: &Template, namespace: &str) -> Result<Value, Stop> {
    let (api, Template { kind, name, .. }) = (host.cx.api, template);
    let resource = requests::resolve(api, template, kind).await?;
    let resource = resource.ok_or_else(|| Stop::Failed(not_served(template, kind)))?;
    let missing = || Stop::Failed(format!("{kind} {} does not exist", qualified(namespace, name)));
    api.get(&resource, namespace, name).await?.ok_or_else(missing)
}

/// `None` also for a policy from a file, which the executor cannot read.
fn timeout_of(host: &Host, template: &Template) -> Option<Span> {
    let policy = &host.policy().ok()?.object;
    let Body::MachinePolicy(rules) = Watched::of(policy)?.project(policy).ok()?.body else { return None };
    let mut rungs = rules.workers.iter().chain(&rules.control_plane);
    rungs.find(|rung| matches!(&rung.remedy, Remedy::External(its) if its == template))?.timeout
}

/// Salve made it, or the stock controller did for a check that Salve has adopted since, and would never delete it.
fn is_salves(host: &Host, request: &Live) -> bool {
    let request = &request.object;
    let is_inherited = |(kind, check): (Kind, &Live)| {
        let is_owner = |owner: &Value| owner["uid"] == *check.object.at("metadata.uid");
        let is_made_for_it = match kind {
            Kind::NodeHealthCheck => request.items("metadata.ownerReferences").iter().any(is_owner),
            _ => cloned_from(request).is_some(),
        };
        is_made_for_it && mark::is_on(kind, &check.object)
    };
    let check = host.effect.policy.as_ref().map(|policy| policy.kind).zip(host.policy().ok());
    request.annotation(REQUESTED).or(request.annotation(COMMANDS)).is_some()
        || check.is_some_and(is_inherited)
}

/// Its remediator will do nothing more about the present fault: it has ended, or is older than the fault or the host.
fn is_left_over(host: &Host, request: &Live, about: About) -> bool {
    let (old, made) = (&request.object, request.object.time("metadata.creationTimestamp"));
    let is_for_earlier_life = target(host, about).is_some_and(|target| !is_made_for(request, target));
    let fault_began = match (&host.effect.still, host.node()) {
        (Still::NodeCondition { kind, .. }, Ok(node)) => node
            .object
            .condition("status.conditions", kind)
            .and_then(|fault| fault.time("lastTransitionTime")),
        _ => None,
    };
    let has_ended = matches!(succeeded(old), "True" | "False") || old.annotation(TIMED_OUT).is_some();
    is_salves(host, request) && (has_ended || is_for_earlier_life || made < fault_began)
}

fn target<'h>(host: &'h Host, about: About) -> Option<&'h Live> {
    if let About::Machine(_) = about { host.machine() } else { host.node() }.ok()
}

/// And not for an earlier Node or Machine of that name.
fn is_made_for(request: &Live, target: &Live) -> bool {
    let made = |live: &Live| live.object.time("metadata.creationTimestamp");
    match request.object.annotation(TARGET_UID) {
        Some(uid) => uid == target.object.text("metadata.uid"),
        None => made(request) >= made(target),
    }
}

fn succeeded(request: &Value) -> &str {
    request.condition("status.conditions", "Succeeded").map_or("", |condition| condition.text("status"))
}

/// The requests from this template that are not being deleted yet, with what they are about.
async fn standing<'p>(
    host: &'p Host<'p>,
    template: &'p Template,
) -> Result<(Option<About<'p>>, Vec<Live>), Stop> {
    let Ok(Place { about, mut requests, .. }) = Place::of(host, template).await? else {
        return Ok((None, Vec::new()));
    };
    requests.retain(|request| is_from(request, template) && !request.is_deleting());
    Ok((Some(about), requests))
}

/// Its remediator stops, and lets a deleted request go. It is written again if it is there: Fence Agents Remediation
/// keeps its finalizer while the Node is gone, and looks again only when the request changes.
async fn stand_down(host: &Host<'_>, request: &Live) -> Result<Value, Stop> {
    host.cx.prepare(request.patch(json!({"metadata": {"annotations": {TIMED_OUT: conditions::now()}}}))).await
}

/// The request, made ready to be deleted with no more effect. Self Node Remediation finishes one that is only deleted,
/// on whichever Node has the name by then.
async fn stopped(host: &Host<'_>, request: &Live) -> Result<Value, Stop> {
    match request.object.annotation(TIMED_OUT) {
        None if has_finalizer(request) => stand_down(host, request).await,
        _ => Ok(request.object.clone()),
    }
}

fn has_finalizer(request: &Live) -> bool {
    !request.object.items("metadata.finalizers").is_empty()
}

fn still_there(request: &Live) -> Stop {
    Stop::Refused(format!("an earlier {} is still being deleted", title(request)))
}

/// Self Node Remediation takes the Node out of service at this time, even if it is healthy by then.
fn at_work_until(request: &Value) -> Option<Timestamp> {
    let is_at_work = succeeded(request) == "Unknown" && request.annotation(TIMED_OUT).is_none();
    request.time("status.timeAssumedRebooted").filter(|_| is_at_work)
}

/// Tells the earlier remediator to stand down.
async fn mark_timed_out(host: &Host<'_>, template: &Template) -> Result<(), Stop> {
    for request in standing(host, template).await?.1 {
        if succeeded(&request.object) != "True" && request.object.annotation(TIMED_OUT).is_none() {
            stand_down(host, &request).await?;
        }
    }
    Ok(())
}

/// It goes by names alone, so that it also works once the Node has gone or been created again.
pub(super) async fn withdraw(host: &Host<'_>, templates: &[Template]) -> Result<Vec<String>, Stop> {
    let (mut done, mut may_hold_lease, mut has_left_any) = (Vec::new(), false, false);
    let mut busy_until = None;
    for template in templates {
        let (about, requests) = standing(host, template).await?;
        may_hold_lease |= matches!(about, Some(About::Node(_)));
        let target = about.and_then(|about| target(host, about));
        for request in requests {
            if !is_salves(host, &request) {
                has_left_any = true;
                done.push(format!("left {}, which Salve did not create", title(&request)));
                continue;
            }
            let object = if target.is_some_and(|target| is_made_for(&request, target)) {
                &request.object
            } else {
                &stopped(host, &request).await?
            };
            busy_until = busy_until.max(at_work_until(object));
            host.cx.write(request.api.delete(&request.resource, object)).await?;
            done.push(format!("deleted {}", title(&request)));
        }
    }
    if may_hold_lease && !has_left_any {
        lease::release(host, busy_until).await?;
    }
    Ok(done)
}
