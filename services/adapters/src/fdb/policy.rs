//! Reads a DatabasePolicy with a `foundationdb` section.

use salve_proto::Span;
use salve_proto::kinds::fdb::{self as spec, DirectSpec, FdbcliSpec, UnattendedStep};
use salve_proto::kinds::{DatabasePolicySpec, GoDuration};
use salve_proto::wire::fdb::{self, Direct, Fdbcli, Policy, RemovalMode};
use salve_proto::wire::{Body, Selector};
use serde_json::Value;

use super::object::body;
use super::{arguments, check};
use crate::json::Json;
use crate::strict::Invalid;

pub(crate) fn policy(object: &Value, spec: &DatabasePolicySpec) -> Result<Body, Invalid> {
    let (section, defaults) = (spec.foundationdb.clone().unwrap_or_default(), Policy::default());
    let selector = spec.selector.as_ref().map(crate::policy::fields::selector).transpose()?;
    let direct = match (&section.direct, selector) {
        (None, None) => None,
        (None, Some(_)) => {
            let advice =
                "a selector needs `foundationdb.direct: {}`; name a FoundationDBCluster with spec.name";
            return Err(Invalid::new("spec.selector", advice));
        }
        (Some(_), _) if spec.name.is_some() => {
            return Err(Invalid::new(
                "spec.name",
                "the direct driver is for a database without a FoundationDBCluster",
            ));
        }
        (Some(_), _) if object.text("metadata.namespace").is_empty() => {
            return Err(Invalid::new(
                "metadata.namespace",
                "the direct driver needs the namespace of the database",
            ));
        }
        (Some(given), Some(selector)) if !selector.0.is_empty() => Some(direct(given, selector)?),
        (Some(_), _) => {
            return Err(Invalid::new(
                "spec.selector",
                "the direct driver needs the labels of the database's pods",
            ));
        }
    };
    let status_lag = section.status_lag.map_or(defaults.status_lag, GoDuration::span);
    if status_lag < Span::seconds(1) {
        return Err(Invalid::new("spec.foundationdb.statusLag", "it must be at least 1s"));
    }
    Ok(body(fdb::Object::Policy(Policy {
        mode: spec.mode,
        cluster: spec.name.as_deref().map(Into::into),
        fdbcli: fdbcli(section.fdbcli.unwrap_or_default())?,
        failure_time: section.failure_detection_time.map(GoDuration::span),
        removal_mode: match section.removal_mode {
            None | Some(spec::RemovalMode::Zone) => RemovalMode::Zone,
            Some(spec::RemovalMode::ProcessGroup) => RemovalMode::ProcessGroup,
            Some(spec::RemovalMode::None) => RemovalMode::None,
        },
        removal_wait: section.wait_between_removals.map_or(defaults.removal_wait, GoDuration::span),
        status_lag,
        restart_after: section.restart_when_unavailable_for.map(GoDuration::span),
        direct,
    })))
}

fn fdbcli(given: FdbcliSpec) -> Result<Fdbcli, Invalid> {
    let (defaults, local) = (Fdbcli::default(), given.local.unwrap_or(false));
    let invalid = |message| Err(Invalid::new("spec.foundationdb.fdbcli.clusterFile", message));
    let cluster_file = match given.cluster_file {
        None if local => return invalid("a local fdbcli needs the path of the cluster file"),
        Some(path) if !path.starts_with('/') => return invalid("it must be an absolute path"),
        path => path.map_or(defaults.cluster_file, Into::into),
    };
    Ok(Fdbcli { local, container: given.container.map_or(defaults.container, Into::into), cluster_file })
}

fn direct(given: &DirectSpec, selector: Selector) -> Result<Direct, Invalid> {
    let is_unattended = |step| given.unattended.iter().flatten().any(|listed| *listed == step);
    let parameters = given.custom_parameters.iter().flatten();
    for (class, entries) in parameters.clone() {
        if let Some((index, fault)) =
            entries.iter().enumerate().find_map(|(index, it)| Some((index, check::fault(it)?)))
        {
            return Err(Invalid::new(
                format!("spec.foundationdb.direct.customParameters.{class}[{index}]"),
                fault,
            ));
        }
    }
    Ok(Direct {
        selector,
        remove_unattended: is_unattended(UnattendedStep::RemoveGroup),
        change_coordinators_unattended: is_unattended(UnattendedStep::ChangeCoordinators),
        several_coordinators_per_zone: given.several_coordinators_per_zone.unwrap_or(false),
        coordinator_classes: given
            .coordinator_classes
            .iter()
            .flatten()
            .map(|(class, rank)| (class.into(), *rank))
            .collect(),
        parameters: parameters
            .map(|(class, entries)| {
                (class.into(), arguments::of_parameters(entries.iter().map(String::as_str)))
            })
            .collect(),
        minimum_uptime: given.minimum_uptime_for_bounce.map_or(fdb::DEFAULT_MINIMUM_UPTIME, GoDuration::span),
    })
}
