//! What is wrong with one pod, and since when.

use std::collections::BTreeMap;

use salve_proto::wire::Place;
use salve_proto::wire::pods::{Container, ContainerState, Phase, Run};
use salve_proto::{Name, Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::pods::SeenPod;
use crate::model::Finding;
use crate::state::world::{Change, World};

/// Fewer short runs in a row may be a dependency that was briefly away.
const LOOP_RESTARTS_MIN: u32 = 3;
/// Exit codes of a process that was told to stop: clean, SIGKILL and SIGTERM.
const STOPPED_EXIT_CODES: [i32; 3] = [0, KILLED_EXIT_CODE, 143];
const KILLED_EXIT_CODE: i32 = 137;

#[derive(Clone, Debug)]
pub struct Fault {
    pub name: &'static str,
    pub since: Timestamp,
    /// When it will have passed, if nothing else happens.
    pub lapses: Option<Timestamp>,
    /// A predicate on the pod's name, such as "cannot pull the image x".
    pub description: String,
    /// What a person should do, when a restart cannot help.
    pub advice: Option<&'static str>,
    /// The image of a container that cannot start.
    pub image: Option<Name>,
    /// The container that loops.
    pub container: Option<Name>,
}

impl Fault {
    pub fn new(name: &'static str, since: Timestamp, description: impl Into<String>) -> Self {
        Self {
            name,
            since,
            lapses: None,
            description: description.into(),
            advice: None,
            image: None,
            container: None,
        }
    }

    pub fn advising(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    fn of(self, container: &Container) -> Self {
        Self { image: Some(container.image.clone()), ..self }
    }

    pub fn finding(&self, pod: SeenPod, policy: Option<Name>) -> Finding {
        Finding {
            name: Name::new_static(self.name),
            since: self.since,
            policy,
            evidence: vec![pod.seq],
            message: format!("Pod {} {}.", pod.meta.qualified_name(), self.description),
        }
    }
}

/// Each container's restart count after its last long run. Only the restarts since then are a loop.
#[derive(Default, Serialize, Deserialize)]
pub struct Faults(BTreeMap<Place, BTreeMap<Name, u32>>);

impl Faults {
    pub(super) fn remember(&mut self, change: &Change) {
        let (old, new) = (change.old.and_then(SeenPod::new), change.new.and_then(SeenPod::new));
        if old.or(new).is_none() {
            return;
        }
        let place = Place::of(change.cluster, change.meta);
        if !change.is_same_life() {
            self.0.remove(&place);
        }
        for container in new.iter().flat_map(|pod| &pod.spec.containers) {
            if container.last_run.is_some_and(|run| !run.is_short()) {
                self.0.entry(place.clone()).or_default().insert(container.name.clone(), container.restarts);
            }
        }
    }

    pub fn of(&self, cluster: &Name, pod: SeenPod, world: &World, now: Timestamp) -> Option<Fault> {
        if pod.spec.is_finished() || !pod.is_suspect() {
            return None;
        }
        // A kubelet that has been away begins its pods' starts and grace periods when it returns.
        let returned = pod.node_ready_since(cluster, world).unwrap_or_default();
        if let Some(deadline) = pod.meta.deleting {
            let deadline = deadline.max(returned + pod.spec.grace_period);
            return Some(Fault::new("pod-terminating", deadline, "is stuck in Terminating").advising(
                "Salve never forces a deletion, since the containers may still run. Check its finalizers and its kubelet.",
            ));
        }
        let calm = self.0.get(&Place::of(cluster, pod.meta));
        let looping = |container: &Container| {
            let before = calm.and_then(|calm| calm.get(&container.name)).copied().unwrap_or_default();
            in_loop(pod, container, container.restarts.saturating_sub(before), now)
        };
        let containers = || pod.spec.containers.iter();
        let cannot_start = containers().find_map(|container| cannot_start(container, pod.spec.ready_since));
        cannot_start.or_else(|| containers().find_map(looping)).or_else(|| pending(pod, returned))
    }
}

fn cannot_start(container: &Container, since: Timestamp) -> Option<Fault> {
    let fault = match container.state {
        ContainerState::ImageUnavailable => Fault::new("image-pull", since, format!("cannot pull the image {}", container.image))
            .advising("The kubelet keeps trying, so a restart would not help. Check the image's name and the pull secret."),
        ContainerState::Misconfigured => {
            Fault::new("container-config", since, format!("cannot create its container {}", container.name))
                .advising("A restart would not help. Its Events name the Secret, ConfigMap or setting at fault.")
        }
        _ => return None,
    };
    Some(fault.of(container))
}

fn in_loop(pod: SeenPod, container: &Container, short_runs: u32, now: Timestamp) -> Option<Fault> {
    let Container { name, restarts, last_run, .. } = container;
    let is_backing_off = container.state == ContainerState::BackingOff;
    let lapses = container.steady_from().filter(|_| !is_backing_off);
    if !is_backing_off && (short_runs < LOOP_RESTARTS_MIN || lapses.is_none_or(|lapses| lapses <= now)) {
        return None;
    }
    let may_be_probe = !container.is_unprobed && !container.ran_out_of_memory;
    let was_stopped = |run: &Run| {
        may_be_probe && STOPPED_EXIT_CODES.contains(&run.exit_code) && run.length() >= Run::STARTED
    };
    let fault = match last_run.filter(|run| !is_backing_off && was_stopped(run)) {
        Some(run) => Fault::new(
            "restart-loop",
            run.finished - run.length() * short_runs.into(),
            format!(
                "has had its container {name} stopped {restarts} times, last after {} with exit code {}, as a failing \
                 liveness probe does",
                run.length(),
                run.exit_code
            ),
        ),
        None => {
            // Ready turns true between crashes, so the loop is dated from its runs too.
            let began = last_run.map(|run| {
                run.finished - run.length().min(Run::LONG) * short_runs.into() - back_off(short_runs)
            });
            let unready = (!pod.spec.ready).then_some(pod.spec.ready_since);
            let exit =
                last_run.map(|run| format!(", last with exit code {}", run.exit_code)).unwrap_or_default();
            let since = began.into_iter().chain(unready).min().unwrap_or(pod.spec.ready_since);
            let description = format!("has had its container {name} fail {restarts} times{exit}");
            let fault = Fault::new("crash-loop", since, description).of(container);
            match memory_advice(container) {
                Some(advice) => fault.advising(advice),
                None => fault,
            }
        }
    };
    Some(Fault { lapses, container: Some(name.clone()), ..fault })
}

/// Some runtimes report an out-of-memory kill as a plain SIGKILL.
fn memory_advice(container: &Container) -> Option<&'static str> {
    if container.ran_out_of_memory {
        Some(
            "It ran out of memory, and a new pod would have the same limit. Raise the limit, or find what uses the memory.",
        )
    } else if container.is_unprobed && container.last_run?.exit_code == KILLED_EXIT_CODE {
        Some(
            "It has no liveness probe, so it was most likely killed for running out of memory, and a new pod would have the same limit. Check the limit and the node's kernel log.",
        )
    } else {
        None
    }
}

/// The kubelet's waits between this many runs: 10 s, doubling up to five minutes.
fn back_off(runs: u32) -> Span {
    let waits = u64::from(runs.saturating_sub(1));
    let doubling = waits.min(5);
    Span::seconds(10) * ((1 << doubling) - 1) + Span::minutes(5) * (waits - doubling)
}

fn pending(pod: SeenPod, returned: Timestamp) -> Option<Fault> {
    if pod.spec.phase != Phase::Pending {
        return None;
    }
    let since = pod.spec.ready_since.max(returned);
    let init = pod
        .spec
        .containers
        .iter()
        .find(|container| container.init && container.state == ContainerState::Running);
    Some(match (&pod.spec.node, init) {
        (_, Some(init)) => {
            let description = format!("is stuck in its init container {}", init.name);
            Fault::new("stuck-init", init.running_since.unwrap_or(since), description)
        }
        (Some(node), None) if !pod.spec.awaited_mounts.is_empty() => {
            let mounts = pod.spec.awaited_mounts.join(", ");
            Fault::new(
                "pod-pending",
                since,
                format!("is stuck in Pending on {node}, and must first mount {mounts}"),
            )
            .advising(
                "If one of those is missing, a new pod would wait as long. Its Events say what it waits for.",
            )
        }
        (Some(node), None) => Fault::new("pod-pending", since, format!("is stuck in Pending on {node}")),
        (None, None) => Fault::new("pod-pending", since, "has not been scheduled")
            .advising("A new pod would wait as long. Its Events say what the scheduler lacks."),
    })
}
