//! Salve's DisruptionBudget, FreezeWindow and FleetPolicy.

use salve_proto::kinds::{
    self, DisruptionBudgetSpec, FleetPolicySpec, FreezeWindowSpec, Targets, WeeklyHours,
};
use salve_proto::wire::{
    Body, Budget, BudgetLimit, FleetPolicy, Freeze, Limits, ModeRule, Playbook, Population, Rate, Rounding,
    Weekly,
};
use serde_json::Value;

use super::fields::{self, names, span};
use crate::hooks::address::web_address;
use crate::strict;
use crate::strict::Invalid;

pub(super) fn population(targets: Option<Targets>) -> Population {
    match targets {
        Some(Targets::Machines) => Population::Machines,
        Some(Targets::Pods) => Population::Pods,
        _ => Population::Nodes,
    }
}

pub(crate) fn budget(object: &Value) -> Result<Body, Invalid> {
    let spec: DisruptionBudgetSpec = strict::spec(object)?;
    let limit = match (spec.min_available, spec.max_unavailable) {
        (Some(limit), None) => BudgetLimit::MinAvailable(limit.rounded(Rounding::Up)),
        (None, Some(limit)) => BudgetLimit::MaxUnavailable(limit.rounded(Rounding::Down)),
        _ => return Err(fields::exactly_one("minAvailable", "maxUnavailable")),
    };
    let population = population(spec.targets);
    if population == Population::Nodes && !spec.namespaces.is_empty() {
        return Err(Invalid::new(
            "spec.namespaces",
            "Nodes have no namespace; set targets to Machines or Pods",
        ));
    }
    Ok(Body::Budget(Box::new(Budget {
        generation: fields::generation(object),
        clusters: fields::clusters("spec.clusters", &spec.clusters)?,
        population,
        namespaces: names(&spec.namespaces),
        selector: fields::selector(&spec.selector)?,
        limit,
    })))
}

pub(crate) fn freeze(object: &Value) -> Result<Body, Invalid> {
    let spec: FreezeWindowSpec = strict::spec(object)?;
    if spec.start.zip(spec.end).is_some_and(|(start, end)| end <= start) {
        return Err(Invalid::new("spec.end", "the window ends before it starts"));
    }
    let time_zone = spec.time_zone.as_deref().unwrap_or("UTC");
    if jiff::tz::TimeZoneDatabase::bundled().get(time_zone).is_err() {
        return Err(Invalid::new(
            "spec.timeZone",
            format!("{time_zone:?} is not an IANA zone such as Europe/Berlin"),
        ));
    }
    Ok(Body::Freeze(Box::new(Freeze {
        clusters: fields::clusters("spec.clusters", &spec.clusters)?,
        playbooks: playbooks(&spec.playbooks),
        weekly: spec.weekly.iter().enumerate().map(weekly).collect::<Result<_, _>>()?,
        time_zone: time_zone.into(),
        reason: spec.reason,
        evictions: spec.evictions,
        start: spec.start,
        end: spec.end,
    })))
}

fn weekly((index, hours): (usize, &WeeklyHours)) -> Result<Weekly, Invalid> {
    let minute = |part: &str, text: &str| {
        let clock =
            text.split_once(':').and_then(|(hour, minute)| Some((hour.parse().ok()?, minute.parse().ok()?)));
        match clock {
            Some((hour @ 0..24_u16, minute @ 0..60_u16)) => Ok(hour * 60 + minute),
            Some((24, 0)) if part == "to" => Ok(0),
            _ => Err(Invalid::new(
                format!("spec.weekly[{index}].{part}"),
                format!("{text:?} is not a time such as 18:30"),
            )),
        }
    };
    let days = hours.days.iter().map(|day| *day as u8).collect();
    Ok(Weekly { days, from_minute: minute("from", &hours.from)?, to_minute: minute("to", &hours.to)? })
}

pub(crate) fn fleet(object: &Value) -> Result<Body, Invalid> {
    let spec: FleetPolicySpec = strict::spec(object)?;
    if spec.max_attempts == Some(0) {
        return Err(Invalid::new("spec.maxAttempts", "at least 1 is required"));
    }
    if spec.zone_outage_nodes == Some(0) {
        return Err(Invalid::new("spec.zoneOutageNodes", "at least 1 is required"));
    }
    if spec.zone_outage_percent.is_some_and(|percent| percent > 100) {
        return Err(Invalid::new("spec.zoneOutagePercent", "at most 100 is allowed"));
    }
    for endpoint in spec.etcd.iter().flat_map(|etcd| &etcd.endpoints) {
        web_address(endpoint).map_err(|cause| Invalid::new("spec.etcd.endpoints", format!("one {cause}")))?;
    }
    let modes = spec.modes.iter().enumerate().map(|(index, rule)| {
        let clusters = fields::clusters(&format!("spec.modes[{index}].clusters"), &rule.clusters)?;
        Ok(ModeRule { clusters, playbooks: playbooks(&rule.playbooks), mode: rule.mode })
    });
    let modes = modes.collect::<Result<_, Invalid>>()?;
    let limits = Limits {
        cluster_rate: rate("clusterRate", spec.cluster_rate)?,
        fleet_rate: rate("fleetRate", spec.fleet_rate)?,
        restorative_rate: rate("restorativeRate", spec.restorative_rate)?,
        in_flight: spec.max_in_flight.map(|limit| limit.rounded(Rounding::Up)),
        cool_down: span(spec.cool_down),
        back_off: span(spec.back_off),
        attempts: spec.max_attempts,
        fleet_fault_clusters: spec.fleet_fault_clusters.map(|limit| limit.rounded(Rounding::Up)),
        fleet_fault_window: span(spec.fleet_fault_window),
        zone_outage_nodes: spec.zone_outage_nodes,
        zone_outage_percent: spec.zone_outage_percent,
    };
    Ok(Body::Fleet(Box::new(FleetPolicy { modes, limits, asks_etcd: spec.etcd.is_some() })))
}

fn rate(name: &str, rate: Option<kinds::Rate>) -> Result<Option<Rate>, Invalid> {
    match rate {
        Some(rate) if rate.burst == 0 => {
            Err(Invalid::new(format!("spec.{name}.burst"), "at least 1 is required"))
        }
        rate => Ok(rate.map(|rate| Rate { burst: rate.burst, every: rate.every.span() })),
    }
}

fn playbooks(playbooks: &[kinds::Playbook]) -> Vec<Playbook> {
    playbooks.iter().map(|playbook| Playbook::from(*playbook)).collect()
}
