//! Keeps volumes at Retain, and gives them their own reclaim policy back.

use salve_adapters::api::VOLUME;
use salve_adapters::json::Json;
use salve_proto::Uid;
use salve_proto::wire::volumes::ORIGINAL_RECLAIM_ANNOTATION;
use serde_json::{Value, json};

use super::site::{Done, Site, refuse};
use crate::cluster::has_uid;
use crate::context::{Context, Stop};

const POLICY: &str = "spec.persistentVolumeReclaimPolicy";

pub(super) async fn live(cx: &Context<'_>, name: &str, uid: &Uid) -> Result<Value, Stop> {
    let volume = cx.api.get(&VOLUME, "", name).await?.filter(|it| has_uid(it, uid));
    volume.map_or_else(|| refuse(format!("volume {name} is gone")), Ok)
}

pub(super) async fn protect(cx: &Context<'_>, name: &str, uid: &Uid) -> Done {
    retain(cx, live(cx, name, uid).await?).await?;
    Ok(format!("volume {name} is at Retain"))
}

pub(super) async fn retain(cx: &Context<'_>, volume: Value) -> Result<Value, Stop> {
    if volume.text(POLICY) == "Retain" {
        return Ok(volume);
    }
    let patch = json!({
        "metadata": {"annotations": {ORIGINAL_RECLAIM_ANNOTATION: volume.text(POLICY)}},
        "spec": {"persistentVolumeReclaimPolicy": "Retain"},
    });
    cx.write(cx.api.patch(&VOLUME, &volume, patch)).await
}

/// For a volume that no claim holds, Delete takes effect at once: this is the step that destroys data.
pub(super) async fn release(site: &Site<'_>, name: &str, uid: &Uid) -> Done {
    let cx = site.cx;
    let volume = cx.api.get(&VOLUME, "", name).await?.filter(|it| has_uid(it, uid));
    let Some((volume, policy)) =
        volume.as_ref().and_then(|it| Some((it, it.annotation(ORIGINAL_RECLAIM_ANNOTATION)?)))
    else {
        return Ok(format!("volume {name} is no longer Salve's to keep"));
    };
    let status = site.status().await?;
    site.expect_same_database(&status).await?;
    status.full_tolerance().or_else(refuse)?;
    let patch = json!({
        "metadata": {"annotations": {ORIGINAL_RECLAIM_ANNOTATION: null}},
        "spec": {"persistentVolumeReclaimPolicy": policy},
    });
    cx.write(cx.api.patch(&VOLUME, volume, patch)).await?;
    Ok(format!("volume {name} is at {policy} again"))
}
