//! Bounces, and the restart of a database whose status hangs.

use salve_adapters::fdb::{Lock, Reply};
use salve_adapters::json::Json;
use salve_lab::*;
use salve_proto::Timestamp;

use crate::decisions::{act, count};
use crate::world::{World, processes};

#[test]
fn a_knob_that_is_no_longer_wanted_is_bounced_away_one_zone_at_a_time() {
    let world = World::start();
    let wanted = world.state().processes.configured.clone();
    let has_knob = |process: &&Value| process.text("command_line").contains("knob_max_trace_lines");
    restart_with(&world, "knob_max_trace_lines=1000001", ["main-storage-1", "main-log-0"]);
    world.fdbcli.wait_for_status("the knob", |status| processes(status).filter(has_knob).count() == 2);

    let direct = json!({"customParameters": {"general": wanted}, "minimumUptimeForBounce": "20s"});
    let salve = world.salve(json!({"foundationdb": {"statusLag": "30s", "direct": direct}}));
    salve.wait_for_decision(json!({"verdict": "resolve", "finding": "command-line-drift"}));
    assert_eq!(processes(&world.wait_until_healthy()).filter(has_knob).count(), 0);
    assert_eq!(count(&world.finish(salve), act("bounce", "main")), 2);
}

#[test]
fn a_controller_that_does_not_answer_is_restarted() {
    let world = World::start();
    let salve =
        world.salve(json!({"foundationdb": {"statusLag": "30s", "restartWhenUnavailableFor": "45s"}}));
    let stateless = ["main-stateless-0", "main-stateless-1"];
    restart_with(&world, "knob_status_min_time_between_requests=600", stateless);

    salve.wait_for_decision(json!({"verdict": "resolve", "finding": "database-unavailable"}));
    let mut killed_in = world.state().killed_in.clone();
    killed_in.sort();
    assert_eq!(killed_in, stateless);
    world.finish(salve);
}

#[test]
fn the_operators_lock_is_read_as_they_write_it() {
    let world = World::start();
    let query = Lock::query(&json!({"spec": {"lockOptions": {"disableLocks": false}}})).unwrap();
    let read = || {
        Lock::of(&Reply { succeeded: true, stdout: world.fdbcli.ask(query.as_str()), stderr: String::new() })
    };
    assert_eq!(read(), Ok(None));

    // The last two bytes are a backslash and a quote.
    let (key, value) = (
        r"\xff\x02/org.foundationdb.kubernetes-operator/global",
        r"\x02dc1\x00\x18k\x0e\x9a\x00\x18k\x0e\x5c\x27",
    );
    world.fdbcli.ask(&format!("writemode on; option on ACCESS_SYSTEM_KEYS; set {key} {value}"));
    assert_eq!(read(), Ok(Some(Lock { owner: "dc1".into(), until: Timestamp::from_seconds(0x6b0e_5c27) })));
    world.fdbcli.assert_every_key_is_there();
}

/// Their next start is without it.
fn restart_with(world: &World, knob: &str, groups: [&str; 2]) {
    let processes = &mut world.state().processes;
    processes.configured.push(knob.to_owned());
    groups.into_iter().for_each(|group| processes.restart(group));
    processes.configured.pop();
}
