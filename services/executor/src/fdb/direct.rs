//! Steps that go through fdbcli. Each is idempotent, so a redelivery looks and carries on.

use salve_adapters::api::{CLAIM, POD, VOLUME};
use salve_adapters::fdb::{Answer, Script};
use salve_adapters::json::Json;
use salve_proto::wire::fdb::{Exclusion, Status};
use salve_proto::{Name, Uid};
use serde_json::Value;

use super::site::{Done, Site, drained, is_excluded, refuse};
use super::volumes;
use crate::cluster::has_uid;
use crate::context::Stop;

pub(super) async fn exclude(site: &Site<'_>, exclusion: &Exclusion) -> Done {
    let status = site.status_as_record().await?;
    if !is_excluded(&status, exclusion) {
        site.expect_same_database(&status).await?;
        let mut named = status.processes.iter().filter(|process| exclusion.covers(process));
        if let Some(other) = named.find(|it| it.group.as_ref().is_some_and(|group| *group != exclusion.group))
        {
            return refuse(format!("{} now belongs to another process group", other.address));
        }
        site.change(Script::start_exclude(&exclusion.entries), |status| is_excluded(status, exclusion))
            .await?;
    }
    Ok(format!("{} is excluded", exclusion.group))
}

/// The exclusion must be there already, so this changes nothing, whatever comes of it.
pub(super) async fn verify_drain(site: &Site<'_>, exclusion: &Exclusion) -> Done {
    let before = site.status().await?;
    site.expect_same_database(&before).await?;
    drained(&before, exclusion).or_else(refuse)?;
    match site.say(Script::blocking_exclude(&exclusion.entries)).await? {
        Answer::Accepted => drained(&site.status().await?, exclusion).map_err(Stop::Failed)?,
        Answer::Rejected(error) => return Err(Stop::Failed(format!("fdbcli: {error}"))),
        Answer::TimedOut => return Err(Stop::Failed("the blocking exclude did not finish".to_owned())),
    }
    Ok(format!("{} is drained: a blocking exclude finished, at full fault tolerance", exclusion.group))
}

/// The claims go first: a StatefulSet would give a new pod the old ones.
pub(super) async fn remove(
    site: &Site<'_>,
    exclusion: &Exclusion,
    pod: Option<&(Name, Uid)>,
    claims: &[(Name, Uid)],
) -> Done {
    let cx = site.cx;
    let parts: Vec<_> = claims.iter().map(|it| (CLAIM, it)).chain(pod.map(|it| (POD, it))).collect();
    let (mut checked, mut has_deleted) = (false, false);
    for (resource, (name, uid)) in parts {
        let live = cx.api.get(&resource, &site.effect.namespace, name).await?;
        let is_left = |it: &Value| has_uid(it, uid) && it.at("metadata.deletionTimestamp").is_null();
        let Some(live) = live.filter(is_left) else {
            // An earlier delivery may have deleted it.
            has_deleted = true;
            continue;
        };
        let partly = |stop| match stop {
            Stop::Failed(cause) | Stop::Refused(cause) if has_deleted => {
                Stop::Unfinished(format!("{name} is left: {cause}"))
            }
            stop => stop,
        };
        if !std::mem::replace(&mut checked, true) {
            site.expect_removable(exclusion).await.map_err(partly)?;
        }
        if let Some(volume) = live.opt_text("spec.volumeName")
            && let Some(volume) = cx.api.get(&VOLUME, "", volume).await?
        {
            volumes::retain(cx, volume).await.map_err(partly)?;
        }
        cx.write(cx.api.delete(&resource, &live)).await.map_err(partly)?;
        has_deleted = true;
    }
    Ok(format!("the pod and claims of {} are deleted", exclusion.group))
}

pub(super) async fn include(site: &Site<'_>, exclusion: &Exclusion) -> Done {
    let is_included =
        |status: &Status| !exclusion.entries.iter().any(|entry| status.exclusions.contains(entry));
    let status = site.status().await?;
    if !status.available || !is_included(&status) {
        site.expect_same_database(&status).await?;
        site.change(Script::include(&exclusion.entries), is_included).await?;
    }
    Ok(format!("{} is included", exclusion.group))
}

pub(super) async fn change_coordinators(site: &Site<'_>, addresses: &[Name]) -> Done {
    let status = site.status_as_record().await?;
    if !status.has_coordinators(addresses) {
        site.expect_same_database(&status).await?;
        let is_fit =
            |address: &&Name| status.processes.iter().any(|it| it.answers_at(address) && !it.excluded);
        if let Some(unfit) = addresses.iter().find(|address| !is_fit(address)) {
            return refuse(format!("{unfit} is gone or excluded"));
        }
        site.change(Script::coordinators(addresses), |status| status.has_coordinators(addresses)).await?;
    }
    Ok(format!("the coordinators are {}", addresses.join(", ")))
}
