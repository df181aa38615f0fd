//! What Salve's commands do to the FoundationDB model.

use std::collections::BTreeSet;

use salve_adapters::fdb::{self, BLOCKED_ANNOTATION, LISTED_ANNOTATION, STOP_ANNOTATION};
use salve_adapters::json::Json;
use salve_proto::wire::fdb::{START_JITTER, Step};
use salve_proto::wire::volumes::ORIGINAL_RECLAIM_ANNOTATION;
use salve_proto::{Name, Timestamp};
use serde_json::{Value, json};

use crate::fdb::Kind;
use crate::fleet::foundation::{Foundation, NAME, is_stopping};

const TO_REMOVE: (&str, &str) = ("spec.processGroupsToRemove", LISTED_ANNOTATION);
const BLOCKED: (&str, &str) = ("spec.buggify.blockRemoval", BLOCKED_ANNOTATION);

/// The writes that a step still needs. None, if it has been done.
pub enum Writes {
    Patches(Vec<(Kind, String, Value)>),
    Fdbcli(String),
    Deletions(Vec<(Kind, String)>),
    Kills(Vec<String>),
}

impl Writes {
    pub fn of(step: &Step, foundation: &Foundation) -> Result<Self, String> {
        // With the direct driver there is none, and no step needs it.
        let cluster = foundation.api.get(Kind::FoundationDbCluster, NAME).unwrap_or(&Value::Null);
        let edit = |patches: Vec<Value>| {
            Self::Patches(
                patches.into_iter().map(|it| (Kind::FoundationDbCluster, NAME.to_owned(), it)).collect(),
            )
        };
        let has_group = |id: &str| {
            cluster.items("status.processGroups").iter().any(|group| group["processGroupID"] == id)
        };
        let exclusions = foundation.database.exclusions();
        Ok(match step {
            Step::ProtectVolume { volume, .. } | Step::ReleaseVolume { volume, .. } => {
                let patch = foundation.api.get(Kind::Volume, volume).and_then(|live| reclaim(step, live));
                Self::Patches(Vec::from_iter(patch.map(|patch| (Kind::Volume, volume.to_string(), patch))))
            }
            Step::Mark { group } | Step::Block { group } if !has_group(group) => {
                return Err(format!("{group} is gone"));
            }
            Step::Mark { group } => edit(
                [TO_REMOVE, BLOCKED]
                    .into_iter()
                    .filter_map(|list| set(cluster, list, &[group], true))
                    .collect(),
            ),
            Step::Block { group } => edit(Vec::from_iter(set(cluster, BLOCKED, &[group], true))),
            Step::Unblock(exclusion) => {
                edit(Vec::from_iter(set(cluster, BLOCKED, &[&exclusion.group], false)))
            }
            Step::Delist => {
                let leftovers = fdb::cluster(cluster).leftovers;
                let leftovers: Vec<_> = leftovers.iter().map(|id| id.as_str()).collect();
                edit(
                    [TO_REMOVE, BLOCKED]
                        .into_iter()
                        .filter_map(|list| set(cluster, list, &leftovers, false))
                        .collect(),
                )
            }
            Step::StopRollout { .. } if cluster.annotation(STOP_ANNOTATION).is_some() => edit(Vec::new()),
            Step::StopRollout { newest_pod } => {
                let note =
                    json!({"newestPod": newest_pod, "automationOptions": {"deletionMode": null}}).to_string();
                edit(vec![
                    json!({"metadata": {"annotations": {STOP_ANNOTATION: note}}, "spec": {"automationOptions": {"deletionMode": "None"}}}),
                ])
            }
            Step::ResumeRollout => {
                let unnoted = json!({"metadata": {"annotations": {STOP_ANNOTATION: null}}});
                edit(fdb::resume_patch(cluster).map_or(Vec::new(), |resume| vec![resume, unnoted]))
            }
            Step::VerifyDrain(exclusion) => {
                let reply =
                    foundation.database.clone().fdbcli(&format!("exclude {}", exclusion.entries.join(" ")));
                return if reply.code == 0 {
                    Ok(edit(Vec::new()))
                } else {
                    Err("the blocking exclude did not finish".into())
                };
            }
            Step::Exclude(exclusion)
                if exclusion.entries.iter().all(|entry| exclusions.contains(entry.as_str())) =>
            {
                edit(Vec::new())
            }
            Step::Exclude(exclusion) => {
                Self::Fdbcli(format!("exclude no_wait {}", exclusion.entries.join(" ")))
            }
            Step::Remove { pod, claims, .. } => {
                let parts =
                    claims.iter().map(|it| (Kind::Claim, it)).chain(pod.iter().map(|it| (Kind::Pod, it)));
                let left = parts.filter(|(kind, (name, uid))| {
                    foundation.api.get(*kind, name).is_some_and(|live| {
                        live.text("metadata.uid") == uid.to_string() && !is_stopping(live)
                    })
                });
                Self::Deletions(left.map(|(kind, (name, _))| (kind, name.to_string())).collect())
            }
            Step::ChangeCoordinators { addresses } => {
                let script = format!("coordinators {}", addresses.join(" "));
                let reply = foundation.database.clone().fdbcli(&script);
                if !reply.stderr.is_empty() {
                    return Err(reply.stderr);
                }
                if reply.stdout.starts_with("No change") { edit(Vec::new()) } else { Self::Fdbcli(script) }
            }
            Step::Bounce { processes, .. } => {
                let is_unchanged = |(address, before): &(Name, Timestamp)| {
                    let mut servers = foundation.database.servers().values();
                    servers.any(|it| {
                        it.address == address.as_str() && it.started_ms <= (*before + START_JITTER).millis()
                    })
                };
                if !foundation.database.is_available() || !processes.iter().all(is_unchanged) {
                    return Err("a process has stopped or restarted".into());
                }
                Self::Kills(processes.iter().map(|(address, _)| address.to_string()).collect())
            }
            Step::Restore(_) if cluster.is_null() => edit(Vec::new()),
            Step::Include(exclusion) => Self::Fdbcli(format!("include {}", exclusion.entries.join(" "))),
            Step::Restore(restore) if restore.copy_of.is_none() => {
                let mut groups = cluster.items("status.processGroups").to_vec();
                let own = groups.iter_mut().filter(|group| group["processGroupID"] == restore.group.as_str());
                for group in own.filter_map(Value::as_object_mut) {
                    group.remove("exclusionTimestamp");
                }
                edit(vec![json!({"status": {"processGroups": groups}})])
            }
            _ => return Err("the simulated database has nothing for this step".into()),
        })
    }

    pub fn are_none(&self) -> bool {
        match self {
            Self::Patches(patches) => patches.is_empty(),
            Self::Deletions(parts) => parts.is_empty(),
            Self::Fdbcli(_) | Self::Kills(_) => false,
        }
    }

    pub fn make(self, foundation: &mut Foundation, now: Timestamp) {
        match self {
            Self::Patches(patches) => {
                for (kind, name, patch) in patches {
                    foundation.api.edit(kind, &name, patch);
                }
            }
            Self::Fdbcli(script) => _ = foundation.database.fdbcli(&script),
            Self::Deletions(parts) => {
                for (kind, name) in parts {
                    foundation.api.delete(kind, &name);
                }
            }
            Self::Kills(addresses) => foundation.bounce(&addresses, now),
        }
    }
}

fn reclaim(step: &Step, volume: &Value) -> Option<Value> {
    let own = volume.text("spec.persistentVolumeReclaimPolicy");
    let (noted, policy) = match step {
        Step::ProtectVolume { .. } => (own != "Retain").then_some((Some(own), "Retain"))?,
        _ => (None, volume.annotation(ORIGINAL_RECLAIM_ANNOTATION)?),
    };
    Some(
        json!({"metadata": {"annotations": {ORIGINAL_RECLAIM_ANNOTATION: noted}}, "spec": {"persistentVolumeReclaimPolicy": policy}}),
    )
}

/// The patch that puts groups on a list or takes them off. Only Salve writes these lists here.
fn set(cluster: &Value, (path, annotation): (&str, &str), groups: &[&str], listed: bool) -> Option<Value> {
    let before: BTreeSet<&str> = fdb::noted(cluster, annotation).collect();
    let others = before.iter().filter(|id| !groups.contains(id));
    let after: BTreeSet<&str> = others.chain(groups.iter().filter(|_| listed)).copied().collect();
    let mut patch = path.rsplit('.').fold(json!(after), |inner, key| json!({key: inner}));
    let note = (!after.is_empty()).then(|| Vec::from_iter(after.iter().copied()).join(","));
    patch["metadata"] = json!({"annotations": {annotation: note}});
    (after != before).then_some(patch)
}
