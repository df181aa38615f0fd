//! Reads `status json`.

use salve_proto::wire::fdb::{Coordinator, Process, Redundancy, Status};
use salve_proto::{Name, Span, Timestamp};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::arguments;
use crate::json::Json;

pub fn is_status(document: &Value) -> bool {
    document.at("client.database_status").is_object() || document.at("client.coordinators").is_object()
}

/// Ages become instants, counted back from `at`.
pub fn status(document: &Value, at: Timestamp) -> Result<Status, String> {
    if !is_status(document) {
        return Err("it is not FoundationDB's status json: there is no client.database_status".to_owned());
    }
    let (client, cluster) = (document.at("client"), document.at("cluster"));
    let name = |path| cluster.opt_text(path).map(Name::from);
    let mode = cluster
        .opt_text("configuration.redundancy_mode")
        .or(cluster.opt_text("configuration.redundancy.factor"));
    let claimed =
        |what| number(cluster.at("fault_tolerance"), &format!("max_zone_failures_without_losing_{what}"));
    let exclusion = |entry: &Value| entry.opt_text("address").or(entry.opt_text("locality")).map(Name::from);
    let messages = client.items("messages").iter().chain(cluster.items("messages"));
    let listed = cluster.at("processes").as_object().into_iter().flat_map(|processes| processes.values());
    let mut processes: Vec<_> = listed.clone().map(|it| process(it, at)).collect();
    processes.sort_by(|a, b| a.address.cmp(&b.address));
    let mut coordinators: Vec<_> =
        client.items("coordinators.coordinators").iter().map(coordinator).collect();
    coordinators.sort_by(|a, b| a.address.cmp(&b.address));
    let trackers = cluster.items("data.team_trackers");
    let unhealthy: Option<Vec<u32>> = trackers.iter().map(|it| number(it, "unhealthy_servers")).collect();
    let distributor =
        listed.flat_map(|it| it.items("roles")).find(|it| it.text("role") == "data_distributor");
    Ok(Status {
        available: client.flag("database_status.available"),
        healthy: client.flag("database_status.healthy"),
        quorum_reachable: client.flag("coordinators.quorum_reachable"),
        coordinators,
        identity: identity(cluster.text("connection_string")),
        redundancy: mode.and_then(Redundancy::parse),
        regions: number(cluster, "configuration.usable_regions").unwrap_or(1),
        primary_dc: name("active_primary_dc"),
        claimed_tolerance: claimed("data").zip(claimed("availability")),
        replicas_remaining: trackers
            .iter()
            .map(|tracker| number(tracker, "state.min_replicas_remaining").unwrap_or(0))
            .collect(),
        logs: cluster.items("logs").iter().flat_map(log_sets).collect(),
        data_state: name("data.state.name"),
        recovery_state: name("recovery_state.name"),
        recovered_at: instant(cluster.at("recovery_state.seconds_since_last_recovered"), at),
        generations: number(cluster, "recovery_state.active_generations"),
        clean_bounce: cluster.at("bounce_impact.can_clean_bounce").as_bool(),
        maintenance_zone: name("maintenance_zone"),
        exclusions: sorted(cluster.items("configuration.excluded_servers").iter().filter_map(exclusion)),
        messages: sorted(messages.filter_map(|message| message.opt_text("name")).map(Name::from)),
        processes,
        unhealthy_servers: unhealthy.map(|counts| counts.into_iter().fold(0, u32::saturating_add)),
        ignores_storage_failures: Some(
            cluster.flag("data_distribution_disabled_for_ss_failures")
                || cluster.flag("data_distribution_disabled"),
        ),
        distributor: distributor.and_then(|role| role.opt_text("id")).map(Name::from),
    })
}

/// `description:id@coordinators` becomes the description and a digest, since the id lets a client in.
pub(super) fn identity(connection_string: &str) -> Option<Name> {
    let (description, id) = connection_string.trim().split_once('@')?.0.split_once(':')?;
    Some(format!("{description}:{}", hex::encode(&Sha256::digest(id)[..8])).into())
}

fn coordinator(listed: &Value) -> Coordinator {
    Coordinator { address: listed.text("address").into(), reachable: listed.flag("reachable") }
}

fn process(listed: &Value, at: Timestamp) -> Process {
    let locality = |key| listed.at("locality").opt_text(key).map(Name::from);
    let roles = listed.at("roles").as_array();
    Process {
        address: listed.text("address").into(),
        group: locality("instance_id"),
        class: listed.opt_text("class_type").unwrap_or("unset").into(),
        zone: locality("zoneid"),
        data_hall: locality("data_hall"),
        dc: locality("dcid"),
        dns_name: locality("dns_name"),
        excludes_by_locality: excludes_by_locality(listed.text("version")),
        started: instant(listed.at("uptime_seconds"), at),
        excluded: listed.flag("excluded"),
        has_roles: roles.is_none_or(|roles| roles.iter().any(|role| role.text("role") != "coordinator")),
        io_error: listed
            .items("messages")
            .iter()
            .any(|it| matches!(it.text("name"), "io_error" | "io_timeout")),
        arguments: listed.opt_text("command_line").map(arguments::of_command_line),
    }
}

fn excludes_by_locality(version: &str) -> bool {
    let Ok(version) = semver::Version::parse(version) else { return false };
    let version = (version.major, version.minor, version.patch);
    version >= (7, 3, 26) || ((7, 1, 42)..(7, 2, 0)).contains(&version)
}

fn log_sets(generation: &Value) -> impl Iterator<Item = (i32, i32)> {
    ["", "remote_", "satellite_"].into_iter().filter_map(|site| {
        let factor =
            number(generation, &format!("{site}log_replication_factor")).filter(|factor| *factor > 0)?;
        Some((factor, number(generation, &format!("{site}log_fault_tolerance")).unwrap_or(-1)))
    })
}

fn number<N: TryFrom<i64>>(section: &Value, path: &str) -> Option<N> {
    section.int(path)?.try_into().ok()
}

/// An age of -1 means that FoundationDB does not know.
fn instant(age_seconds: &Value, at: Timestamp) -> Option<Timestamp> {
    let seconds = age_seconds.as_f64().filter(|seconds| *seconds >= 0.0)?;
    Some(at - Span::from_millis((seconds * 1000.0) as u64))
}

fn sorted(names: impl Iterator<Item = Name>) -> Vec<Name> {
    names.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
