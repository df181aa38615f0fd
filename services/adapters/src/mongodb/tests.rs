use salve_proto::wire::mongodb::{Answer, Lag, Reading, State, Status};
use salve_proto::wire::{Body, mongodb};
use salve_proto::{Name, Timestamp};
use serde_json::{Value, json};

use super::reading::{self, MemberPod, Polled};
use super::reply::{self, Hello, Report};
use super::{Failure, percona};
use crate::Severity;
use crate::input::Document;

fn percona_object(spec: Value) -> Value {
    json!({"apiVersion": "psmdb.percona.com/v1", "kind": "PerconaServerMongoDB",
           "metadata": {"namespace": "db", "name": "shop"}, "spec": spec})
}

fn three_members() -> Value {
    percona_object(json!({"replsets": [{"name": "rs0", "size": 3}]}))
}

/// A reply of the first member, with each member's state and its optime in seconds.
fn status(term: i64, members: &[(i64, i64)]) -> Value {
    let member = |(index, (state, optime)): (usize, &(i64, i64))| {
        json!({"name": format!("shop-rs0-{index}.shop-rs0.db:27017"), "state": state,
               "optimeDate": {"$date": {"$numberLong": (optime * 1000).to_string()}}})
    };
    let majority = members.len() / 2 + 1;
    json!({"ok": {"$numberDouble": "1.0"}, "set": "rs0", "term": {"$numberLong": term.to_string()},
           "myState": members[0].0, "majorityVoteCount": {"$numberInt": majority.to_string()},
           "writeMajorityCount": majority, "votingMembersCount": members.len(),
           "members": members.iter().enumerate().map(member).collect::<Vec<_>>()})
}

fn heard(index: usize, report: Result<Report, Failure>) -> Polled {
    let pod = MemberPod { name: format!("shop-rs0-{index}").into(), ..MemberPod::default() };
    Polled { pod, answer: if report.is_ok() { Answer::Member } else { Answer::Silent }, host: None, report }
}

fn assembled(heard: &[Polled]) -> Result<Status, String> {
    reading::assemble(&percona::database(&three_members()), &"rs0".into(), heard).status
}

fn saved(name: &str, reply: &Value) -> Result<Reading, String> {
    let documents = [Document::live(three_members())];
    let objects = super::saved::saved_status("db", name, reply, &documents, Timestamp::default())?.unwrap();
    let Body::Mongodb(object) = &objects[0].body else { panic!("not MongoDB's") };
    let mongodb::Object::Reading(reading) = object.as_ref() else { panic!("not a reading") };
    Ok(reading.clone())
}

#[test]
fn a_delayed_member_votes_but_confirms_no_write() {
    let config = json!({"config": {"members": [
        {"host": "shop-rs0-1.shop-rs0.db:27017", "secondaryDelaySecs": 3600, "priority": 0},
        {"host": "shop-rs0-2.shop-rs0.db:27017", "slaveDelay": 60},
    ]}});
    let status = reply::report(&status(1, &[(1, 5000), (2, 1400), (2, 4900)]), Some(&config)).unwrap().status;
    let lags: Vec<_> = status.members.iter().map(|member| member.lag).collect();
    assert_eq!(lags, [Lag::Current, Lag::Delayed, Lag::Behind]);
    let sums = status.sums(|_| true);
    assert_eq!((sums.voters, sums.writers), (3, 1));
}

#[test]
fn without_a_configuration_members_that_may_not_vote_are_taken_off_both_sums() {
    let mut reply = status(1, &[(1, 9), (2, 9), (2, 9), (2, 9)]);
    reply["votingMembersCount"] = 3.into();
    let sums = reply::report(&reply, None).unwrap().status.sums(|_| true);
    assert_eq!((sums.voters, sums.writers), (3, 3));
}

#[test]
fn a_reply_of_an_unknown_shape_names_the_field() {
    for field in ["ok", "set", "members", "majorityVoteCount", "writeMajorityCount", "votingMembersCount"] {
        let mut reply = status(1, &[(1, 9)]);
        reply[field] = json!({"odd": true});
        assert_eq!(reply::report(&reply, None), Err(Failure::UnknownShape(field)));
    }
    assert_eq!(reply::report(&status(1, &[(4, 9)]), None), Err(Failure::UnknownShape("members.state")));
}

#[test]
fn a_deposed_primary_is_not_believed() {
    let deposed = reply::report(&status(1, &[(1, 9), (2, 9), (2, 9)]), None);
    let newer = reply::report(&status(2, &[(8, 0), (1, 9), (2, 9)]), None);
    let status = assembled(&[heard(0, deposed), heard(2, newer)]).unwrap();
    assert_eq!(status.members[0].state, State::Down);
}

#[test]
fn a_member_s_own_word_that_it_is_rolling_back_comes_first() {
    let primary = reply::report(&status(1, &[(1, 9), (2, 9), (2, 9)]), None);
    let mut own = status(1, &[(1, 9), (9, 9), (2, 9)]);
    own["myState"] = 9.into();
    let status = assembled(&[heard(0, primary), heard(1, reply::report(&own, None))]).unwrap();
    assert_eq!(status.members[1].state, State::RollingBack);
}

#[test]
fn a_set_without_a_usable_reply_names_each_cause() {
    let failures = [Failure::LoginRefused, Failure::Timeout, Failure::LoginRefused];
    let heard: Vec<_> =
        failures.into_iter().enumerate().map(|(index, failure)| heard(index, Err(failure))).collect();
    assert_eq!(
        assembled(&heard).unwrap_err(),
        "shop-rs0-0, shop-rs0-2: authentication failed (wrong user or password); shop-rs0-1: it timed out"
    );
}

#[test]
fn pods_of_two_sets_are_not_read_as_one() {
    let mut other = status(1, &[(1, 9)]);
    other["set"] = "rs1".into();
    let reports = [reply::report(&status(1, &[(1, 9)]), None), reply::report(&other, None)];
    let heard: Vec<_> = reports.into_iter().enumerate().map(|(index, report)| heard(index, report)).collect();
    assert!(assembled(&heard).unwrap_err().contains("different replica sets"));
}

#[test]
fn a_pod_name_that_two_clusters_share_is_placed_only_by_the_pod_s_own_word() {
    let mut reply = status(1, &[(1, 9), (2, 9), (2, 9)]);
    reply["members"][2]["name"] = "shop-rs0-0.elsewhere:27017".into();
    let mut first = heard(0, reply::report(&reply, None));
    let pods = |heard: &Polled| -> Vec<Option<Name>> {
        assembled(std::slice::from_ref(heard)).unwrap().members.into_iter().map(|member| member.pod).collect()
    };
    assert_eq!(pods(&first), [None, None, None]);
    first.host = Some("shop-rs0-0.elsewhere:27017".into());
    assert_eq!(pods(&first), [None, None, Some("shop-rs0-0".into())]);
}

#[test]
fn a_sharded_cluster_has_a_set_per_shard_and_one_of_config_servers() {
    let database = percona::database(&percona_object(json!({
        "replsets": [{"name": "a", "size": "2", "arbiter": {"enabled": true, "size": 1}},
                     {"name": "b", "size": 3, "nonvoting": {"enabled": false, "size": 3}}],
        "sharding": {"enabled": true, "configsvrReplSet": {"size": 5}},
    })));
    let sets: Vec<_> =
        database.sets.iter().map(|set| (set.name.as_str(), set.pods, set.config_server)).collect();
    assert_eq!(sets, [("a", 3, false), ("b", 3, false), ("cfg", 5, true)]);
}

#[test]
fn check_warns_of_an_unmanaged_cluster_only() {
    let mut object = three_members();
    assert_eq!(percona::check(&Document::live(object.clone())), []);
    object["spec"]["unmanaged"] = true.into();
    let problems = percona::check(&Document::live(object));
    assert_eq!(problems.len(), 1);
    assert_eq!((problems[0].severity, problems[0].field.as_str()), (Severity::Warning, "spec.unmanaged"));
}

#[test]
fn a_policy_that_would_dial_every_pod_is_refused() {
    let policy = |spec: Value| {
        let object =
            json!({"kind": "DatabasePolicy", "metadata": {"namespace": "db", "name": "p"}, "spec": spec});
        super::policy::policy(&object, &crate::strict::spec(&object).unwrap()).map_err(|bad| bad.field)
    };
    assert_eq!(policy(json!({"selector": {}, "mongodb": {}})), Err("spec.selector".into()));
    assert_eq!(policy(json!({"name": "shop", "mongodb": {"port": 1}})), Err("spec.mongodb".into()));
    assert!(policy(json!({"selector": {"matchLabels": {"app": "m"}}, "mongodb": {}})).is_ok());
}

#[test]
fn a_saved_reply_speaks_for_the_whole_set() {
    let uninitiated = saved("shop-rs0", &json!({"ok": 0, "code": 94})).unwrap();
    assert_eq!(uninitiated.probes.iter().filter(|probe| probe.answer == Answer::Unconfigured).count(), 3);
    assert_eq!(saved("shop", &json!({"ok": 0, "code": 18})).unwrap().probes, []);
    let healthy = saved("shop", &status(1, &[(1, 9), (2, 9), (2, 9)])).unwrap().status.unwrap();
    assert_eq!(healthy.primary().unwrap().name(), "shop-rs0-0");
    assert!(saved("other", &json!({"ok": 1})).unwrap_err().contains("db/other"));
}

fn corpus(file: &str) -> Value {
    let folder = std::env::var("SALVE_CORPUS").unwrap();
    serde_json::from_slice(&std::fs::read(format!("{folder}/mongodb/{file}.json")).unwrap()).unwrap()
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn real_statuses_give_their_sums() {
    // Voters, writers, whether the majority is lost, and members that fail authentication.
    let expected = [
        ("healthy/primary", (3, 3, false, 0)),
        ("healthy/secondary", (3, 3, false, 0)),
        ("one-down/primary", (2, 2, false, 0)),
        ("majority-down/still-primary", (1, 1, true, 0)),
        ("majority-down/survivor", (1, 1, true, 0)),
        ("arbiter/primary", (3, 2, false, 0)),
        ("arbiter/arbiter", (3, 2, false, 0)),
        ("arbiter-secondary-down/primary", (2, 1, false, 0)),
        ("lagging-secondary/primary", (3, 2, false, 0)),
        ("recovering/primary", (2, 2, false, 0)),
        ("removed/primary", (2, 2, false, 0)),
        ("keyfile-mismatch/primary", (1, 1, false, 1)),
        ("keyfile-mismatch/primary-joiner-stopped", (1, 1, false, 0)),
        ("x509-joiner-keyfile-set/primary", (1, 1, false, 1)),
        ("keyfile-fixed/primary-startup2", (1, 1, false, 0)),
        ("keyfile-fixed/primary", (3, 3, false, 0)),
    ];
    for (member, expected) in expected {
        let status = reply::report(&corpus(&format!("{member}.replSetGetStatus")), None).unwrap().status;
        let sums = status.sums(|_| true);
        let refused = status.members.iter().filter(|member| member.auth_failed).count();
        assert_eq!((sums.voters, sums.writers, status.has_lost_majority(), refused), expected, "{member}");
    }
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn real_errors_and_greetings_are_told_apart() {
    for (member, failure) in [
        ("auth-errors/anonymous", Failure::NotAuthorized),
        ("auth-errors/wrong-password", Failure::LoginRefused),
        ("uninitiated-noauth/member", Failure::NotInitiated),
        ("removed/member", Failure::Removed),
        ("standalone/member", Failure::NotAReplicaSet),
        ("one-down/down", Failure::UnknownShape("ok")),
    ] {
        assert_eq!(
            reply::report(&corpus(&format!("{member}.replSetGetStatus")), None),
            Err(failure),
            "{member}"
        );
    }
    let hello = |member: &str| reply::hello(&corpus(&format!("{member}.hello")));
    assert_eq!(hello("uninitiated-auth/localhost-anonymous"), Ok(Hello::WithoutConfig));
    assert_eq!(hello("standalone/member"), Err(Failure::NotAReplicaSet));
    assert!(matches!(hello("arbiter/arbiter"), Ok(Hello::Member { arbiter: true, .. })));

    let config = corpus("arbiter/primary.replSetGetConfig");
    let status = reply::report(&corpus("arbiter/primary.replSetGetStatus"), Some(&config)).unwrap().status;
    assert!(status.id.is_some());
    assert_eq!(status.members.iter().map(|member| member.electable).collect::<Vec<_>>(), [true, true, false]);
}
