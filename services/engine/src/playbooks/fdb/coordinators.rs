//! Findings about coordinators: too few zones for them, or one that must move.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use salve_proto::wire::fdb::{Cluster, FaultDomain, Process, Redundancy, Status, Step as Do};
use salve_proto::wire::machines::Cordon;
use salve_proto::wire::{Action, Ending, Kind, numbers};
use salve_proto::{Name, Span, Timestamp};

use super::layout::Layout;
use super::member::Member;
use super::site_view::{SiteView, some_of};
use crate::model::{Assessment, Next, Step, count, soonest};
use crate::state::world::hosts;

const UNFIT: &str = "coordinator-unfit";
/// For a new database's pods to be scheduled, and its coordinators chosen.
const START_TIME: Span = Span::minutes(5);

pub(super) fn next_due(site: &SiteView) -> Option<Timestamp> {
    let lost = site.memory.coordinator_lost_since.map(|since| since + site.source.policy.status_lag);
    soonest(site.view.now, [lost, Some(site.source.object.meta.created + START_TIME)])
}

/// Zones that are down still count, or an outage would pass for a fault of design.
pub(super) fn too_few_zones(site: &SiteView) -> Option<Assessment> {
    let (cluster, status, rules) =
        (site.source.cluster(), site.source.live_status(), site.source.coordinator_rules());
    let (redundancy, regions) = match cluster {
        Some(cluster) => (cluster.redundancy, cluster.regions),
        None => (status?.redundancy?, status?.regions),
    };
    let needed = redundancy.coordinators(regions);
    let sees_all = |cluster: &Cluster| {
        !cluster.partial
            || (cluster.identities.is_empty() && !matches!(cluster.fault_domain, FaultDomain::Fixed(_)))
    };
    let has_enough = |status: &Status| {
        let current = Layout::current(status);
        (cluster.is_none() && current.is_sound(status))
            || (status.coordinators.len() >= needed as usize && !current.shares_a_zone())
    };
    if status.map_or(!cluster.is_some_and(sees_all), has_enough) {
        return None;
    }
    let candidates: Vec<_> =
        site.members().filter(|it| it.listed && rules.priority(&it.group.class).is_some()).collect();
    let listed =
        status.iter().flat_map(|status| &status.processes).filter(|it| rules.priority(&it.class).is_some());
    let zones: BTreeSet<_> =
        candidates.iter().map(|it| &it.zone).chain(listed.map(|it| &it.zone)).flatten().collect();
    let by_guess = cluster.is_some_and(|it| {
        !it.bootstrapped && matches!(it.fault_domain, FaultDomain::NodeLabel { reported: false, .. })
    });
    let is_starting = site.view.now < site.source.object.meta.created + START_TIME;
    let is_unsure = by_guess || candidates.iter().any(|member| member.zone.is_none());
    if zones.is_empty() || count(zones.len()) * rules.per_zone(needed) >= needed || (is_unsure && is_starting)
    {
        return None;
    }
    let message = format!(
        "{} uses {} redundancy, which needs {needed} coordinators, one per zone, and its pods are in {} zones ({}).",
        site.name(),
        redundancy.name(),
        zones.len(),
        some_of(&zones)
    );
    let ways_out = [
        (redundancy == Redundancy::Triple && regions == 1, "use double redundancy, which needs 3 zones"),
        (
            redundancy == Redundancy::Triple,
            "use three_data_hall with each of three zones as a data hall and 9 nodes as zones",
        ),
        (true, "use a finer fault domain, such as kubernetes.io/hostname"),
        (
            cluster.is_none() && !rules.several_per_zone && zones.len() >= 3,
            "set severalCoordinatorsPerZone in the policy",
        ),
    ];
    let ways_out: Vec<_> = ways_out.iter().filter(|(applies, _)| *applies).map(|(_, way)| *way).collect();
    let advice = format!("Waiting will not help. Add zones, or {}.", ways_out.join("; or "));
    Some(site.escalate(
        "too-few-zones",
        message,
        advice,
        numbers([("zones", count(zones.len())), ("needed", needed)]),
    ))
}

/// The operator chooses its own coordinators. Of several direct sites, the first with a status does.
pub(super) fn assess(site: &SiteView) -> Option<Assessment> {
    let (direct, status, sites) = (site.source.direct()?, site.source.live_status()?, site.sites());
    if let Some(last) = site
        .view
        .repair()
        .and_then(|repair| repair.last())
        .filter(|last| last.action() == Action::ChangeCoordinators)
    {
        let due = last.updated + site.source.policy.status_lag;
        let is_shown = super::commands::is_shown(site, None, &last.command) || due <= site.view.now;
        return Some(if is_shown {
            Next::End(Ending::Helped).into()
        } else {
            Assessment { recheck: Some(due), ..Next::Wait.into() }
        });
    }
    let mut choosers =
        sites.iter().filter(|it| it.source.direct().is_some() && it.source.live_status().is_some());
    if choosers.next()?.place != site.place {
        return None;
    }
    let owner = |process: &Process| {
        let is_own = |member: &&Member| member.seen_as.as_ref().is_some_and(|it| it.covers(process));
        sites.iter().find_map(|site| Some((site, site.members().find(is_own)?)))
    };
    let (current, rules) = (Layout::current(status), site.source.coordinator_rules());
    let dead = status.coordinators.iter().filter(|coordinator| !coordinator.reachable);
    let leaving = current.processes.iter().filter_map(|it| owner(it)).find(|(_, member)| member.is_drained());
    let is_known = current.processes.len() == status.coordinators.len()
        && current.processes.iter().all(|it| it.zone.is_some());
    let (message, domain): (_, Option<Name>) = match (site.memory.coordinator_lost_since, leaving) {
        (Some(since), _) if site.view.now < since + site.source.policy.status_lag => return None,
        (Some(_), _) => {
            (format!("Coordinator {} is unreachable.", some_of(dead.map(|it| &it.address))), None)
        }
        (_, Some((_, member))) => {
            (format!("{} is drained, and still a coordinator.", member.id()), Some(member.domain().clone()))
        }
        _ if is_known && !current.is_valid(status, &rules) => (
            format!("The coordinators of {} do not fit its redundancy and zones.", site.name()),
            Some("coordinators".into()),
        ),
        _ => return None,
    };
    // Status goes on listing a process for a while after its coordinator has stopped answering.
    let is_fit = |process: &Process| {
        status.coordinators.iter().all(|it| it.reachable || !process.answers_at(&it.address))
            && owner(process).is_none_or(|(site, member)| is_staying(site, member))
    };
    let awaits_update =
        |process: &Process| owner(process).is_some_and(|(_, member)| member.group.outdated_pod);
    let Some(layout) = Layout::choose(status, &rules, is_fit, awaits_update) else {
        let advice = "Too few zones have a healthy process that may be a coordinator. Bring processes back, or add some.";
        return Some(site.escalate(UNFIT, message, advice, Vec::new()));
    };
    let addresses = layout.addresses();
    if status.coordinators.iter().any(|it| !is_ip(&it.address)) && addresses.iter().any(|it| is_ip(it)) {
        let advice = "The coordinators go by name, and some processes report none. A set of IPs would be lost when their pods \
                      restart. Start each fdbserver with `--locality_dns_name`, or run fdbcli's `coordinators` with names yourself.";
        return Some(site.escalate(UNFIT, message, advice, Vec::new()));
    }
    let what = format!("Making {} the coordinators. {}", addresses.join(", "), layout.describe());
    let step = Step {
        slots: domain.iter().map(|domain| site.slot(domain)).collect(),
        needs_approval: !direct.change_coordinators_unattended,
        ..site.step(Do::ChangeCoordinators { addresses }, what)
    };
    Some(site.found(UNFIT, message, step))
}

/// For `host:port`, with or without flags. No top-level domain is a number.
fn is_ip(address: &str) -> bool {
    address.starts_with('[') || address.split(':').next().is_some_and(|host| host.parse::<Ipv4Addr>().is_ok())
}

/// A cordon, whoever set it, says that the node is about to be drained.
fn is_staying(site: &SiteView, member: &Member) -> bool {
    let node =
        member.node().and_then(|name| site.view.world.objects(&site.place.cluster).get(Kind::Node, "", name));
    let is_cordoned = node.and_then(|node| hosts::node(node)).is_some_and(|node| node.cordon != Cordon::None);
    member.up && !member.is_marked() && !is_cordoned && !super::veto::is_disturbed(site, member)
}
