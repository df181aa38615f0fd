//! Bounces processes whose command lines are out of date: a zone at a time, and each once.

use salve_proto::Span;
use salve_proto::wire::fdb::{Status, Step as Do};
use salve_proto::wire::{Effect, Ending, numbers};

use super::member::{Bounce, Member};
use super::scene::{Scene, some_of};
use crate::playbook::{Assessment, Class, Next, Step};
use crate::tally::count;

const DRIFT: &str = "command-line-drift";
/// fdbmonitor may wait a minute before it starts a process again.
const RESTART_TIME: Span = Span::minutes(3);

fn bounced<'a>(scene: &Scene<'a>) -> impl Iterator<Item = (&'a Member, &'a Bounce)> + use<'a> {
    scene
        .members()
        .filter(|member| member.matters())
        .filter_map(|member| Some((member, member.bounce.as_ref()?)))
}

fn describe(scene: &Scene, members: &[&Member]) -> String {
    let differences = members.iter().flat_map(|member| member.drift(&scene.source));
    format!(
        "In {} of {}, {}.",
        some_of(members.iter().map(|member| member.id())),
        scene.name(),
        some_of(differences)
    )
}

/// Only an uptime shows that a kill arrived. Until it does, the repair keeps its fault domain.
pub(super) fn confirm(scene: &Scene) -> Option<Assessment> {
    let effect = &scene.view.repair()?.last()?.command.effect;
    if !matches!(effect, Effect::Fdb(effect) if matches!(effect.step, Do::Bounce { .. })) {
        return None;
    }
    let Some(status) = scene.source.live_status() else { return Some(Next::Wait.into()) };
    let awaited: Vec<_> = bounced(scene)
        .filter(|(it, bounce)| !it.has_restarted_since(bounce.started_before, status))
        .collect();
    let Some(due) = awaited.iter().map(|(_, bounce)| bounce.at + RESTART_TIME).max() else {
        return Some(
            Next::End(if bounced(scene).next().is_some() { Ending::Failed } else { Ending::Helped }).into(),
        );
    };
    if scene.view.now < due {
        return Some(Assessment { recheck: Some(due), ..Next::Wait.into() });
    }
    let message = format!(
        "No uptime shows that {} came back from a bounce.",
        some_of(awaited.iter().map(|(it, _)| it.id()))
    );
    let advice = "Salve does not kill again, and touches no other fault domain. Look at those pods; `salve release` frees the slot.";
    Some(scene.escalate(DRIFT, message, advice, Vec::new()))
}

pub(super) fn assess(scene: &Scene) -> Option<Assessment> {
    let status = scene.source.live_status()?;
    let is_due = |it: &&Member| {
        it.matters() && !it.is_marked() && !it.group.bounce_forbidden && !it.drift(&scene.source).is_empty()
    };
    let drifted: Vec<_> = scene.members().filter(is_due).collect();
    let has_had_its_bounce = |member: &&Member| {
        member
            .bounce
            .as_ref()
            .is_some_and(|it| Some(&it.wanted) == scene.source.wanted_arguments(&member.group.class))
    };
    let survivors: Vec<_> = drifted.iter().copied().filter(has_had_its_bounce).collect();
    if !survivors.is_empty() {
        let advice = "That has survived a bounce, so Salve bounces nothing more. Check that the pods have received the \
                      configuration, then run `salve reset` to allow another.";
        return Some(scene.escalate(
            DRIFT,
            describe(scene, &survivors),
            advice,
            numbers([("groups", count(drifted.len()))]),
        ));
    }
    let zone = drifted.iter().map(|member| member.domain()).min()?;
    let in_zone: Vec<_> = drifted.iter().copied().filter(|member| member.domain() == zone).collect();
    Some(scene.found(DRIFT, describe(scene, &drifted), bounce(scene, status, &in_zone)))
}

fn bounce(scene: &Scene, status: &Status, members: &[&Member]) -> Step {
    let processes = members.iter().flat_map(|member| member.processes(status));
    let processes: Vec<_> =
        processes.map(|it| (it.endpoint().into(), it.started.unwrap_or(scene.view.now))).collect();
    let zone = members[0].domain();
    let message = format!("Bouncing the {} processes in {zone}.", processes.len());
    let bounce = Do::Bounce { processes, minimum_uptime: scene.source.minimum_uptime() };
    Step {
        places: members.iter().map(|member| scene.pod_place(member)).collect(),
        slots: vec![scene.slot(zone)],
        ..scene.step("bounce", Class::Disruptive, bounce, message)
    }
}
