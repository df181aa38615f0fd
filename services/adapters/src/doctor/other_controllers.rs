//! Other controllers that repair the same targets.

use salve_proto::wire::{Body, Kind, Object, pods};

use super::inventory::Inventory;
use super::note::{Level, Note};
use crate::api::Api;
use crate::json::Json;

/// The workload that runs each stock controller, and the policies that it acts on.
const STOCK: [(&str, Kind); 4] = [
    ("machine-api-controllers", Kind::OpenShiftHealthCheck),
    ("machine-api-controllers", Kind::LegacyHealthCheck),
    ("capi-controller-manager", Kind::CapiHealthCheck),
    ("node-healthcheck-controller-manager", Kind::NodeHealthCheck),
];
/// These drain or reboot nodes with no policy object at all.
const INDEPENDENT: [&str; 2] = ["kured", "draino"];
/// The FoundationDB operator's own repairs, which are on by default.
const OPERATOR_REPAIRS: [&str; 2] = ["replacements.enabled", "killProcesses"];

/// While Salve only observes, a rival is expected; once it writes, the rival repairs past every guard.
pub(super) async fn notes(api: &Api, inventory: &Inventory, enforce: bool) -> Vec<Note> {
    let level = if enforce { Level::Error } else { Level::Warning };
    let running =
        |name: &str| inventory.objects.iter().find(|object| object.meta.name == name && is_running(object));
    let mut notes = Vec::new();
    let live = inventory
        .objects
        .iter()
        .filter(|policy| matches!(policy.body, Body::MachinePolicy(_)) && !policy.meta.uid.is_empty());
    for policy in live {
        let key = policy.meta.key();
        if is_adopted(policy) {
            notes.push(match enforce {
                true => {
                    Note::ok("other-controller", key, "is adopted, so its stock controller leaves it alone")
                }
                false => Note::warning(
                    "other-controller",
                    key,
                    "is adopted, so nothing repairs by it while Salve only observes",
                ),
            });
            continue;
        }
        let advice = match key.kind {
            Kind::RemediationPolicy => "make sure that controller no longer runs".to_owned(),
            Kind::LegacyHealthCheck => "move the policy to a --policy file".to_owned(),
            _ => format!(
                "run `salve adopt {}`",
                salve_proto::wire::shell::operand(&policy.meta.qualified_name())
            ),
        };
        let stock =
            STOCK.iter().filter(|(_, kind)| *kind == policy.meta.kind).find_map(|(name, _)| running(name));
        if let Some(controller) = stock {
            let message = format!("{} acts on it too, past Salve's guards; {advice}", controller.meta.key());
            notes.push(Note { level, ..Note::error("other-controller", key, message) });
        } else if let Some(writer) = status_writer(api, inventory, policy).await {
            let message = format!("its status was written by {writer}; {advice}");
            notes.push(Note::warning("other-controller", key, message));
        } else if inventory.of_kind(key.kind).any(is_adopted) {
            notes.push(Note::warning(
                "other-controller",
                key,
                format!("is not adopted, although others are; {advice}"),
            ));
        }
    }
    for controller in INDEPENDENT.into_iter().filter_map(running) {
        notes.push(Note::warning(
            "other-controller",
            controller.meta.key(),
            "disrupts nodes without asking Salve's guards",
        ));
    }
    for database in inventory.of_kind(Kind::FoundationDBCluster).map(|database| &database.meta) {
        let Ok(Some(live)) = api.get(&crate::fdb::CLUSTER, &database.namespace, &database.name).await else {
            continue;
        };
        for option in OPERATOR_REPAIRS
            .into_iter()
            .filter(|option| live.at("spec.automationOptions").at(option) != false)
        {
            let message = format!("its operator also repairs it, until automationOptions.{option} is false");
            notes.push(Note::warning("other-controller", database.key(), message));
        }
    }
    if notes.is_empty() {
        notes.push(Note::ok("other-controller", api.context(), "no other known remediator was found"));
    }
    notes
}

fn is_adopted(policy: &Object) -> bool {
    matches!(&policy.body, Body::MachinePolicy(rules) if rules.adopted)
}

fn is_running(object: &Object) -> bool {
    matches!(&object.body, Body::Pods(body) if matches!(&**body, pods::Object::Workload(workload) if workload.desired > 0))
}

/// The last to write the policy's status, unless that was Salve.
async fn status_writer(api: &Api, inventory: &Inventory, policy: &Object) -> Option<String> {
    let (_, resource) = inventory.served.iter().find(|(watched, _)| watched.kind == policy.meta.kind)?;
    let live = api.get(resource, &policy.meta.namespace, &policy.meta.name).await.ok()??;
    let writers =
        live.items("metadata.managedFields").iter().filter(|entry| entry.text("subresource") == "status");
    let last = writers.max_by_key(|entry| (entry.time("time"), entry.text("manager") == "salve"))?;
    (last.text("manager") != "salve").then(|| format!("{} at {}", last.text("manager"), last.text("time")))
}
