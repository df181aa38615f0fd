//! Why there is no decision on a host.

use super::host::Host;
use super::memory::Machines;
use super::planner::HostPlanner;
use super::policy::Pool;
use crate::contract::View;
use crate::model::Standing;

const UNSELECTED: &str = "No MachineHealthCheck, NodeHealthCheck or RemediationPolicy selects it.";

pub(super) fn of(machines: &Machines, view: &View) -> Option<Standing> {
    let Some(host) = Host::named(view.world, view.subject).map(Host::joined) else {
        let pool = Pool::named(view.world, view.subject)?;
        let ((unhealthy, total), meta) = (machines.counts(pool, view.world), &pool.object.meta);
        let standing = Standing::of_group(&meta.name, "members", unhealthy, total);
        return Some(standing.citing([pool.object.seq]).under(Some(meta), UNSELECTED));
    };
    let planner = HostPlanner::new(machines, view, host);
    let faults = planner.selecting.iter().filter_map(|(pool, fault)| Some((*pool, (*fault)?)));
    let first = faults.min_by_key(|(_, fault)| fault.due);
    let standing = match (host.primary.meta.deleting, first) {
        (Some(since), _) => Standing::waiting(
            format!("It has been marked for deletion since {since}, so Salve leaves it alone."),
            "If that does not finish within an hour, Salve calls a person.",
        ),
        (_, Some((_, fault))) if view.now < fault.due => {
            Standing::pending(fault.describe(host), fault.due, &host.subject())
        }
        (_, Some((_, fault))) => {
            Standing::waiting(fault.describe(host), "Nothing. A decision is about to be made.")
        }
        (_, None) => without_fault(host, planner.lead().is_some()),
    };
    let policy = first.map(|(pool, _)| pool).or(planner.lead()).map(|pool| pool.object);
    let evidence = host.evidence().chain(policy.map(|policy| policy.seq));
    Some(standing.citing(evidence).under(policy.map(|policy| &policy.meta), UNSELECTED))
}

fn without_fault(host: Host, is_selected: bool) -> Standing {
    let ready = host.node.zip(host.node_state().and_then(|node| node.condition("Ready")));
    let fact = match (ready, host.node) {
        (Some((node, ready)), _) => {
            format!("Node {} has had Ready={} since {}.", node.meta.name, ready.status, ready.since)
        }
        (None, Some(node)) => format!("Node {} reports no Ready condition.", node.meta.name),
        (None, None) => "The Machine has no Node.".to_owned(),
    };
    let is_cluster_starting = host.cluster.capi_cluster_of(&host.primary.meta).is_some_and(|cluster| {
        cluster.infrastructure_ready.is_none()
            || cluster.control_plane_initialized.is_none() && !host.is_control_plane()
    });
    if !is_selected {
        Standing::uncovered(fact, "")
    } else if host.is_ready() {
        Standing::healthy(format!("{fact} None of its policy's rules matches."))
    } else if is_cluster_starting {
        let message = format!("{fact} No Machine is judged before its Cluster can run it.");
        Standing::waiting(message, "Look at the Cluster's infrastructure and control plane.")
    } else {
        let advice = "Add that condition, or a startup timeout, to the policy if Salve should repair it.";
        Standing::uncovered(format!("{fact} Its policy has no rule for that."), advice)
    }
}
