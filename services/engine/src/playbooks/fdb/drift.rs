//! Bounces processes whose command lines are out of date: a zone at a time, and each once.

use salve_proto::wire::fdb::{Status, Step as Do};
use salve_proto::wire::{Action, Effect, Ending, numbers};

use super::member::{Bounce, Member};
use super::site_view::{SiteView, some_of};
use crate::model::{Assessment, Next, Step, count};

const DRIFT: &str = "command-line-drift";

fn bounced<'a>(site: &SiteView<'a>) -> impl Iterator<Item = (&'a Member, &'a Bounce)> + use<'a> {
    site.members()
        .filter(|member| member.matters())
        .filter_map(|member| Some((member, member.bounce.as_ref()?)))
}

fn describe(site: &SiteView, members: &[&Member]) -> String {
    let differences = members.iter().flat_map(|member| member.drift(&site.source));
    format!(
        "In {} of {}, {}.",
        some_of(members.iter().map(|member| member.id())),
        site.name(),
        some_of(differences)
    )
}

/// Only an uptime shows that a kill arrived. Until it does, the repair keeps its fault domain.
pub(super) fn confirm(site: &SiteView) -> Option<Assessment> {
    let effect = &site.view.repair()?.last()?.command.effect;
    if !matches!(effect, Effect::Fdb(effect) if matches!(effect.step, Do::Bounce { .. })) {
        return None;
    }
    let Some(status) = site.source.live_status() else { return Some(Next::Wait.into()) };
    let awaited: Vec<_> =
        bounced(site).filter(|(it, bounce)| !it.has_restarted_since(bounce.started_before, status)).collect();
    let Some(due) = awaited.iter().map(|(_, bounce)| bounce.at + Action::Bounce.timeout()).max() else {
        return Some(
            Next::End(if bounced(site).next().is_some() { Ending::Failed } else { Ending::Helped }).into(),
        );
    };
    if site.view.now < due {
        return Some(Assessment { recheck: Some(due), ..Next::Wait.into() });
    }
    let message = format!(
        "No uptime shows that {} came back from a bounce.",
        some_of(awaited.iter().map(|(it, _)| it.id()))
    );
    let advice = format!(
        "Salve does not kill again, and touches no other fault domain. Look at those pods; \
         `salve release {} --reason ...` frees the slot.",
        site.view.subject.arguments()
    );
    Some(site.escalate(DRIFT, message, advice, Vec::new()))
}

pub(super) fn assess(site: &SiteView) -> Option<Assessment> {
    let status = site.source.live_status()?;
    let is_due = |it: &&Member| {
        it.matters() && !it.is_marked() && !it.group.bounce_forbidden && !it.drift(&site.source).is_empty()
    };
    let drifted: Vec<_> = site.members().filter(is_due).collect();
    let has_had_its_bounce = |member: &&Member| {
        member
            .bounce
            .as_ref()
            .is_some_and(|it| Some(&it.wanted) == site.source.wanted_arguments(&member.group.class))
    };
    let survivors: Vec<_> = drifted.iter().copied().filter(has_had_its_bounce).collect();
    if !survivors.is_empty() {
        let advice = format!(
            "That has survived a bounce, so Salve bounces nothing more. Check that the pods have received the \
             configuration, then run `salve reset {} --reason ...` to allow another.",
            site.view.subject.arguments()
        );
        return Some(site.escalate(
            DRIFT,
            describe(site, &survivors),
            advice,
            numbers([("groups", count(drifted.len()))]),
        ));
    }
    let zone = drifted.iter().map(|member| member.domain()).min()?;
    let in_zone: Vec<_> = drifted.iter().copied().filter(|member| member.domain() == zone).collect();
    Some(site.found(DRIFT, describe(site, &drifted), bounce(site, status, &in_zone)))
}

fn bounce(site: &SiteView, status: &Status, members: &[&Member]) -> Step {
    let processes = members.iter().flat_map(|member| member.processes(status));
    let processes: Vec<_> =
        processes.map(|it| (it.endpoint().into(), it.started.unwrap_or(site.view.now))).collect();
    let zone = members[0].domain();
    let message = format!("Bouncing the {} processes in {zone}.", processes.len());
    let bounce = Do::Bounce { processes, minimum_uptime: site.source.minimum_uptime() };
    Step {
        places: members.iter().map(|member| site.pod_place(member)).collect(),
        slots: vec![site.slot(zone)],
        ..site.step(bounce, message)
    }
}
