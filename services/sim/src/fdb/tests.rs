use serde_json::{Value, json};

use super::*;

fn server(class: &str, number: u8) -> Server {
    Server {
        group: format!("{class}-{number}"),
        class: class.to_owned(),
        address: format!("127.0.{}.{number}:4501", class.len()),
        zone: format!("zone-{number}"),
        disk: Some(format!("{class}-disk-{number}")),
        started_ms: 0,
        arguments: Vec::new(),
    }
}

/// Double redundancy, with a storage and a log process in each of five zones.
fn database() -> Database {
    let mut database = Database::new("db", 2, 0);
    for number in 1..=5 {
        database.start(server("storage", number));
        database.start(server("log", number));
    }
    assert!(database.create());
    database
}

#[test]
fn an_exclusion_moves_every_replica_off_and_only_then_stops_blocking() {
    let mut database = database();
    assert!(database.ranges_on("storage-disk-1") > 0);
    let reply = database.fdbcli("exclude no_wait locality_instance_id:storage-1");
    assert!(reply.code == 0 && reply.stderr.contains("Exclusion in progress"));
    assert_eq!(database.fdbcli("exclude locality_instance_id:storage-1").code, 1);
    database.advance(1000);
    assert!(
        database.fdbcli("exclude locality_instance_id:storage-1").stdout.contains("Successfully excluded")
    );
    database.destroy_disk("storage-disk-1");
    database.destroy_disk("storage-disk-2");
    assert_eq!(database.lost_ranges(), 0);
}

#[test]
fn a_blocking_exclude_of_absent_processes_waits_while_their_disks_hold_the_only_replicas() {
    let mut database = database();
    database.stop("storage-1");
    database.stop("storage-2");
    assert_eq!(
        database.fdbcli("exclude locality_instance_id:storage-1 locality_instance_id:storage-2").code,
        1
    );
    database.advance(1000);
    assert!(database.unreachable_ranges() > 0 && database.lost_ranges() == 0);
    database.destroy_disk("storage-disk-1");
    database.destroy_disk("storage-disk-2");
    assert!(database.lost_ranges() > 0);
}

#[test]
fn status_claims_health_until_its_lag_has_passed() {
    let mut database = database();
    (database.lag_ms, database.move_ms) = (5000, None);
    database.stop("storage-1");
    let replicas_at = |database: &mut Database, now_ms| {
        database.advance(now_ms);
        database.status_json()["cluster"]["data"]["state"]["min_replicas_remaining"].clone()
    };
    assert_eq!(replicas_at(&mut database, 1000), 2);
    assert_eq!(replicas_at(&mut database, 5999), 2);
    assert_eq!(replicas_at(&mut database, 6000), 1);
}

#[test]
fn exit_code_zero_covers_failures() {
    let mut database = database();
    for script in ["exclude 127.0.7.1:4501:tls", "coordinators 127.0.7.1:4501 127.0.7.1:4501"] {
        let reply = database.fdbcli(script);
        assert!(reply.code == 0 && reply.stderr.starts_with("ERROR"), "{script}");
    }
    assert!(database.exclusions().is_empty());
    assert_eq!(database.fdbcli("kill 127.0.7.1:4501").code, 1, "a bare kill must come first");
    database.get_stuck(Cure::Nothing);
    assert_eq!(database.fdbcli("status json").code, 0);
    assert_eq!(database.fdbcli("include 127.0.7.1").code, 1);
}

/// A cluster object and nothing else. While `conflicts` is set, every write to it loses a race.
struct Contended {
    cluster: Value,
    conflicts: bool,
}

impl Objects for Contended {
    fn list(&self, kind: Kind) -> Vec<Value> {
        Vec::from_iter((kind == Kind::FoundationDbCluster).then(|| self.cluster.clone()))
    }

    fn create(&mut self, _: Kind, _: Value) {}

    fn patch(&mut self, _: Kind, _: &Value, mut patch: Value) {
        if !self.conflicts {
            self.cluster["status"] = patch["status"].take();
        }
    }

    fn remove(&mut self, _: Kind, _: &Value) {}
}

#[test]
fn a_status_write_that_loses_a_race_uses_up_no_group_number() {
    let cluster = json!({"metadata": {"name": "db"}, "spec": {"processCounts": {"storage": 4}}});
    let mut objects = Contended { cluster, conflicts: false };
    let (mut operator, site, mut database) = (Operator::default(), Site::new("db", "db", 0), database());
    operator.step(&site, &mut objects, &mut database, 0);

    objects.cluster["spec"]["processGroupsToRemove"] = json!(["storage-4"]);
    for conflicts in [true, false] {
        objects.conflicts = conflicts;
        operator.step(&site, &mut objects, &mut database, 0);
    }
    assert_eq!(objects.cluster["status"]["processGroups"][4]["processGroupID"], "storage-5");
}

/// The state's name, the replicas left and the unhealthy servers, at this second.
fn data_at(database: &mut Database, second: i64) -> (String, Option<u64>, Option<u64>) {
    database.advance(second * 1000);
    let data = database.status_json()["cluster"]["data"].clone();
    let name = data["state"]["name"].as_str().unwrap().to_owned();
    (
        name,
        data["state"]["min_replicas_remaining"].as_u64(),
        data["team_trackers"][0]["unhealthy_servers"].as_u64(),
    )
}

fn without_storage(numbers: &[u8]) -> Database {
    let mut database = database();
    database.distributor.is_fallible = true;
    for number in numbers {
        database.stop(&format!("storage-{number}"));
    }
    database
}

#[test]
fn a_new_distributor_calls_missing_data_healthy_for_half_a_minute() {
    let mut database = without_storage(&[1, 2]);
    let (healthy, missing) =
        (("healthy".into(), Some(2), Some(0)), ("missing_data".into(), Some(0), Some(2)));
    assert_eq!(data_at(&mut database, 1), healthy);
    assert_eq!(data_at(&mut database, 61), missing);
    database.distributor.restart();
    assert_eq!(data_at(&mut database, 100), ("initializing".into(), None, None));
    assert_eq!(data_at(&mut database, 130), healthy);
    assert_eq!(data_at(&mut database, 160), missing);
}

#[test]
fn ignored_failures_and_maintenance_hide_dead_storage_until_a_minute_after_they_end() {
    for (ignores_failures, zone) in [(true, None), (false, Some("zone-1".to_owned()))] {
        let mut database = without_storage(&[1]);
        database.move_ms = None;
        (database.distributor.ignores_failures, database.distributor.maintenance_zone) =
            (ignores_failures, zone);
        assert_eq!([1, 600].map(|second| data_at(&mut database, second).1), [Some(2); 2]);
        (database.distributor.ignores_failures, database.distributor.maintenance_zone) = (false, None);
        assert_eq!([601, 660, 661].map(|second| data_at(&mut database, second).1), [2, 2, 1].map(Some));
    }
}

#[test]
fn with_no_healthy_team_left_only_the_count_of_unhealthy_servers_shows_a_loss() {
    let mut database = without_storage(&[1, 2, 3, 4]);
    database.advance(1000);
    assert_eq!(data_at(&mut database, 600), ("healthy".into(), Some(2), Some(4)));
}
