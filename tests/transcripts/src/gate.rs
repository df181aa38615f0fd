//! The commands that stand for someone else's disruption.

use anyhow::{Context, Result};
use salve_proto::wire::Subject;
use salve_proto::wire::gate::{Disruption, Eviction, Permission, Purpose};
use salve_proto::{Span, Timestamp, Uid};

use crate::cluster::Cluster;
use crate::command::Command;
use crate::hub::Hub;

/// `None` for a verb that is no question. The answers come with the next step, except that of `can-disrupt`.
pub fn ask(
    command: &mut Command,
    hub: &mut Hub,
    cluster: &Cluster,
    now: Timestamp,
) -> Result<Option<Vec<String>>> {
    match command.verb.as_str() {
        "evict" => {
            let (caller, how) = (command.option("by").unwrap_or("kubectl".into()), command.option("as"));
            for pod in command.words("a pod")? {
                let meta = cluster.pod(&pod)?;
                let eviction = Eviction {
                    namespace: meta.namespace,
                    name: meta.name,
                    uid: meta.uid,
                    caller: caller.as_str().into(),
                    is_observed: how.as_deref() == Some("observed"),
                    is_dry_run: how.as_deref() == Some("dry-run"),
                };
                hub.ask(eviction.disruption(&cluster.name), eviction.is_dry_run);
            }
        }
        "reserve" => {
            let (target, uid) = node(command, hub, cluster)?;
            let lasts = command.duration()?.unwrap_or(Span::minutes(10));
            let caller = command.option("by").unwrap_or("kured".into()).into();
            let purpose = Purpose::Reserve { lasts, reason: "a transcript".into() };
            hub.ask(Disruption { target, uid, caller, purpose }, false);
        }
        "can-disrupt" => {
            let (node, _) = node(command, hub, cluster)?;
            return Ok(Some(vec![match hub.core.engine().can_disrupt(&node, now) {
                Permission::Granted => "yes".to_owned(),
                Permission::Refused { guard, message } => format!("no ({guard}): {message}"),
            }]));
        }
        _ => return Ok(None),
    }
    Ok(Some(Vec::new()))
}

fn node(command: &mut Command, hub: &Hub, cluster: &Cluster) -> Result<(Subject, Uid)> {
    let name = command.word("a node")?;
    hub.core
        .engine()
        .find_node(&name, Some(&cluster.name))
        .pop()
        .with_context(|| format!("{name} is no Node"))
}
