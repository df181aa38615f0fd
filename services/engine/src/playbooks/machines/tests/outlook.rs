use super::*;
use crate::Engine;
use crate::status::{Bookmark, Clusters, Outlook, TargetState, Window};

impl Bench {
    /// It also checks that an engine without a schedule, as read from disk, says the same.
    pub fn outlook(&self, name: &str) -> Outlook {
        let (subject, restored) = (self.subject(name), Engine::restore(&self.engine.snapshot().unwrap()));
        let (_, outlook) = self.engine.outlook(&subject, self.now);
        assert_eq!(restored.unwrap().outlook(&subject, self.now).1, outlook);
        outlook
    }

    /// What the only database can lose, and how many of its members are unavailable.
    pub fn margin(&self) -> (Option<u32>, usize) {
        let [only] = &self.engine.databases(Clusters::ALL, &Window::EVERYTHING, self.now).items[..] else {
            panic!("there is not just one database")
        };
        (only.can_lose, only.unavailable)
    }

    fn offered(&self, name: &str) -> String {
        Vec::from_iter(self.outlook(name).offers.into_iter().map(|offer| offer.verb)).join(" ")
    }

    #[track_caller]
    pub fn assert_stands(&self, name: &str, state: TargetState, says: &str) -> Outlook {
        let outlook = self.outlook(name);
        assert!(outlook.state == state && outlook.message.contains(says), "{outlook:#?}");
        outlook
    }
}

#[test]
fn a_machine_is_healthy_then_pending_until_the_very_time_of_its_repair() {
    let mut bench = pool(3, health_check(percent(100)));
    let healthy = bench.assert_stands("m1", TargetState::Healthy, &format!("Ready=True since {LONG_AGO}"));
    assert_eq!((healthy.policy.as_deref(), healthy.next_check), (Some("machines/workers"), None));
    assert_eq!(healthy.evidence.len(), 3, "the Machine, its Node and the policy");

    bench.put([node(1, Status::False, START)]);
    let pending = bench.assert_stands("n1", TargetState::Pending, &format!("Ready=False since {START}"));
    assert_eq!(pending.next_check, pending.due);
    bench.assert_stands("workers", TargetState::Waiting, "1 of 3");
    bench.pass(TIMEOUT);
    assert_eq!(bench.said(), "");
    bench.pass(pending.due.unwrap() - bench.now);
    assert_eq!(bench.said(), "replace-machine m1");
    assert_eq!(bench.outlook("m1").state, TargetState::Incident);
}

#[test]
fn a_host_that_no_policy_or_no_rule_covers_is_not_called_healthy() {
    let mut bench = pool(2, policy(Kind::OpenShiftHealthCheck, |policy| policy.node_rules.truncate(1)));
    bench.put([down(1), down(7), up(8)]);
    assert!(bench.assert_stands("m1", TargetState::Uncovered, "no rule for that").policy.is_some());
    assert_eq!(bench.assert_stands("n7", TargetState::Uncovered, "Ready=Unknown").policy, None);
    bench.assert_stands("n8", TargetState::Uncovered, "selects it");
}

#[test]
fn a_stale_view_is_not_called_healthy() {
    let mut bench = pool(1, health_check(percent(100)));
    bench.view(false);
    bench.assert_stands("m1", TargetState::Unseen, "no current heartbeat");
}

#[test]
fn a_machine_that_is_starting_or_being_deleted_says_so() {
    let mut bench = pool(2, health_check(percent(100)));
    let mut deleted = machine(2);
    deleted.meta.deleting = Some(START);
    bench.put([provisioning(3, START), deleted]);
    assert!(bench.assert_stands("m3", TargetState::Pending, "no Node").due > Some(START + Span::minutes(10)));
    bench.assert_stands("m2", TargetState::Waiting, "deletion");
}

#[test]
fn the_next_check_of_a_hold_is_when_it_lifts() {
    let mut bench = pool(3, health_check(percent(100)));
    let pause = |until| Ask::Pause { reach: Reach::Fleet, until: Some(until) };
    bench.ask(pause(START + seconds(60))).unwrap();
    bench.put([down(1)]);
    assert_eq!(bench.rulings()[0].next_check, Some(START + seconds(60)));
    // The decision stands, with a time that has then passed.
    bench.ask(pause(START + seconds(600))).unwrap();
    bench.pass(seconds(120));
    assert_eq!(bench.said(), "");
    assert_eq!(bench.outlook("m1").next_check, Some(START + seconds(600)));
}

#[test]
fn a_hold_that_stands_is_explained_and_escalated_by_what_is_true_now() {
    let mut bench = pool(5, health_check(percent(40)));
    bench.put((1..=3).map(down));
    assert!(!bench.outlook("m1").message.contains("What holds it now"));
    bench.put([down(4)]);
    bench.assert_stands("m1", TargetState::Incident, "What holds it now: 4 of 5 machines");
    bench.rulings();
    bench.pass(Span::minutes(15));
    let page = bench.rulings().pop().unwrap();
    assert!(page.finding == "stuck-hold" && page.message.contains("4 of 5 machines"), "{page:#?}");
}

#[test]
fn approval_is_offered_only_while_it_is_what_the_step_waits_for() {
    let mut bench = pool_in(Mode::Approve, 5, health_check(percent(40)));
    assert_eq!(bench.offered("m1"), "request pause");
    bench.put([down(1)]);
    assert_eq!(bench.offered("m1"), "approve deny pause");
    bench.put([up(1)]);
    assert_eq!(bench.offered("m1"), "pause");
    bench.put([down(1)]);
    bench.ask(Ask::Deny { target: bench.subject("m1"), until: START + Span::hours(1) }).unwrap();
    assert_eq!(bench.offered("m1"), "approve pause");
    bench.ask(Ask::Approve { target: bench.subject("m1"), until: START + Span::hours(1) }).unwrap();
    assert_eq!(bench.offered("m1"), "release pause");

    bench.put([down(2)]);
    bench.put([down(3)]);
    let reason = bench.outlook("m2").reason.unwrap();
    assert_eq!((reason.guard, reason.numbers["unhealthy"]), (Some(salve_proto::Guard::ShortCircuit), 3));
    assert_eq!(bench.offered("m2"), "pause");
}

#[test]
fn a_search_finds_each_name_once_however_it_is_paged() {
    let bench = pool(12, health_check(percent(40)));
    let (mut names, mut after) = (Vec::new(), Some(Bookmark::default()));
    while let Some(bookmark) = after {
        let (found, next) = bench.engine.search(Clusters::ALL, &Window::new(" 1", 0, 3), &bookmark);
        names.extend(found.into_iter().map(|found| found.target.name));
        after = next;
    }
    assert_eq!(names.join(" "), "m1 m10 m11 m12 n1 n10 n11 n12");
}
