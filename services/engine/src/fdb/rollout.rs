//! Stops a rollout at the first zone that does not come back.

use salve_proto::wire::fdb::Step as Do;
use salve_proto::wire::numbers;
use salve_proto::wire::pods::ContainerState;
use salve_proto::{Span, Timestamp};

use super::member::{Member, Pod};
use super::scene::{Scene, some_of};
use crate::playbook::{Assessment, Class, Next};
use crate::schedule::soonest;
use crate::tally::count;

const BAD_ROLLOUT: &str = "bad-rollout";
/// The operator waits 60 s for a new pod before it asks status whether it may go on.
const RETURN_TIME: Span = Span::seconds(45);

fn kept<'a>(scene: &Scene<'a>) -> impl Iterator<Item = &'a Member> + Clone + use<'a> {
    scene.members().filter(|member| member.matters() && !member.is_marked())
}

/// Updated pods that are down while others wait their turn, each with when it has had its time.
fn overdue<'a>(scene: &Scene<'a>) -> impl Iterator<Item = (&'a Member, &'a Pod, Timestamp)> + use<'a> {
    let is_rolling = kept(scene).any(|member| member.group.outdated_pod);
    kept(scene).filter(move |member| is_rolling && !member.group.outdated_pod).filter_map(|member| {
        let (pod, down_since) = member.pod.as_ref().zip(member.down_since)?;
        Some((
            member,
            pod,
            if pod.stuck.is_some() { down_since } else { down_since.max(pod.created) + RETURN_TIME },
        ))
    })
}

pub(super) fn next_due(scene: &Scene) -> Option<Timestamp> {
    soonest(scene.view.now, overdue(scene).map(|(.., due)| Some(due)))
}

/// The members of a new revision that have not come back.
pub(super) fn broken<'a>(scene: &Scene<'a>) -> Vec<(&'a Member, &'a Pod)> {
    let runs = |image| {
        kept(scene).filter_map(|it| it.pod.as_ref()).any(|pod| pod.running && pod.images.contains(image))
    };
    let lacks_image =
        |pod: &'a Pod| matches!(&pod.stuck, Some((image, ContainerState::ImageUnavailable)) if !runs(image));
    let pods = kept(scene).filter_map(|member| Some((member, member.pod.as_ref()?)));
    let mut broken: Vec<_> = pods.filter(|(_, pod)| lacks_image(pod)).collect();
    broken.extend(
        overdue(scene)
            .filter(|(_, pod, due)| *due <= scene.view.now && !lacks_image(pod))
            .map(|it| (it.0, it.1)),
    );
    broken
}

pub(super) fn assess(scene: &Scene) -> Option<Assessment> {
    let (broken, cluster) = (broken(scene), scene.source.cluster());
    let stop = cluster.and_then(|cluster| cluster.rollout_stop.as_ref());
    let Some(newest_pod) = broken.iter().map(|(_, pod)| pod.created).max() else {
        let is_back =
            stop.is_some() && scene.source.live_status().is_some() && kept(scene).all(|member| member.up);
        let step = || {
            scene.step("resume-rollout", Class::Restorative, Do::ResumeRollout, "Letting the rollout go on.")
        };
        return is_back
            .then(|| scene.found(BAD_ROLLOUT, format!("Every pod of {} is back.", scene.name()), step()));
    };
    let images = some_of(broken.iter().filter_map(|(_, pod)| Some(&pod.stuck.as_ref()?.0)));
    let message = format!(
        "After an update of {}, {} in {} did not come back{}.",
        scene.name(),
        some_of(broken.iter().map(|(member, _)| &member.group.pod)),
        some_of(broken.iter().map(|(member, _)| member.domain())),
        if images.is_empty() { images } else { format!(": {images} cannot start") }
    );
    let key = &scene.place.key;
    let patch = |patch: &str| {
        format!(
            "`kubectl -n {} patch foundationdbcluster {} --type=merge -p '{patch}'`",
            key.namespace, key.name
        )
    };
    let next = match (cluster, stop) {
        (None, _) => {
            "Mend the StatefulSet, then delete those pods. Until then Salve disrupts no other member."
                .to_owned()
        }
        (Some(cluster), Some(stop)) if cluster.updates_off => format!(
            "Salve has turned the operator's pod updates off, and turns them on when every pod is back. To resume, mend \
             the spec, then delete those pods or run {}.",
            patch(&stop.resume_patch)
        ),
        (Some(cluster), _) if cluster.updates_off => {
            "The operator's pod updates are off. Mend the spec, then delete those pods.".to_owned()
        }
        // A person who resumes has seen the pods of that zone, which were not all created at once.
        (_, stop)
            if stop.is_none_or(|stop| newest_pod > stop.newest_pod + RETURN_TIME)
                && !scene.is_dry_run()
                && scene.paused().is_none() =>
        {
            let step = scene.step(
                "stop-rollout",
                Class::Restorative,
                Do::StopRollout { newest_pod },
                "Stopping the operator's pod updates.",
            );
            return Some(scene.found(BAD_ROLLOUT, message, step));
        }
        _ => format!(
            "The operator may go on to the next zone. Mend the spec, or stop it with {}.",
            patch(r#"{"spec":{"automationOptions":{"deletionMode":"None"}}}"#)
        ),
    };
    let mut assessment =
        scene.found(BAD_ROLLOUT, message, Next::escalate(next, numbers([("pods", count(broken.len()))])));
    assessment
        .finding
        .iter_mut()
        .for_each(|finding| finding.evidence.extend(broken.iter().map(|(_, pod)| pod.seq)));
    Some(assessment)
}
