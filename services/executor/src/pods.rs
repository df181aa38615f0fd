//! Restarts a pod through the Eviction API.

use salve_adapters::api::{ApiError, Eviction, POD};
use salve_adapters::json::Json;
use salve_proto::Timestamp;
use salve_proto::wire::pods::Effect;
use serde_json::Value;

use crate::context::{Context, Stop};

pub(crate) const ALREADY_EVICTED: &str = "the pod is gone, or already stopping";

pub(crate) async fn apply(cx: &Context<'_>, effect: &Effect) -> Result<String, Stop> {
    let Effect::Evict { unless_recovered } = effect;
    let Some(pod) = still_there(cx).await? else { return Ok(ALREADY_EVICTED.to_owned()) };
    if *unless_recovered && has_recovered(&pod) {
        return Err(Stop::Refused("the pod has recovered".to_owned()));
    }
    evict(cx, &pod).await
}

/// `None` once the command's pod is on its way out, which is all that an eviction asks for.
pub(crate) async fn still_there(cx: &Context<'_>) -> Result<Option<Value>, Stop> {
    let target = &cx.command.target;
    let is_unmoved = |pod: &Value| {
        cx.command.uid == pod.text("metadata.uid").into() && pod.at("metadata.deletionTimestamp").is_null()
    };
    match cx.api.get(&POD, &target.namespace, &target.name).await? {
        Some(pod) if is_unmoved(&pod) => cx.target(&POD).await.map(Some),
        _ => Ok(None),
    }
}

pub(crate) fn has_recovered(pod: &Value) -> bool {
    salve_adapters::pods::pod(pod).is_steady(Timestamp::now())
}

pub(crate) async fn evict(cx: &Context<'_>, pod: &Value) -> Result<String, Stop> {
    if salve_adapters::pods::pod(pod).owner.is_none() {
        return Err(Stop::Refused("the pod has no controller, so nothing would create it again".to_owned()));
    }
    // A budget's refusal is made an error here, so that it does not count as a write.
    let request = async {
        match cx.api.evict(pod).await? {
            Eviction::Done => Ok("the pod was evicted".to_owned()),
            Eviction::Gone => Ok(ALREADY_EVICTED.to_owned()),
            Eviction::Blocked(why) => {
                let message = format!("a PodDisruptionBudget forbids the eviction: {why}");
                Err(ApiError::Status { code: 429, message, causes: Vec::new() })
            }
        }
    };
    cx.write(request).await
}
