//! Stops a rollout at the first zone that does not come back.

use salve_proto::wire::fdb::Step as Do;
use salve_proto::wire::numbers;
use salve_proto::wire::pods::ContainerState;
use salve_proto::wire::shell::word;
use salve_proto::{Span, Timestamp};

use super::member::{Member, Pod};
use super::site_view::{SiteView, some_of};
use crate::model::{Assessment, Next, count, soonest};

const BAD_ROLLOUT: &str = "bad-rollout";
/// The operator waits 60 s for a new pod before it asks status whether it may go on.
const RETURN_TIME: Span = Span::seconds(45);

fn kept<'a>(site: &SiteView<'a>) -> impl Iterator<Item = &'a Member> + Clone + use<'a> {
    site.members().filter(|member| member.matters() && !member.is_marked())
}

/// Updated pods that are down while others wait their turn, each with when it has had its time.
fn overdue<'a>(site: &SiteView<'a>) -> impl Iterator<Item = (&'a Member, &'a Pod, Timestamp)> + use<'a> {
    let is_rolling = kept(site).any(|member| member.group.outdated_pod);
    kept(site).filter(move |member| is_rolling && !member.group.outdated_pod).filter_map(|member| {
        let (pod, down_since) = member.pod.as_ref().zip(member.down_since)?;
        Some((
            member,
            pod,
            if pod.stuck.is_some() { down_since } else { down_since.max(pod.created) + RETURN_TIME },
        ))
    })
}

pub(super) fn next_due(site: &SiteView) -> Option<Timestamp> {
    soonest(site.view.now, overdue(site).map(|(.., due)| Some(due)))
}

/// The members of a new revision that have not come back.
pub(super) fn broken<'a>(site: &SiteView<'a>) -> Vec<(&'a Member, &'a Pod)> {
    let runs = |image| {
        kept(site).filter_map(|it| it.pod.as_ref()).any(|pod| pod.running && pod.images.contains(image))
    };
    let lacks_image =
        |pod: &'a Pod| matches!(&pod.stuck, Some((image, ContainerState::ImageUnavailable)) if !runs(image));
    let pods = kept(site).filter_map(|member| Some((member, member.pod.as_ref()?)));
    let mut broken: Vec<_> = pods.filter(|(_, pod)| lacks_image(pod)).collect();
    broken.extend(
        overdue(site)
            .filter(|(_, pod, due)| *due <= site.view.now && !lacks_image(pod))
            .map(|it| (it.0, it.1)),
    );
    broken
}

pub(super) fn assess(site: &SiteView) -> Option<Assessment> {
    let (broken, cluster) = (broken(site), site.source.cluster());
    let stop = cluster.and_then(|cluster| cluster.rollout_stop.as_ref());
    let Some(newest_pod) = broken.iter().map(|(_, pod)| pod.created).max() else {
        let is_back =
            stop.is_some() && site.source.live_status().is_some() && kept(site).all(|member| member.up);
        let step = || site.step(Do::ResumeRollout, "Letting the rollout go on.");
        return is_back
            .then(|| site.found(BAD_ROLLOUT, format!("Every pod of {} is back.", site.name()), step()));
    };
    let images = some_of(broken.iter().filter_map(|(_, pod)| Some(&pod.stuck.as_ref()?.0)));
    let message = format!(
        "After an update of {}, {} in {} did not come back{}.",
        site.name(),
        some_of(broken.iter().map(|(member, _)| &member.group.pod)),
        some_of(broken.iter().map(|(member, _)| member.domain())),
        if images.is_empty() { images } else { format!(": {images} cannot start") }
    );
    let key = &site.place.key;
    let patch = |patch: &str| {
        format!(
            "`kubectl -n {} patch foundationdbcluster {} --type=merge -p {}`",
            word(&key.namespace),
            word(&key.name),
            word(patch)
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
                && !site.is_dry_run()
                && site.paused().is_none() =>
        {
            let step = site.step(Do::StopRollout { newest_pod }, "Stopping the operator's pod updates.");
            return Some(site.found(BAD_ROLLOUT, message, step));
        }
        _ => format!(
            "The operator may go on to the next zone. Mend the spec, or stop it with {}.",
            patch(r#"{"spec":{"automationOptions":{"deletionMode":"None"}}}"#)
        ),
    };
    let mut assessment =
        site.found(BAD_ROLLOUT, message, Next::escalate(next, numbers([("pods", count(broken.len()))])));
    assessment.cite(broken.iter().map(|(_, pod)| pod.seq));
    Some(assessment)
}
