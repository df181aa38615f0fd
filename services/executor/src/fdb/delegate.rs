//! The operator driver: steps that are edits of the cluster object.

use salve_adapters::fdb::{self, BLOCKED_ANNOTATION, CLUSTER, LISTED_ANNOTATION, STOP_ANNOTATION};
use salve_adapters::json::Json;
use salve_proto::Timestamp;
use salve_proto::wire::fdb::{Exclusion, Group};
use serde_json::{Value, json};

use super::site::{Done, Site, refuse};
use crate::context::Stop;

/// A list of groups in the spec, and the annotation that notes which entries are Salve's.
struct List {
    path: &'static str,
    note: &'static str,
}

const TO_REMOVE: List = List { path: "spec.processGroupsToRemove", note: LISTED_ANNOTATION };
const BLOCKED: List = List { path: "spec.buggify.blockRemoval", note: BLOCKED_ANNOTATION };
const WITHOUT_EXCLUSION: &str = "spec.processGroupsToRemoveWithoutExclusion";

/// A cluster object, and a copy with the changes to write.
struct Edit {
    live: Value,
    edited: Value,
    patch: Value,
}

impl Edit {
    fn of(live: Value) -> Self {
        Self { edited: live.clone(), live, patch: json!({}) }
    }

    fn set(&mut self, keys: &[&str], value: Value) {
        if *keys.iter().fold(&self.edited, |parent, key| &parent[key]) != value {
            for root in [&mut self.edited, &mut self.patch] {
                *keys.iter().fold(root, |parent, key| &mut parent[key]) = value.clone();
            }
        }
    }

    fn set_list(&mut self, path: &str, group: &str, listed: bool) {
        let mut entries = self.edited.items(path).to_vec();
        entries.retain(|entry| entry != group);
        entries.extend(listed.then(|| json!(group)));
        self.set(&path.split('.').collect::<Vec<_>>(), json!((!entries.is_empty()).then_some(entries)));
    }

    fn set_noted(&mut self, list: &List, group: &str, listed: bool) {
        self.set_list(list.path, group, listed);
        let mut noted: Vec<_> = fdb::noted(&self.edited, list.note).filter(|id| *id != group).collect();
        noted.extend(listed.then_some(group));
        let noted = json!((!noted.is_empty()).then(|| noted.join(",")));
        self.set(&["metadata", "annotations", list.note], noted);
    }

    fn add(&mut self, list: &List, group: &str) {
        if !self.edited.items(list.path).iter().any(|entry| entry == group) {
            self.set_noted(list, group, true);
        }
    }

    fn withdraw(&mut self, list: &List, group: &str) {
        if fdb::noted(&self.edited, list.note).any(|id| id == group) {
            self.set_noted(list, group, false);
        }
    }

    async fn write(self, site: &Site<'_>) -> Result<Value, Stop> {
        if self.patch == json!({}) {
            return Ok(self.live);
        }
        site.cx.write(site.cx.api.patch(&CLUSTER, &self.live, self.patch)).await
    }
}

fn find(cluster: &Value, id: &str) -> Option<Group> {
    fdb::cluster(cluster).groups.into_iter().find(|group| group.id == id)
}

pub(super) async fn mark(site: &Site<'_>, id: &str) -> Done {
    match find(&site.cluster().await?, id) {
        None => return refuse(format!("there is no process group {id}")),
        Some(group) if !group.marked => site.expect_same_database(&site.status().await?).await?,
        Some(_) => {}
    }
    let mut edit = Edit::of(site.cluster().await?);
    edit.add(&TO_REMOVE, id);
    edit.add(&BLOCKED, id);
    edit.write(site).await?;
    Ok(format!("{id} is listed for removal, with its teardown blocked"))
}

pub(super) async fn block(site: &Site<'_>, id: &str) -> Done {
    let mut edit = Edit::of(site.cluster().await?);
    if !find(&edit.live, id).is_some_and(|group| group.marked) {
        return refuse(format!("{id} is not marked for removal"));
    }
    edit.add(&BLOCKED, id);
    edit.write(site).await?;
    Ok(format!("the teardown of {id} is blocked"))
}

pub(super) async fn unblock(site: &Site<'_>, exclusion: &Exclusion) -> Done {
    let id = &exclusion.group;
    match find(&site.cluster().await?, id) {
        Some(group) if !group.marked => return refuse(format!("{id} is no longer marked for removal")),
        Some(group) if group.blocked_by_salve => {
            site.expect_removable(exclusion).await?;
            // Status takes a while to read, and the operator writes often.
            let mut edit = Edit::of(site.cluster().await?);
            edit.withdraw(&BLOCKED, id);
            edit.write(site).await?;
        }
        Some(group) if group.blocked => {
            return refuse(format!("someone else has blocked the removal of {id}"));
        }
        _ => {}
    }
    Ok(format!("the operator may tear {id} down"))
}

pub(super) async fn delist(site: &Site<'_>) -> Done {
    let mut edit = Edit::of(site.cluster().await?);
    for id in fdb::cluster(&edit.live).leftovers {
        edit.withdraw(&TO_REMOVE, &id);
        edit.withdraw(&BLOCKED, &id);
    }
    edit.write(site).await?;
    Ok("the lists name no group that Salve has finished with".to_owned())
}

/// The spec goes first, or the operator would mark the group again. Its block stays until the mark is gone.
pub(super) async fn unmark(site: &Site<'_>, id: &str) -> Done {
    let mut edit = Edit::of(site.cluster().await?);
    edit.set_noted(&TO_REMOVE, id, false);
    edit.set_list(WITHOUT_EXCLUSION, id, false);
    let cluster = edit.write(site).await?;
    clear(site, cluster, id, &["removalTimestamp", "exclusionTimestamp", "exclusionSkipped"]).await?;
    Ok(format!("{id} is no longer marked for removal"))
}

/// Takes fields out of a group's entry in the cluster object's status.
pub(super) async fn clear(site: &Site<'_>, cluster: Value, id: &str, fields: &[&str]) -> Result<Value, Stop> {
    let mut groups = cluster.items("status.processGroups").to_vec();
    for group in
        groups.iter_mut().filter(|group| group["processGroupID"] == id).filter_map(Value::as_object_mut)
    {
        group.retain(|field, _| !fields.contains(&field.as_str()));
    }
    if groups == cluster.items("status.processGroups") {
        return Ok(cluster);
    }
    let patch = json!({"status": {"processGroups": groups}});
    site.cx.write(site.cx.api.patch_status(&CLUSTER, &cluster, patch)).await
}

/// Unlike `spec.skip`, this leaves the operator free to bring missing pods back.
pub(super) async fn stop_rollout(site: &Site<'_>, newest_pod: Timestamp) -> Done {
    let mut edit = Edit::of(site.cluster().await?);
    let options = edit.live.at("spec.automationOptions");
    if options.text("deletionMode") != "None" {
        let before = json!({
            "deletionMode": options["deletionMode"],
            "maxConcurrentReplacements": options["maxConcurrentReplacements"],
        });
        let note = json!({"newestPod": newest_pod, "automationOptions": before});
        edit.set(&["metadata", "annotations", STOP_ANNOTATION], json!(note.to_string()));
        edit.set(&["spec", "automationOptions", "deletionMode"], json!("None"));
        // The operator updates the transaction system by replacing its groups.
        edit.set(&["spec", "automationOptions", "maxConcurrentReplacements"], json!(0));
        edit.write(site).await?;
    }
    Ok("the operator's pod updates are off".to_owned())
}

pub(super) async fn resume_rollout(site: &Site<'_>) -> Done {
    let cluster = site.cluster().await?;
    if let Some(resume) = fdb::resume_patch(&cluster) {
        // A person who has turned updates on again has chosen the options.
        let mut patch =
            if cluster.text("spec.automationOptions.deletionMode") == "None" { resume } else { json!({}) };
        patch["metadata"]["annotations"][STOP_ANNOTATION] = Value::Null;
        site.cx.write(site.cx.api.patch(&CLUSTER, &cluster, patch)).await?;
    }
    Ok("the operator's pod updates are as they were".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_entries_that_salve_added_are_withdrawn() {
        let mut edit = Edit::of(json!({"spec": {"buggify": {"blockRemoval": ["theirs"]}}}));
        edit.add(&BLOCKED, "theirs");
        assert_eq!(edit.patch, json!({}));
        edit.add(&BLOCKED, "ours");
        assert_eq!(edit.patch["spec"]["buggify"]["blockRemoval"], json!(["theirs", "ours"]));

        let mut edit = Edit::of(edit.edited);
        edit.withdraw(&BLOCKED, "theirs");
        edit.withdraw(&BLOCKED, "ours");
        let expected = json!({
            "metadata": {"annotations": {BLOCKED_ANNOTATION: null}},
            "spec": {"buggify": {"blockRemoval": ["theirs"]}},
        });
        assert_eq!(edit.patch, expected);
    }
}
