//! Answers one review, and reads no more for it than it must.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use salve_adapters::api::{Api, ApiError, CONFIG_MAP, POD};
use salve_adapters::json::Json;
use salve_adapters::{BRAKE_NAME, meta, opens_gate, pods};
use salve_proto::Timestamp;
use salve_proto::wire::gate::{Eviction, PROTECTING, Permission, protects};
use salve_proto::wire::{Kind, Meta, Object};
use salve_watcher::Mirror;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::planner::Planner;
use crate::review::{Answer, Review};

const OPEN_ANNOTATION: &str = "salve.dev/gate";
/// The API server would take a slower answer for a gate that is down, and admit the eviction.
const ANSWER_WITHIN: Duration = Duration::from_secs(3);
/// A gate that has just started waits this long to learn what is protected.
const LEARNING_TIME: Duration = Duration::from_millis(1500);

pub struct Options {
    pub cluster: String,
    /// Where the ConfigMap that can open the gate is.
    pub namespace: String,
    /// Salve runs in that namespace, so its pods are never gated.
    pub is_namespace_own: bool,
    pub observes: bool,
    pub policies: watch::Receiver<Vec<Object>>,
}

pub(crate) struct Judge {
    pub api: Api,
    pub planner: Planner,
    pub mirror: watch::Sender<Mirror>,
    pub reviews: Family<[(&'static str, &'static str); 1], Counter>,
    options: Options,
    learns_until: Instant,
}

/// How a review came out, as the metric names it.
type Outcome = (&'static str, Answer);

const UNPROTECTED: Outcome = ("unprotected", Answer::Admit);

impl Judge {
    pub fn new(api: Api, options: Options) -> Self {
        let (planner, mirror, reviews) = Default::default();
        Self { api, planner, mirror, reviews, options, learns_until: Instant::now() + LEARNING_TIME }
    }

    pub async fn answer(&self, review: &Review<'_>) -> Answer {
        let (outcome, answer) = self.judge(review, Instant::now() + ANSWER_WITHIN).await;
        self.reviews.get_or_create(&[("outcome", outcome)]).inc();
        answer
    }

    async fn judge(&self, review: &Review<'_>, deadline: Instant) -> Outcome {
        if self.options.is_namespace_own && review.namespace == self.options.namespace {
            return UNPROTECTED;
        }
        self.learn().await;
        if !self.is_protected(review.namespace, None) {
            return UNPROTECTED;
        }
        let pod = match timeout_at(deadline, self.api.get(&POD, review.namespace, review.name)).await {
            Ok(Ok(pod)) => pod.filter(|pod| review.uid.is_none_or(|uid| uid == pod.text("metadata.uid"))),
            Ok(Err(error)) => return self.without_pod(&error, deadline).await,
            Err(_) => return self.without_pod(&ApiError::NoAnswer("timed out".to_owned()), deadline).await,
        };
        let Some(pod) = pod.filter(|pod| !is_down(pod)) else { return ("down", Answer::Admit) };
        let meta = meta::of(Kind::Pod, &pod);
        if !self.is_protected(review.namespace, Some(&meta)) {
            return UNPROTECTED;
        }
        let is_open = pod.annotation(OPEN_ANNOTATION).is_some_and(opens_gate) || self.is_open(deadline).await;
        let eviction = Eviction {
            namespace: meta.namespace,
            name: meta.name,
            uid: meta.uid,
            caller: review.caller.as_str().into(),
            is_observed: is_open || self.options.observes,
            is_dry_run: review.is_dry_run,
        };
        let reply = timeout_at(deadline, self.planner.ask(Some(eviction))).await.ok().flatten();
        match reply.and_then(|reply| Some((reply.permission?, reply.observes))) {
            Some((Permission::Granted, _)) => ("granted", Answer::Admit),
            Some((Permission::Refused { message, .. }, observes)) => {
                self.refuse("refused", message, is_open, observes)
            }
            None => {
                let (namespace, name) = (pod.text("metadata.namespace"), pod.text("metadata.name"));
                let message = format!(
                    "The pod is protected, and Salve's planner does not answer for cluster {}. To evict it all the same: \
                     kubectl -n {} annotate pod {} {OPEN_ANNOTATION}=open",
                    self.options.cluster,
                    salve_proto::wire::shell::word(namespace),
                    salve_proto::wire::shell::word(name)
                );
                self.refuse("unanswered", message, is_open, self.planner_observed())
            }
        }
    }

    async fn without_pod(&self, error: &ApiError, deadline: Instant) -> Outcome {
        let message =
            format!("Salve cannot read the pod, and so cannot tell whether it is protected: {error}.");
        self.refuse("unanswered", message, self.is_open(deadline).await, self.planner_observed())
    }

    fn refuse(
        &self,
        outcome: &'static str,
        message: String,
        is_open: bool,
        planner_observes: bool,
    ) -> Outcome {
        if is_open {
            (
                "opened",
                Answer::AdmitWithWarning(format!(
                    "Salve's gate is open, and would have refused this: {message}"
                )),
            )
        } else if planner_observes || self.options.observes {
            (
                "observed",
                Answer::AdmitWithWarning(format!(
                    "Salve only observes, and would have refused this: {message}"
                )),
            )
        } else {
            (outcome, Answer::Refuse(message))
        }
    }

    fn planner_observed(&self) -> bool {
        self.planner.heard.borrow().as_ref().is_some_and(|heard| heard.observes)
    }

    async fn learn(&self) {
        let learnt = async {
            let _ = self.mirror.subscribe().wait_for(|mirror| mirror.has_listed(&PROTECTING)).await;
            let _ = self.planner.heard.subscribe().wait_for(Option::is_some).await;
        };
        if Instant::now() < self.learns_until {
            let _ = timeout_at(self.learns_until, learnt).await;
        }
    }

    /// While a kind has never been listed, any pod may be.
    fn is_protected(&self, namespace: &str, pod: Option<&Meta>) -> bool {
        let (mirror, heard, now) = (self.mirror.borrow(), self.planner.heard.borrow(), Timestamp::now());
        let own = self.options.policies.borrow();
        let files = own.iter().chain(heard.iter().flat_map(|heard| &heard.policies));
        let mut objects = mirror.objects.values().map(AsRef::as_ref).chain(files);
        !mirror.has_listed(&PROTECTING)
            || objects.any(|object| protects(object, &self.options.cluster, namespace, pod, now))
    }

    async fn is_open(&self, deadline: Instant) -> bool {
        let read = timeout_at(deadline, self.api.get(&CONFIG_MAP, &self.options.namespace, BRAKE_NAME)).await;
        matches!(read, Ok(Ok(Some(config_map))) if opens_gate(config_map.text("data.gate")))
    }
}

/// A pod that only a sidecar keeps from being Ready may still be a primary.
fn is_down(object: &Value) -> bool {
    let (pod, containers) = (pods::pod(object), object.items("status.containerStatuses"));
    let is_partly_ready =
        containers.iter().any(|it| it.flag("ready")) && containers.iter().any(|it| !it.flag("ready"));
    object.time("metadata.deletionTimestamp").is_some() || pod.is_finished() || !pod.ready && !is_partly_ready
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_down_unless_it_is_ready_or_only_some_of_its_containers_have_failed() {
        let down = |ready: &str, containers: &[bool]| {
            let containers = Vec::from_iter(containers.iter().map(|ready| json!({"ready": ready})));
            is_down(
                &json!({"status": {"conditions": [{"type": "Ready", "status": ready}], "containerStatuses": containers}}),
            )
        };
        assert!(!down("True", &[true]) && !down("False", &[true, false]));
        // The last is on a dead node, whose kubelet no longer reports.
        assert!(down("False", &[]) && down("False", &[false, false]) && down("False", &[true, true]));
    }
}
