//! Five incidents that FoundationDB's users have had on Kubernetes.

use salve_adapters::json::Json;
use salve_lab::kinds::{POD, PV, PVC, SERVICE};
use salve_lab::*;
use salve_sim::fdb::Cure;

use super::world::*;
use super::{act, assert_says, count, escalation};
use crate::machines::unpaced;
use crate::support::*;

const DRAINING: [&str; 2] = ["storage-3", "storage-4"];

/// An operator that forgets draining groups once their pods are gone, and data that is slow to move.
fn forgetful_world() -> World {
    let world = World::operated(json!({"routing": {"publicIPSource": "service"}}));
    let mut state = world.state();
    state.database.move_ms = None;
    (state.parts[0].operator.trusts_absence, state.parts[0].operator.abandons_marked) = (true, true);
    drop(state);
    world
}

fn scale_down(world: &World) {
    world.edit(json!({"processCounts": {"storage": 2}}));
    wait_until("the drain to begin", || world.state().database.exclusions().len() == 2);
}

fn delete_every_pod(world: &World) {
    let _standing_still = world.state();
    world.cluster.list(POD).iter().for_each(|pod| world.cluster.remove(POD, &objects::name_of(pod)));
}

#[test]
fn without_salve_deleting_every_pod_during_a_scale_down_loses_data() {
    let world = forgetful_world();
    scale_down(&world);
    delete_every_pod(&world);
    wait_until("data to be lost for good", || world.state().database.lost_ranges() > 0);
}

#[test]
fn draining_groups_come_back_on_their_volumes_after_every_pod_is_deleted() {
    let world = forgetful_world();
    let disks = DRAINING.map(|group| world.disk(group).unwrap());
    let salve = world.salve(json!({})).start();
    world.wait_until_volumes_are_retained();
    scale_down(&world);
    world.wait_until_blocked(2);

    // The database stays down throughout, and one group loses its claim and Service too.
    world.state().database.get_stuck(Cure::Nothing);
    world.cluster.delete(PVC, "db/main-storage-4-data");
    world.cluster.delete(SERVICE, "db/main-storage-4");
    delete_every_pod(&world);
    for (group, disk) in DRAINING.iter().zip(&disks) {
        let restore = salve.wait_for_decision(act("restore-pod", group));
        assert_eq!(
            (restore.text("finding"), restore.text("target.kind")),
            ("drain-interrupted", "ProcessGroup")
        );
        let is_back = || {
            world.cluster.get(POD, &format!("db/main-{group}")).is_some()
                && world.disk(group).as_ref() == Some(disk)
        };
        wait_until("the group to run on its own volume", is_back);
    }
    assert!(world.cluster.get(SERVICE, "db/main-storage-4").is_some());
    assert!(world.state().worst_outage > 0, "some range was on those two volumes alone");
    assert_eq!(salve.matching(json!({"verdict": "act", "action": "remove-group"})), [] as [Value; 0]);

    world.state().database.recover();
    world.state().database.move_ms = Some(0);
    wait_until("the drained volumes to be reclaimed", || {
        disks.iter().all(|disk| world.cluster.get(PV, disk).is_none())
    });
    world.finish(salve);
}

#[test]
fn retained_volumes_outlive_a_teardown_that_happens_while_salve_is_down() {
    let world = forgetful_world();
    let disks = DRAINING.map(|group| world.disk(group).unwrap());
    let mut salve = world.salve(json!({})).start();
    world.wait_until_volumes_are_retained();
    salve.process(Service::Planner).kill();

    scale_down(&world);
    delete_every_pod(&world);
    wait_until("the operator to forget both groups", || {
        DRAINING.iter().all(|group| world.group(group).is_none())
    });
    assert!(world.state().database.unreachable_ranges() > 0);

    salve.process(Service::Planner).restart();
    wait_until("every range to have a running replica", || world.state().database.unreachable_ranges() == 0);
    assert!(disks.iter().all(|disk| world.cluster.get(PV, disk).is_some()));
    world.finish(salve);
}

#[test]
fn claims_that_the_operator_has_made_again_empty_are_swapped_for_the_original_volumes() {
    let world = World::operated(json!({}));
    world.state().database.move_ms = None;
    let disks = DRAINING.map(|group| world.disk(group));
    let mut salve = world.salve(json!({})).start();
    world.wait_until_volumes_are_retained();
    salve.process(Service::Planner).kill();

    scale_down(&world);
    for group in DRAINING {
        let _standing_still = world.state();
        world.cluster.remove(PVC, &format!("db/main-{group}-data"));
        world.cluster.remove(POD, &format!("db/main-{group}"));
    }
    wait_until("both groups to run on empty volumes", || {
        DRAINING
            .iter()
            .zip(&disks)
            .all(|(group, disk)| world.disk(group).is_some_and(|new| Some(new) != *disk))
    });
    assert!(world.state().database.unreachable_ranges() > 0);

    salve.process(Service::Planner).restart();
    wait_until("both groups to run on their own volumes", || {
        DRAINING.map(|group| world.disk(group)) == disks
    });
    assert_eq!(world.state().database.unreachable_ranges(), 0);
    world.finish(salve);
}

#[test]
fn a_monitor_only_parameter_is_reported_once_and_only_real_drift_is_bounced() {
    let parameters =
        |knob: &str| json!({"processes": {"general": {"customParameters": ["restart_delay=15", knob]}}});
    let mut spec = parameters("knob_a=1");
    merge(&mut spec, json!({"minimumUptimeSecondsForBounce": 1}));
    let world = World::operated(spec);
    let salve = world.salve(json!({})).policy(unpaced(json!({}))).start();
    assert_says(&salve.wait_for_decision(escalation("monitor-only-parameter")), &["restart_delay"]);
    world.wait_until_volumes_are_retained();
    assert_eq!(world.commands("kill"), [] as [String; 0]);

    world.state().parts[0].operator.is_down = true;
    world.state().database.configured = vec!["knob_a=2".into()];
    world.edit(parameters("knob_a=2"));
    salve.wait_for_decision(json!({"finding": "command-line-drift", "action": "bounce", "verdict": "act"}));
    wait_until("every process to have the knob", || {
        world.state().database.servers().values().all(|server| server.arguments == ["knob_a=2"])
    });
    let kills = world.commands("kill").join(" ");
    assert!(
        world.state().database.servers().values().all(|server| kills.matches(&server.address).count() == 1),
        "{kills}"
    );

    // A parameter that never reaches the pods gets one bounce, in one zone.
    let kills = world.commands("kill").len();
    world.edit(parameters("knob_a=3"));
    assert_says(&salve.wait_for_decision(escalation("command-line-drift")), &["--knob_a is 2, not 3"]);
    assert_eq!(count(&world.finish(salve), escalation("monitor-only-parameter")), 1);
    assert_eq!(world.commands("kill").len(), kills + 1);
}

#[test]
fn a_bounce_waits_for_the_operators_lock() {
    let world =
        World::operated(json!({"minimumUptimeSecondsForBounce": 1, "lockOptions": {"disableLocks": false}}));
    // The tuple ("dc2", 0, a time in 2106).
    world.state().database.lock = Some(r"\x02dc2\x00\x14\x18\xff\xff\xff\xff".into());
    let salve = world.salve(json!({})).policy(unpaced(json!({}))).start();
    world.wait_until_volumes_are_retained();

    world.edit(json!({"processes": {"general": {"customParameters": ["knob_a=1"]}}}));
    let hold = salve
        .wait_for_decision(json!({"finding": "command-line-drift", "verdict": "hold", "guard": "futile"}));
    assert_says(&hold, &["dc2", "lock until 2106"]);
    assert_eq!(world.commands("kill"), [] as [String; 0]);

    world.state().database.lock = Some(r"\x02dc2\x00\x14\x15\x01".into());
    wait_until("a bounce, once the lock has expired", || !world.commands("kill").is_empty());
    world.finish(salve);
}

#[test]
fn triple_redundancy_on_three_zones_is_explained_though_it_has_no_status() {
    let world = World::empty(3, 3);
    let counts = json!({"storage": 5, "log": 3, "stateless": 0});
    world.cluster.create(&manifest(
        json!({"databaseConfiguration": {"redundancy_mode": "triple"}, "processCounts": counts}),
    ));
    wait_until("every pod to run", || world.state().database.servers().len() == 8);

    let saved =
        world.cluster.kubectl(&["get", "foundationdbclusters,pods,nodes", "--all-namespaces", "-o", "yaml"]);
    let folder = scratch();
    let file = write_file(&folder, "saved.yaml", saved);
    let planned = salve(&["plan", "-f", text(&file), "-o", "json"]).success().json_lines();
    assert_eq!(count(&planned, escalation("too-few-zones")), 1);

    let salve = Salve::on(&world.cluster).start();
    let decision = salve.wait_for_decision(escalation("too-few-zones"));
    assert!(contains(&decision["numbers"], &json!({"zones": 3, "needed": 5})), "{decision}");
    assert_says(&decision, &["double", "three_data_hall", "finer fault domain"]);
    assert!(world.state().database.connection_string().is_none());
    world.finish(salve);
}

fn roll_out(world: &World, image: &str) {
    world.edit(json!({"sidecarContainer": {"imageConfigs": [{"baseImage": image}]}}));
}

#[test]
fn without_salve_a_missing_image_is_rolled_until_ranges_have_no_replica() {
    let world = World::operated(json!({}));
    world.state().database.lag_ms = 600_000;
    roll_out(&world, "sidecar:missing");
    wait_until("a range to lose every replica", || world.state().worst_outage > 0);
}

#[test]
fn a_missing_image_is_stopped_at_the_first_zone_while_status_claims_health() {
    let world = World::operated(json!({}));
    let salve = world.salve(json!({})).start();
    world.wait_until_volumes_are_retained();
    // The operator goes on when the test says so, however long Salve takes on a busy machine.
    world.state().parts[0].operator.patience_ms = 600_000;
    world.state().database.lag_ms = 600_000;
    roll_out(&world, "sidecar:missing");

    let decision = salve.wait_for_decision(escalation("bad-rollout"));
    assert_says(&decision, &["sidecar:missing", "zone-1", "kubectl -n db patch foundationdbcluster main"]);
    assert_eq!(world.object().text("spec.automationOptions.deletionMode"), "None");
    let mut state = world.state();
    state.parts[0].operator.patience_ms = 0;
    (0..5).for_each(|_| state.step());
    assert_eq!(state.database.status_json()["client"]["database_status"]["healthy"], true);
    assert_eq!(
        (state.database.servers().len(), state.worst_outage),
        (5, 0),
        "only the three pods of one zone are down"
    );
    state.database.lag_ms = 0;
    drop(state);

    // As the message says: mend the image, and apply its patch.
    roll_out(&world, "sidecar:2");
    let patch = decision.text("message").split('\'').find(|part| part.starts_with('{')).unwrap();
    world.cluster.kubectl(&["-n", "db", "patch", "foundationdbcluster", "main", "--type=merge", "-p", patch]);
    wait_until("every pod to run the mended image", || {
        let is_done = |pod: &&Value| {
            pod["spec"]["containers"][1]["image"] == "sidecar:2" && pod.text("status.phase") == "Running"
        };
        world.cluster.list(POD).iter().filter(is_done).count() == 8
    });
    world.finish(salve);
}

#[test]
fn a_stuck_database_is_escalated_or_by_policy_restarted_stateless_first_and_storage_with_approval() {
    let world = World::operated(json!({}));
    let salve = world.salve(json!({"foundationdb": {"failureDetectionTime": "1s"}})).start();
    world.wait_until_volumes_are_retained();
    world.state().database.get_stuck(Cure::Storage);
    let decision = salve.wait_for_decision(escalation("database-unavailable"));
    assert_says(&decision, &["status_incomplete_timeout", "8 of 8 pods", "3 of 3 coordinators"]);
    let decisions = world.finish(salve);
    assert_eq!(
        count(&decisions, json!({"verdict": "act"})),
        count(&decisions, json!({"verdict": "act", "action": "protect-volume"}))
    );
    assert_eq!(world.state().killed_in, [] as [String; 0]);

    let salve = world.salve(json!({"foundationdb": {"restartWhenUnavailableFor": "2s"}})).start();
    salve.wait_for_decision(
        json!({"finding": "database-unavailable", "verdict": "hold", "guard": "approval"}),
    );
    assert_eq!(world.state().killed_in, ["main-stateless-1"]);

    salve.ask(&["approve", "FoundationDBCluster/db/main", "--reason", "agreed"]).success();
    wait_until("the database to come back", || world.state().database.is_available());
    assert_eq!(count(&world.finish(salve), act("bounce", "main")), 2);
    let state = world.state();
    assert!(state.killed_in.len() == 5 && state.killed_in[1..].iter().all(|pod| pod.contains("storage")));
    assert!(state.database.commands().is_empty());
}
