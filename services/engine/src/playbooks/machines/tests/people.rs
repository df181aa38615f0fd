use salve_proto::Guard;

use super::ladders::{cordoned, ladder_policy};
use super::*;

fn request(bench: &mut Bench, name: &str, action: &str, overrides: &[Guard]) -> Result<(), String> {
    let (target, until) = (bench.subject(name), bench.now + Span::hours(1));
    bench.ask(Ask::Repair { target, action: Some(action.into()), overrides: overrides.into(), until })
}

#[test]
fn a_pause_of_any_reach_holds_survives_a_restart_and_expires() {
    let mut bench = pool(5, health_check(percent(40)));
    let policy = Reach::Policy { cluster: None, name: "machines/workers".into() };
    for reach in [Reach::Fleet, Reach::Cluster("lab".into()), policy, Reach::Target(bench.subject("m1"))] {
        bench = pool(5, health_check(percent(40)));
        bench.ask(Ask::Pause { reach, until: Some(START + Span::hours(1)) }).unwrap();
        bench.put([down(1)]);
        bench.restart();
        bench.pass(Span::minutes(59));
        assert_eq!(bench.said(), "hold m1 (paused)");
        bench.pass(Span::minutes(1));
        assert_eq!(bench.said(), "replace-machine m1");
    }
}

#[test]
fn a_pause_can_be_lengthened_but_never_shortened() {
    let mut bench = pool(5, health_check(percent(40)));
    let admitted = [Some(2), Some(1), Some(2), Some(3), None, Some(4), None].map(|hours| {
        let until = hours.map(|hours| START + Span::hours(hours));
        bench.ask(Ask::Pause { reach: Reach::Fleet, until }).is_ok()
    });
    assert_eq!(admitted, [true, false, false, true, true, false, false]);
    bench.put([down(1)]);
    bench.pass(Span::hours(5));
    assert_eq!(bench.said(), "hold m1 (paused)");
}

#[test]
fn a_policy_s_annotation_pauses_the_file_that_stands_in_for_it() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.configure(Mode::Enforce, vec![health_check(percent(40))]);
    let mut annotated = health_check(percent(40));
    annotated.meta.paused = true;
    bench.put([annotated, down(1)]);
    assert_eq!(bench.said(), "hold m1 (paused)");
    bench.put([health_check(percent(40))]);
    assert_eq!(bench.said(), "replace-machine m1");
}

#[test]
fn a_release_withdraws_a_request_that_is_still_held() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.ask(Ask::Pause { reach: Reach::Fleet, until: None }).unwrap();
    request(&mut bench, "m1", "replace-machine", &[]).unwrap();
    bench.ask(Ask::Release(bench.subject("m1"))).unwrap();
    bench.ask(Ask::Resume(Reach::Fleet)).unwrap();
    bench.pass(Span::minutes(5));
    assert_eq!(bench.said(), "hold m1 (paused); resolve m1");
}

#[test]
fn a_pause_cancels_a_queued_command() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put([down(1)]);
    bench.ask(Ask::Pause { reach: Reach::Fleet, until: None }).unwrap();
    let command = bench.pending().remove(0);
    assert!(command.expires < START && bench.orders().contains(&Order::Cancel(command.id)));
    bench.answer(OutcomeKind::Refused);
    bench.pass(Span::hours(1));
    bench.ask(Ask::Resume(Reach::Fleet)).unwrap();
    assert_eq!(bench.said(), "replace-machine m1; hold m1 (paused); replace-machine m1");
}

#[test]
fn the_brake_an_annotation_and_a_freeze_each_pause() {
    let paused = |mut object: Object| {
        object.meta.paused = true;
        object
    };
    let brake = object(Kind::Brake, "default", "salve", Body::Brake);
    let freeze = |end| {
        object(Kind::FreezeWindow, "", "sale", Body::Freeze(Box::new(Freeze { end, ..Freeze::default() })))
    };
    for (on, off) in [
        (paused(brake.clone()), brake),
        (paused(machine(1)), machine(1)),
        (freeze(None), freeze(Some(START))),
    ] {
        let mut bench = pool(5, health_check(percent(40)));
        bench.put([on, down(1)]);
        bench.put([off]);
        assert_eq!(bench.said(), "hold m1 (paused); replace-machine m1");
    }
}

#[test]
fn an_approval_is_checked_against_the_guards_and_expires() {
    let mut bench = pool_in(Mode::Approve, 5, health_check(percent(20)));
    let approve = |bench: &mut Bench| {
        bench.ask(Ask::Approve { target: bench.subject("m1"), until: bench.now + seconds(30) })
    };
    assert_eq!(approve(&mut bench).unwrap_err(), "no step on Machine machines/m1 awaits approval");
    bench.put([down(1)]);
    let ask = Ask::Approve { target: bench.subject("m1"), until: START + seconds(30) };
    let late = Request { actor: "ana".into(), reason: "seen".into(), ask };
    bench.inputs([
        Input::Request(Box::new(late)),
        Input::Event { cluster: "lab".into(), event: node(2, Status::False, START).into() },
    ]);
    bench.put([up(2)]);
    bench.pass(seconds(60));
    assert_eq!(
        bench.said(),
        "hold m1 (approval); hold m1 (short-circuit); hold m1 (cool-down); hold m1 (approval)"
    );
    approve(&mut bench).unwrap();
    assert_eq!(bench.rulings()[0].actor.as_deref(), Some("ana"));
    assert_eq!(bench.pending().len(), 1);
}

#[test]
fn a_denial_holds_until_it_expires() {
    let mut bench = pool_in(Mode::Approve, 5, health_check(percent(40)));
    bench.put([down(1)]);
    bench.ask(Ask::Deny { target: bench.subject("m1"), until: START + Span::minutes(10) }).unwrap();
    bench.pass(Span::minutes(10));
    assert_eq!(bench.said(), "hold m1 (approval); hold m1 (paused); hold m1 (approval)");
}

#[test]
fn a_request_passes_the_guards_and_overrides_them_for_one_step() {
    let mut bench = pool(5, ladder_policy());
    bench.ask(Ask::Pause { reach: Reach::Fleet, until: None }).unwrap();
    request(&mut bench, "m1", "reboot-machine", &[]).unwrap();
    request(&mut bench, "m1", "reboot-machine", &[Guard::Paused]).unwrap();
    bench.done();
    assert_eq!(bench.said(), "hold m1 (paused); cordon m1; hold m1 (paused)");
}

#[test]
fn a_requested_reboot_of_a_healthy_host_is_verified_by_its_boot() {
    let mut bench = pool(5, ladder_policy());
    request(&mut bench, "Node/n1", "reboot-machine", &[]).unwrap();
    bench.put([cordoned(up(1), 0)]);
    (0..3).for_each(|_| assert_eq!(bench.done().len(), 1));
    assert_eq!(bench.said(), "cordon m1; drain m1; reboot-machine m1");
    bench.put([cordoned(up(1), 1)]);
    bench.done();
    bench.put([up(1)]);
    bench.done();
    bench.pass(seconds(30));
    assert_eq!(bench.said(), "withdraw m1; uncordon m1; resolve m1");
}

#[test]
fn a_requested_drain_keeps_the_node_out_until_the_request_expires() {
    let mut bench = pool(5, health_check(percent(40)));
    request(&mut bench, "m1", "drain", &[]).unwrap();
    bench.done();
    bench.put([cordoned(up(1), 0)]);
    bench.done();
    bench.pass(Span::minutes(59));
    assert_eq!(bench.said(), "cordon m1; drain m1");
    bench.pass(Span::minutes(1));
    assert_eq!(bench.said(), "uncordon m1");
}

#[test]
fn a_request_that_makes_no_sense_is_refused_with_the_reason() {
    let mut bench = pool(5, health_check(percent(40)));
    assert!(request(&mut bench, "m1", "bounce", &[]).unwrap_err().contains("these can: cordon, drain"));
    assert_eq!(
        bench.ask(Ask::Release(bench.subject("m1"))).unwrap_err(),
        "Machine machines/m1 has no open repair, request or reservation"
    );
    assert_eq!(
        bench.ask(Ask::Pause { reach: Reach::Cluster("mars".into()), until: None }).unwrap_err(),
        "no cluster is named mars"
    );
    assert!(bench.ask(Ask::Resume(Reach::Fleet)).is_err());
}

#[test]
fn a_request_that_cannot_be_met_escalates_until_it_expires() {
    let mut bench = pool(5, health_check(percent(40)));
    request(&mut bench, "m1", "reboot-machine", &[]).unwrap();
    bench.pass(Span::hours(2));
    assert_eq!(bench.said(), "escalate m1 (requested); resolve m1");
}

/// Drained in vain, and then paused with a request waiting behind the pause.
fn asked_in_mid_drain(action: Option<&str>, valid_for: Span) -> Bench {
    let mut bench = super::ladders::draining(down(1));
    bench.ask(Ask::Pause { reach: Reach::Fleet, until: None }).unwrap();
    bench.answer(OutcomeKind::Unfinished);
    let (target, until) = (bench.subject("m1"), bench.now + valid_for);
    bench.ask(Ask::Repair { target, action: action.map(Into::into), overrides: Vec::new(), until }).unwrap();
    bench
}

fn recover_and_resume(bench: &mut Bench) -> String {
    bench.put([cordoned(up(1), 0)]);
    bench.said();
    bench.ask(Ask::Resume(Reach::Fleet)).unwrap();
    bench.done();
    bench.put([up(1)]);
    bench.pass(Span::minutes(10));
    bench.said()
}

#[test]
fn an_expired_request_is_not_brought_back_by_a_later_step() {
    let mut bench = asked_in_mid_drain(Some("reboot-machine"), Span::minutes(1));
    bench.pass(Span::minutes(2));
    assert_eq!(recover_and_resume(&mut bench), "uncordon m1; resolve m1");
}

#[test]
fn a_request_for_the_policy_s_steps_is_met_by_a_recovery() {
    let mut bench = asked_in_mid_drain(None, Span::hours(1));
    assert_eq!(recover_and_resume(&mut bench), "uncordon m1; resolve m1");
}

#[test]
fn a_relapse_during_the_uncordon_starts_again_from_the_cordon() {
    let mut bench = super::ladders::draining(down(1));
    bench.put([cordoned(up(1), 0)]);
    bench.done();
    assert_eq!(bench.said(), "uncordon m1");
    bench.put([cordoned(down(1), 0)]);
    bench.done();
    bench.put([down(1)]);
    assert_eq!(bench.said(), "cordon m1");
    bench.put([cordoned(down(1), 0)]);
    bench.done();
    assert_eq!(bench.said(), "drain m1", "its own uncordon is not taken for a person's");
}

#[test]
fn a_step_that_was_sent_before_a_request_does_not_start_it() {
    let mut bench = super::ladders::draining(down(1));
    bench.pass(Span::seconds(1));
    bench.ask(Ask::Pause { reach: Reach::Fleet, until: None }).unwrap();
    let (target, until) = (bench.subject("m1"), bench.now + Span::seconds(1));
    bench
        .ask(Ask::Repair { target, action: Some("reboot-machine".into()), overrides: Vec::new(), until })
        .unwrap();
    bench.pass(Span::seconds(2));
    bench.answer(OutcomeKind::Unfinished);
    assert_eq!(recover_and_resume(&mut bench), "uncordon m1; resolve m1");
}
