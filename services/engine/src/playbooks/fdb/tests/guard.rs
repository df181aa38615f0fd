//! What is held or stopped to keep the database whole: hosts, bounces, rollouts and restarts.

use super::*;

#[test]
fn a_second_zone_is_held_while_status_still_lists_the_process_of_an_earlier_pod() {
    let mut rig = Rig::new();
    assert_eq!(rig.veto("z4", false), None);
    rig.delete(Kind::Pod, "db-storage-5");
    assert_eq!(rig.veto("z4", false), Some(Guard::Database));
    rig.put([pod_with(5, |container| container.running_since = Some(START))]);
    assert_eq!(rig.veto("z4", false), Some(Guard::Database));
    rig.edit_process(5, |process| process.started = Some(START));
    rig.publish();
    assert_eq!(rig.veto("z4", false), None);
}

#[test]
fn a_dead_node_may_be_rebooted_but_its_disk_goes_only_when_its_drain_is_proved() {
    let mut rig = Rig::new();
    rig.delete(Kind::Pod, "db-storage-5");
    rig.kill(5);
    rig.publish();
    rig.pass(3600);
    assert_eq!((rig.veto("z5", false), rig.veto("z5", true)), (None, Some(Guard::Database)));
    rig.put([pod_with(5, |container| container.state = ContainerState::Starting)]);
    rig.mark(5);
    assert_eq!(rig.publish(), "verify-drain storage-5");
    assert_eq!(rig.veto("z5", true), Some(Guard::Database));
    rig.answer(OutcomeKind::Done);
    assert_eq!(rig.veto("z5", true), None);
}

#[test]
fn a_disk_in_use_stays_until_status_has_had_time_after_each_reason_to_hide_a_loss() {
    let reasons: [fn(&mut Status); 4] = [
        |status| status.ignores_storage_failures = Some(true),
        |status| status.maintenance_zone = Some("z1".into()),
        |status| status.data_state = Some("initializing".into()),
        |status| status.distributor = Some("next".into()),
    ];
    for reason in reasons {
        let mut rig = Rig::new();
        rig.status.distributor = Some("first".into());
        rig.publish();
        assert_eq!(rig.veto("z4", true), None);
        let before = rig.status.clone();
        reason(&mut rig.status);
        rig.publish();
        assert_eq!(rig.veto("z4", true), Some(Guard::Database));
        rig.status = Status { distributor: rig.status.distributor.clone(), ..before };
        rig.publish();
        rig.pass(89);
        assert_eq!(rig.veto("z4", true), Some(Guard::Database));
        rig.pass(1);
        assert_eq!(rig.veto("z4", true), None);
    }
}

#[test]
fn the_silence_of_an_old_watcher_passes_only_where_the_rest_of_status_speaks_for_it() {
    let veto = |edit: fn(&mut Status)| {
        let mut rig = Rig::new();
        (rig.status.unhealthy_servers, rig.status.ignores_storage_failures) = (None, None);
        edit(&mut rig.status);
        rig.publish();
        rig.veto("z4", true)
    };
    assert_eq!(veto(|_| {}), None);
    let ignores_failures = |status: &mut Status| {
        (status.redundancy, status.replicas_remaining) = (Some(Redundancy::Triple), vec![3]);
    };
    assert_eq!(veto(ignores_failures), Some(Guard::Database), "triple would claim 2, not 1");
    let lacks_a_hall = |status: &mut Status| {
        (status.redundancy, status.replicas_remaining) = (Some(Redundancy::ThreeDataHall), vec![3]);
        status.claimed_tolerance = Some((2, 2));
        for (process, hall) in status.processes.iter_mut().zip(["a", "b"].into_iter().cycle()) {
            process.data_hall = Some(hall.into());
        }
    };
    assert_eq!(veto(lacks_a_hall), Some(Guard::Database));
}

#[test]
fn a_claimed_tolerance_of_zero_holds_a_bounce() {
    let mut rig = Rig::new();
    rig.want_knob();
    rig.status.claimed_tolerance = Some((1, 0));
    assert_eq!(rig.publish() + &rig.pass(600), "hold db (database)");
    rig.status.claimed_tolerance = Some((1, 1));
    assert_eq!(rig.publish(), "bounce db");
}

#[test]
fn the_volume_that_a_group_has_left_is_still_defended() {
    let mut rig = Rig::new();
    let mut elsewhere = volume(4, "empty", true);
    if let Body::Volumes(body) = &mut elsewhere.body
        && let volumes::Object::Volume(volume) = &mut **body
    {
        volume.hosts = vec!["z9".into()];
    }
    let mut moved = pod_with(4, |_| {});
    if let Body::Pods(body) = &mut moved.body
        && let pods::Object::Pod(pod) = &mut **body
    {
        pod.node = Some("z9".into());
    }
    rig.put([elsewhere, claim(4, "empty"), moved]);
    rig.status.clean_bounce = Some(true);
    rig.publish();
    rig.status.replicas_remaining = vec![0];
    rig.publish();
    assert_eq!(rig.veto("z4", true), Some(Guard::Database));
}

#[test]
fn a_node_that_has_come_to_hold_most_coordinators_is_held() {
    let mut rig = Rig::new();
    let mut moved = pod_with(2, |_| {});
    if let Body::Pods(body) = &mut moved.body
        && let pods::Object::Pod(pod) = &mut **body
    {
        pod.node = Some("z1".into());
    }
    rig.put([moved]);
    rig.edit_process(2, |process| process.zone = Some("z1".into()));
    rig.publish();
    assert_eq!((rig.veto("z1", false), rig.veto("z3", false)), (Some(Guard::Database), None));

    rig.status.coordinators[1].address = "127.0.0.99:4501".into();
    rig.publish();
    assert_eq!(rig.veto("z1", false), Some(Guard::Database), "the unlisted one may be the pod that moved");

    rig.status.coordinators[1].address = process(4).address;
    rig.publish();
    assert_eq!(rig.veto("z1", false), None);
}

#[test]
fn an_unreadable_status_is_a_stale_view_and_never_health() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.put([fdb_object(Kind::FdbStatus, fdb::Object::Unreadable("forbidden".into()))]),
        "hold db (stale-view)"
    );
    assert_eq!((rig.veto("z4", false), rig.veto("elsewhere", true)), (Some(Guard::StaleView), None));
}

#[test]
fn a_bounce_waits_for_the_minimum_uptime_and_an_unknown_one_is_never_sent_again() {
    let mut rig = Rig::new();
    rig.want_knob();
    rig.edit_process(6, |process| process.started = Some(START));
    assert_eq!(rig.publish(), "hold db (database)");
    assert_eq!(rig.pass(599), "");
    assert_eq!(rig.pass(1), "bounce db");
    assert!(matches!(&rig.pending()[..], [fdb::Step::Bounce { processes, .. }] if processes.len() == 1));
    rig.answer(OutcomeKind::Unknown);
    assert_eq!(rig.pass(7200), "escalate db (command-line-drift)");
    assert_eq!(rig.veto("z4", false), Some(Guard::Database), "it keeps its fault domain");
}

#[test]
fn the_one_bounce_is_not_spent_before_pods_have_the_parameters_or_on_a_refusal() {
    let mut rig = Rig::new();
    rig.want_knob();
    assert_eq!(rig.publish(), "hold db (database)");
    rig.cluster().groups[0].outdated_config = true;
    assert_eq!(rig.publish() + &rig.pass(600), "");
    rig.cluster().groups[0].outdated_config = false;
    assert_eq!(rig.publish(), "bounce db");
    rig.answer(OutcomeKind::Refused);
    assert_eq!(rig.pass(5), "bounce db");
}

#[test]
fn a_rollout_stops_when_a_new_pod_stays_down_and_goes_on_when_it_is_back() {
    let mut rig = Rig::new();
    rig.cluster().groups[1..].iter_mut().for_each(|group| group.outdated_pod = true);
    rig.publish();
    assert_eq!(rig.put([pod_with(1, |container| container.state = ContainerState::Starting)]), "");
    assert_eq!(rig.pass(45), "stop-rollout db");
    rig.answer(OutcomeKind::Done);
    rig.cluster().updates_off = true;
    rig.cluster().rollout_stop = Some(fdb::RolloutStop { newest_pod: LONG_AGO, resume_patch: "{}".into() });
    assert_eq!(rig.publish(), "escalate db (bad-rollout)");
    assert_eq!(rig.put([pod_with(1, |_| {})]), "resume-rollout db");
}

#[test]
fn a_rollout_that_a_person_has_resumed_is_stopped_again_only_by_a_later_pod() {
    let mut rig = Rig::new();
    rig.cluster().rollout_stop = Some(fdb::RolloutStop { newest_pod: LONG_AGO, resume_patch: "{}".into() });
    let without_image = |n, created| {
        let mut pod =
            pod_with(n, |it| (it.image, it.state) = ("fdb:2".into(), ContainerState::ImageUnavailable));
        pod.meta.created = created;
        pod
    };
    let cluster = fdb_object(Kind::FoundationDBCluster, fdb::Object::Cluster(rig.cluster().clone()));
    assert_eq!(
        rig.put([cluster, without_image(1, LONG_AGO + Span::seconds(2))]),
        "escalate db (bad-rollout)"
    );
    assert_eq!(rig.put([without_image(2, START)]), "stop-rollout db");
}

#[test]
fn a_stuck_database_is_not_restarted_without_a_quorum_or_twice_in_one_outage() {
    let mut rig = Rig::with(Policy { restart_after: Some(Span::minutes(5)), ..Policy::default() });
    rig.cluster().groups[5].class = "stateless".into();
    (rig.status.available, rig.status.quorum_reachable) = (false, false);
    rig.publish();
    assert_eq!(rig.pass(600), "escalate db (database-unavailable)");
    rig.status.quorum_reachable = true;
    assert_eq!(rig.publish(), "hold db (cool-down)");
    assert_eq!(rig.pass(299), "");
    assert_eq!(rig.pass(1), "bounce db");
    rig.answer(OutcomeKind::Done);
    for available in [true, false] {
        rig.status.available = available;
        rig.publish();
    }
    assert_eq!(rig.pass(300), "hold db (approval)");
}

#[test]
fn sites_stay_one_database_when_only_one_has_seen_new_coordinators_and_namesakes_do_not_join() {
    let veto_with_far_identity = |identity: &str| {
        let mut rig = Rig::new();
        rig.bench.join("far");
        let mut far = rig.cluster().clone();
        far.identities = vec![identity.into()];
        far.groups = vec![Group { id: "far-1".into(), pod: "missing".into(), ..Group::default() }];
        rig.put([fdb_object(Kind::FoundationDBCluster, fdb::Object::Cluster(far))]);
        rig.bench.cluster = "lab".into();
        rig.status.identity = Some("db:2".into());
        rig.publish();
        rig.veto("z4", false)
    };
    assert_eq!(veto_with_far_identity("db:1"), Some(Guard::Database));
    assert_eq!(veto_with_far_identity("db:other"), None);
}

#[test]
fn a_missing_process_counts_as_running_for_a_minute_after_its_node_returns() {
    let mut rig = Rig::new();
    let ready = |since| {
        let mut node = crate::playbooks::machines::tests::node(4, machines::Status::True, since);
        node.meta.name = "z4".into();
        node
    };
    rig.put([pod_with(4, |container| container.state = ContainerState::BackingOff), ready(LONG_AGO)]);
    rig.kill(4);
    rig.status.replicas_remaining = vec![1];
    rig.publish();
    assert_eq!(rig.veto("z4", false), None);
    rig.put([ready(rig.bench.now)]);
    assert_eq!(rig.veto("z4", false), Some(Guard::Database));
    rig.pass(60);
    assert_eq!(rig.veto("z4", false), None);
}

#[test]
fn a_drain_excuses_healing_for_a_reboot_but_not_for_losing_a_disk() {
    let mut rig = Rig::new();
    rig.mark(6);
    rig.publish();
    assert_eq!(rig.veto("z4", true), None);
    rig.status.data_state = Some("healing".into());
    rig.publish();
    assert_eq!((rig.veto("z4", false), rig.veto("z4", true)), (None, Some(Guard::Database)));
}

#[test]
fn the_host_of_a_drained_group_is_held_while_that_may_be_a_coordinator() {
    let mut rig = Rig::new();
    rig.mark(4);
    rig.edit_process(4, |process| process.has_roles = false);
    rig.publish();
    rig.pass(180);
    rig.answer(OutcomeKind::Done);
    rig.status.coordinators[1].reachable = false;
    rig.publish();
    assert_eq!(rig.veto("z4", false), None);
    rig.status.coordinators[0].address = "db-storage-4.db.ns.svc.cluster.local:4501".into();
    rig.publish();
    assert_eq!(rig.veto("z4", false), Some(Guard::Database));
}
