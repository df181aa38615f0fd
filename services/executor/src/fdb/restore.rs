//! Brings a half-drained group back onto the volume that holds its data. Each run does what can be done
//! now; the planner sends another until the group is whole.

use salve_adapters::api::{CLAIM, POD, Resource, SERVICE, VOLUME};
use salve_adapters::fdb::{self, CLUSTER};
use salve_adapters::json::Json;
use salve_proto::wire::fdb::Restore;
use serde_json::{Map, Value, json};

use super::site::{Done, Site, refuse};
use super::{delegate, volumes};
use crate::context::Stop;

/// A change of annotations wakes the operator; a change of status does not.
const NUDGE_ANNOTATION: &str = "salve.dev/restore";
const PUBLIC_IP_ANNOTATION: &str = "foundationdb.org/public-ip";

pub(super) async fn restore(site: &Site<'_>, restore: &Restore) -> Done {
    let (cx, id) = (site.cx, &restore.group);
    let owner = site.owner().await?;
    let listed = owner.iter().flat_map(|owner| owner.items("spec.processGroupsToRemoveWithoutExclusion"));
    if listed.into_iter().any(|entry| entry == id.as_str()) {
        return refuse(format!("{id} is listed for removal without exclusion"));
    }
    if let Some((claim, volume, uid)) = &restore.storage {
        let volume = volumes::retain(cx, volumes::live(cx, volume, uid).await?).await?;
        if !rebind(site, restore, owner.as_ref(), claim, volume).await? {
            return Ok(format!("the claim {claim} must go before it can be bound to the original volume"));
        }
    }
    let Some(owner) = site.owner().await? else {
        return Ok(format!("the volume of {id} is reserved for it; its StatefulSet brings the pod back"));
    };
    let owner = delegate::clear(site, owner, id, &["exclusionTimestamp", "exclusionSkipped"]).await?;
    if let Some(sibling) = &restore.copy_of {
        copy(site, restore, &owner, sibling).await?;
        return Ok(format!("{id} has a pod again, copied from {sibling}"));
    }
    let nudge = json!({"metadata": {"annotations": {NUDGE_ANNOTATION: cx.command.id}}});
    cx.write(cx.api.patch(&CLUSTER, &owner, nudge)).await?;
    Ok(format!("{id} has its original volume, and the operator no longer takes it for drained"))
}

/// False while another claim of that name is in the way.
async fn rebind(
    site: &Site<'_>,
    restore: &Restore,
    owner: Option<&Value>,
    name: &str,
    volume: Value,
) -> Result<bool, Stop> {
    let (cx, namespace) = (site.cx, site.effect.namespace.as_str());
    let (holder, volume_name) = (volume.at("spec.claimRef"), volume.text("metadata.name"));
    if !holder.is_null() && (holder.text("namespace"), holder.text("name")) != (namespace, name) {
        return refuse(format!("volume {volume_name} now belongs to another claim"));
    }
    let claim = cx.api.get(&CLAIM, namespace, name).await?;
    let is_held = claim.as_ref().is_some_and(|it| holder.opt_text("uid") == Some(it.text("metadata.uid")));
    if !is_held && (holder.is_null() || holder.opt_text("uid").is_some()) {
        // Reserved by name, the volume goes to the next such claim, even one that the operator makes first.
        let reserved = json!({"namespace": namespace, "name": name, "uid": null, "resourceVersion": null});
        cx.write(cx.api.patch(&VOLUME, &volume, json!({"spec": {"claimRef": reserved}}))).await?;
    }
    let Some(claim) = claim else {
        if let Some(owner) = owner {
            cx.write(cx.api.create(&CLAIM, namespace, &claim_for(restore, owner, name, &volume))).await?;
        }
        return Ok(true);
    };
    let Some(other) = claim.opt_text("spec.volumeName").filter(|bound| *bound != volume_name) else {
        return Ok(claim.at("metadata.deletionTimestamp").is_null());
    };
    // It was made again, empty. Whatever has been written to it since is kept too.
    if let Some(other) = cx.api.get(&VOLUME, "", other).await? {
        volumes::retain(cx, other).await?;
    }
    let pod = cx.api.get(&POD, namespace, &restore.pod).await?;
    for (resource, live) in [(&CLAIM, Some(claim)), (&POD, pod)] {
        if let Some(live) = live.filter(|live| live.at("metadata.deletionTimestamp").is_null()) {
            cx.write(cx.api.delete(resource, &live)).await?;
        }
    }
    Ok(false)
}

fn claim_for(restore: &Restore, owner: &Value, name: &str, volume: &Value) -> Value {
    let cluster = fdb::cluster(owner);
    let own =
        [(cluster.group_label.as_str(), restore.group.as_str()), (&cluster.class_label, &restore.class)];
    let labels = fdb::match_labels(owner).into_iter().chain(own);
    let labels: Map<_, _> = labels.map(|(key, value)| (key.to_owned(), json!(value))).collect();
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "accessModes": volume.at("spec.accessModes"),
            "resources": {"requests": {"storage": volume.at("spec.capacity.storage")}},
            "storageClassName": volume.text("spec.storageClassName"),
            "volumeMode": volume.at("spec.volumeMode"),
            "volumeName": volume.at("metadata.name"),
        },
    })
}

/// The operator's pods and Services of one class differ only in their names.
async fn copy(site: &Site<'_>, restore: &Restore, owner: &Value, sibling: &str) -> Result<(), Stop> {
    let (cx, namespace) = (site.cx, site.effect.namespace.as_str());
    let Some(model) = cx.api.get(&POD, namespace, sibling).await? else {
        return refuse(format!("pod {sibling} is gone"));
    };
    let model_group = model.label(&fdb::cluster(owner).group_label).unwrap_or(sibling);
    let names = [(sibling, restore.pod.as_str()), (model_group, restore.group.as_str())];
    let mut pod = renamed(&model, &names, &["nodeName", "ephemeralContainers"]);
    if let Some(service) = cx.api.get(&SERVICE, namespace, sibling).await? {
        let is_headless = service.text("spec.clusterIP") == "None";
        let service = renamed(&service, &names, if is_headless { &[] } else { &["clusterIP", "clusterIPs"] });
        let service = ensure(site, &SERVICE, &service).await?;
        if pod.annotation(PUBLIC_IP_ANNOTATION).is_some() {
            pod["metadata"]["annotations"][PUBLIC_IP_ANNOTATION] = service.at("spec.clusterIP").clone();
        }
    }
    ensure(site, &POD, &pod).await.map(drop)
}

async fn ensure(site: &Site<'_>, resource: &Resource, object: &Value) -> Result<Value, Stop> {
    let (cx, namespace) = (site.cx, site.effect.namespace.as_str());
    match cx.api.get(resource, namespace, object.text("metadata.name")).await? {
        Some(live) => Ok(live),
        None => cx.write(cx.api.create(resource, namespace, object)).await,
    }
}

/// A new object like `model`, without what the cluster has filled in.
fn renamed(model: &Value, names: &[(&str, &str)], assigned: &[&str]) -> Value {
    let keep = |section: &Value, keeps: &dyn Fn(&str) -> bool| -> Map<_, _> {
        let entries = section.as_object().into_iter().flatten();
        entries.filter(|(key, _)| keeps(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
    };
    // Network plugins and the launcher note facts about the running pod in annotations.
    let is_wanted = |key: &str| key.starts_with("foundationdb.org/") && !key.contains("launcher");
    let mut object = json!({
        "apiVersion": model["apiVersion"],
        "kind": model["kind"],
        "metadata": keep(&model["metadata"], &|key| matches!(key, "name" | "labels" | "ownerReferences")),
        "spec": keep(&model["spec"], &|key| !assigned.contains(&key)),
    });
    object["metadata"]["annotations"] = keep(model.at("metadata.annotations"), &is_wanted).into();
    rename(&mut object, names);
    object
}

/// Also renames what is built on a name: the claim `<pod>-data`, and the DNS name `<pod>.<cluster>`.
fn rename(value: &mut Value, names: &[(&str, &str)]) {
    match value {
        Value::String(text) => {
            let renamed = names.iter().find_map(|(old, new)| {
                let rest =
                    text.strip_prefix(old).filter(|rest| rest.is_empty() || rest.starts_with(['-', '.']))?;
                Some(format!("{new}{rest}"))
            });
            *text = renamed.unwrap_or_else(|| std::mem::take(text));
        }
        Value::Array(items) => {
            for item in items {
                rename(item, names);
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                rename(field, names);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_takes_every_name_of_its_own_and_nothing_that_was_assigned() {
        let model = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "db-log-1", "uid": "u", "labels": {"id": "log-1"}, "annotations": {"cni/ip": "127.0.0.1"}},
            "spec": {"nodeName": "n", "values": ["db-log-1-data", "db-log-1.db.svc", "db-log-12", "log-1", "db-config"]},
            "status": {"phase": "Running"},
        });
        let copy = renamed(&model, &[("db-log-1", "db-log-7"), ("log-1", "log-7")], &["nodeName"]);
        let expected = json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": "db-log-7", "labels": {"id": "log-7"}, "annotations": {}},
            "spec": {"values": ["db-log-7-data", "db-log-7.db.svc", "db-log-12", "log-7", "db-config"]},
        });
        assert_eq!(copy, expected);
    }
}
