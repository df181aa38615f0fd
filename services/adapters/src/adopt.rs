//! Takes health checks over from their stock controller, and gives them back.

use salve_proto::wire::{Key, Kind};
use serde::Serialize;
use serde_json::Value;

use crate::api::{Api, ApiError};
use crate::machines::mark;
use crate::meta;
use crate::resource::Resource;
use crate::watched::Watched;

const KINDS: [Kind; 4] =
    [Kind::OpenShiftHealthCheck, Kind::LegacyHealthCheck, Kind::CapiHealthCheck, Kind::NodeHealthCheck];
/// A stock controller writes the status often, and each write makes a patch conflict.
const CONFLICTS_MAX: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Adopt,
    Undo,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", content = "message", rename_all = "lowercase")]
pub enum Outcome {
    Changed,
    Unchanged,
    Refused(String),
}

pub struct HealthCheck {
    watched: &'static Watched,
    pub resource: Resource,
    live: Value,
}

/// Those of every family that the cluster serves, in every namespace.
pub async fn health_checks(api: &Api) -> Result<Vec<HealthCheck>, ApiError> {
    let (mut checks, mut discovery) = (Vec::new(), api.discover().await?);
    for kind in KINDS {
        let Some(watched) = Watched::of_kind(kind) else { continue };
        let Some(resource) = watched.resolve(&mut discovery).await? else { continue };
        for live in api.list(&resource, "", "").await? {
            checks.push(HealthCheck { watched, resource: resource.clone(), live });
        }
    }
    Ok(checks)
}

impl HealthCheck {
    pub fn key(&self) -> Key {
        meta::of(self.watched.kind, &self.live).key()
    }

    /// Each write is a compare-and-swap, so a pause that someone sets meanwhile is never lost.
    pub async fn turn(&self, direction: Direction, api: &Api) -> Result<Outcome, ApiError> {
        let (mut live, key, mut conflicts) = (self.live.clone(), self.key(), 0);
        loop {
            let patch = match self.patch(direction, &live) {
                Ok(Some(patch)) => patch,
                Ok(None) => return Ok(Outcome::Unchanged),
                Err(cause) => return Ok(Outcome::Refused(cause)),
            };
            match api.patch(&self.resource, &live, patch).await {
                Err(error) if error.code() == Some(409) && conflicts < CONFLICTS_MAX => conflicts += 1,
                written => return written.map(|_| Outcome::Changed),
            }
            match api.get(&self.resource, &key.namespace, &key.name).await? {
                Some(newer) => live = newer,
                None => return Ok(Outcome::Refused("it has been deleted".to_owned())),
            }
        }
    }

    fn patch(&self, direction: Direction, live: &Value) -> Result<Option<Value>, String> {
        let kind = self.watched.kind;
        match (direction, mark::is_on(kind, live)) {
            (Direction::Adopt, true) | (Direction::Undo, false) => Ok(None),
            (Direction::Undo, true) => Ok(Some(mark::removing(kind, live))),
            (Direction::Adopt, false) => match self.watched.project(live) {
                Ok(_) => mark::adding(kind, live).map(Some),
                Err(invalid) => Err(format!("Salve cannot read it, so nothing would repair: {invalid}")),
            },
        }
    }
}
