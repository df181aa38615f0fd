//! What an effect may do, and the checks around each of its writes.

use std::sync::atomic::{AtomicBool, Ordering};

use salve_adapters::api::{Api, ApiError, Resource};
use salve_adapters::json::Json;
use salve_adapters::meta;
use salve_proto::wire::{Command, qualified};
use salve_proto::{Span, Timestamp, Uid};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::cluster::{Cluster, has_uid};

/// Holds the ids of the latest commands that must not be repeated on an object.
pub(crate) const COMMANDS: &str = "salve.dev/commands";
const CLAIMS_KEPT: usize = 8;
const BEGUN: &str = "/begun";
/// A command that began in time may go on for this long after its expiry, as a drain does.
const OVERTIME: Span = Span::minutes(2);

#[derive(Debug)]
pub(crate) enum Stop {
    /// Nothing ran.
    Refused(String),
    /// It was rejected, and had no effect.
    Failed(String),
    /// It began, and has more to do.
    Unfinished(String),
    Unknown(String),
    /// The API server did not answer a read, so it cannot be said whether an earlier delivery ran.
    Unseen(String),
    /// An object changed between the read and the write. The effect starts again from its reads.
    Conflict,
}

/// For reads. A write's error goes through [`Context::write`].
impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        let cause = format!("cannot read the live state: {error}");
        match error {
            ApiError::NoAnswer(_) | ApiError::Status { code: 429 | 500.., .. } => Self::Unseen(cause),
            _ => Self::Refused(cause),
        }
    }
}

pub(crate) struct Context<'c> {
    pub api: &'c Api,
    pub command: &'c Command,
    pub(super) cluster: &'c Cluster,
    barred: Option<String>,
    cancelled: CancellationToken,
    has_acted: AtomicBool,
}

impl<'c> Context<'c> {
    pub(super) fn new(
        cluster: &'c Cluster,
        command: &'c Command,
        barred: Option<String>,
        cancelled: CancellationToken,
    ) -> Self {
        Self { api: &cluster.api, command, cluster, barred, cancelled, has_acted: AtomicBool::new(false) }
    }

    /// The command's target, as [`Context::read`] gives it.
    pub async fn target(&self, resource: &Resource) -> Result<Value, Stop> {
        self.read(resource, &self.command.target.namespace, &self.command.target.name, &self.command.uid)
            .await
    }

    /// Refuses if the object has gone, has been created again, or is annotated as paused.
    pub async fn read(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
        uid: &Uid,
    ) -> Result<Value, Stop> {
        let refuse = |cause: &str| {
            Err(Stop::Refused(format!("{} {} {cause}", resource.kind, qualified(namespace, name))))
        };
        match self.api.get(resource, namespace, name).await? {
            None => refuse("is gone"),
            Some(live) if !has_uid(&live, uid) => refuse("has been created again under the same name"),
            Some(live) if meta::is_paused(&live) && !crate::admission::passes_pause(self.command) => {
                refuse("is annotated as paused")
            }
            Some(live) => Ok(live),
        }
    }

    /// Must come right before any effect that is not a write to the API server.
    pub fn permit(&self) -> Result<(), Stop> {
        self.check()?;
        self.acknowledge();
        Ok(())
    }

    /// For work of this step that is already under way. From here on, no stop is reported as "nothing ran".
    pub fn acknowledge(&self) {
        self.has_acted.store(true, Ordering::Relaxed);
    }

    /// Refuses if the command may change nothing, or nothing more.
    pub fn check(&self) -> Result<(), Stop> {
        let deadline = self.command.expires + if self.has_acted() { OVERTIME } else { Span::ZERO };
        match &self.barred {
            Some(reason) => Err(Stop::Refused(reason.clone())),
            None if self.cancelled.is_cancelled() => Err(Stop::Refused("it was cancelled".to_owned())),
            None if Timestamp::now() > deadline => {
                Err(Stop::Refused(format!("it expired at {}", self.command.expires)))
            }
            None => Ok(()),
        }
    }

    /// Sends a write that only clears the way for the step. A stop after it is still a refusal, so the planner sends
    /// the step again instead of waiting for it to work.
    pub async fn prepare<T>(&self, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, Stop> {
        self.check()?;
        request.await.map_err(write_failure)
    }

    /// Sends a write, if the command may still act.
    pub async fn write<T>(&self, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, Stop> {
        let reply = self.prepare(request).await?;
        self.has_acted.store(true, Ordering::Relaxed);
        Ok(reply)
    }

    pub(super) fn has_acted(&self) -> bool {
        self.has_acted.load(Ordering::Relaxed)
    }

    /// Whether an earlier delivery got as far as [`Context::claim`].
    pub fn was_claimed(&self, live: &Value) -> bool {
        claims(live).any(|id| id == self.command.id.to_string())
    }

    /// Records the command on `live` by compare-and-swap, before an effect that must not be repeated.
    pub async fn claim(&self, resource: &Resource, live: &Value) -> Result<Value, Stop> {
        if self.was_claimed(live) {
            return Err(Stop::Unknown(
                "an earlier delivery began this step, and it is never repeated".to_owned(),
            ));
        }
        self.check()?;
        let patch = json!({"metadata": {"annotations": {COMMANDS: self.claims_with_own(live)}}});
        self.api.patch(resource, live, patch).await.map_err(|error| match write_failure(error) {
            Stop::Unknown(cause) => Stop::Refused(format!("cannot record the command: {cause}")),
            other => other,
        })
    }

    /// The annotation's next value, for an effect that records itself in its own write.
    pub(super) fn claims_with_own(&self, live: &Value) -> String {
        claims_with(&self.command.id.to_string(), live)
    }

    /// Whether an earlier delivery wrote [`Context::claims_with_beginning`].
    pub(super) fn was_begun(&self, live: &Value) -> bool {
        claims(live).any(|claim| claim == self.beginning())
    }

    /// The annotation's next value, before an effect that may be repeated.
    pub(super) fn claims_with_beginning(&self, live: &Value) -> String {
        claims_with(&self.beginning(), live)
    }

    fn beginning(&self) -> String {
        format!("{}{BEGUN}", self.command.id)
    }
}

/// Only the latest beginning is kept, so that a step of many rounds pushes no claim out.
fn claims_with(own: &str, live: &Value) -> String {
    let earlier = claims(live).filter(|claim| !claim.ends_with(BEGUN));
    std::iter::once(own).chain(earlier).take(CLAIMS_KEPT).collect::<Vec<_>>().join(",")
}

fn claims(live: &Value) -> impl Iterator<Item = &str> {
    live.annotation(COMMANDS).into_iter().flat_map(|ids| ids.split(','))
}

fn write_failure(error: ApiError) -> Stop {
    match error {
        ApiError::Status { code: 409, .. } => Stop::Conflict,
        ApiError::Status { code: 429, message, .. } => Stop::Refused(message),
        // A webhook that cannot be reached gives 500 too, but before anything is stored.
        ApiError::Status { code, message, .. }
            if code < 500 || message.contains("failed calling webhook") =>
        {
            Stop::Failed(message)
        }
        ApiError::Unusable(cause) => Stop::Failed(cause),
        unanswered => Stop::Unknown(unanswered.to_string()),
    }
}
