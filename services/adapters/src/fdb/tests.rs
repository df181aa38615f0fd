use std::path::Path;

use salve_proto::Timestamp;
use salve_proto::wire::fdb::{Redundancy, Status, differences};
use salve_proto::{Name, Span};
use serde_json::{Value, json};

use super::policy::policy;
use super::*;
use crate::Severity;
use crate::input::Document;

const AT: Timestamp = Timestamp::from_seconds(1_800_000_000);

fn corpus(file: &str) -> String {
    let folder = std::env::var_os("SALVE_CORPUS").expect("SALVE_CORPUS");
    std::fs::read_to_string(Path::new(&folder).join("foundationdb").join(file)).unwrap()
}

fn real(file: &str) -> Status {
    Reply { succeeded: true, stdout: corpus(file), stderr: String::new() }.status(AT).unwrap()
}

fn manifest(spec: Value) -> Value {
    json!({"apiVersion": "apps.foundationdb.org/v1beta2", "kind": "FoundationDBCluster", "metadata": {"name": "db"}, "spec": spec})
}

fn reply(succeeded: bool, stdout: &str, stderr: &str) -> Reply {
    Reply { succeeded, stdout: stdout.to_owned(), stderr: stderr.to_owned() }
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn every_real_status_gives_its_recorded_values() {
    let sources = corpus("SOURCES.md").replace('*', "");
    let rows: Vec<Vec<_>> = sources.lines().map(|line| line.split('|').skip(1).take(8).collect()).collect();
    let rows: Vec<_> = rows.iter().filter(|row| row.len() == 8 && row[0].ends_with(".json")).collect();
    assert_eq!(rows.len(), 17);
    for row in rows {
        let status = real(row[0]);
        let word = |yes| if yes { "yes" } else { "no" }.to_owned();
        let count = |count: usize| if count == 0 { "-".to_owned() } else { count.to_string() };
        let zones: std::collections::BTreeSet<_> =
            status.processes.iter().filter_map(|it| it.zone.as_ref()).collect();
        let found = [
            word(status.available),
            word(status.healthy),
            status.redundancy.map_or("-", Redundancy::name).to_owned(),
            status
                .claimed_tolerance
                .map_or("-".to_owned(), |(data, availability)| format!("{data}/{availability}")),
            count(status.processes.len()),
            format!("{}/{}", status.reachable_coordinators(), status.coordinators.len()),
            count(zones.len()),
        ];
        assert_eq!(found[..], row[1..], "{}", row[0]);
        assert!(
            !row[0].starts_with("apple") || status.full_tolerance().is_err(),
            "{} lacks the proof",
            row[0]
        );
    }
}

#[test]
#[ignore = "needs SALVE_CORPUS"]
fn real_documents_give_what_the_rules_read() {
    let status = real("operator/fdb_status_7_1_rc1.json");
    assert_eq!(
        (status.full_tolerance(), status.recovered_at),
        (Ok(()), Some(AT - Span::from_millis(76_815)))
    );
    assert_eq!(status.processes.iter().filter(|process| status.is_coordinator(process)).count(), 3);
    let wanted = arguments::of_parameters(["knob_disable_posix_kernel_aio=1", "restart_delay=15"]);
    assert!(
        status.processes.iter().all(|it| differences(&wanted, it.arguments.as_ref().unwrap()).is_empty())
    );

    let status = real("operator/unreachable_test_processes.json");
    assert_eq!(
        status.processes.iter().filter(|it| it.group.is_some() && it.excludes_by_locality).count(),
        24
    );
    assert_eq!(status.messages, ["status_incomplete", "unreachable_processes"]);
    let mut encoded = Vec::new();
    salve_proto::wire::codec::append(&status, &mut encoded).unwrap();
    assert!(
        encoded.len() < 200 * status.processes.len(),
        "5,000 processes must fit one event: {}",
        encoded.len()
    );
    let status = real("tigris/status-process-io-timeout.json");
    assert_eq!((status.processes.iter().filter(|it| it.io_error).count(), status.recovered_at), (1, None));
    let status = real("apple/invalid_proc_addresses.json");
    assert_eq!((status.processes.iter().filter(|it| it.excluded).count(), status.exclusions.len()), (2, 3));
}

#[test]
fn an_exit_code_of_zero_does_not_hide_an_error_and_a_timeout_is_not_a_failure() {
    let bad_address = "ERROR: '1:tls' is neither a valid network endpoint address nor a locality";
    assert_eq!(reply(true, "", bad_address).answer(), Answer::Rejected(bad_address.to_owned()));
    assert_eq!(reply(false, "", "Specified timeout reached -- exiting...").answer(), Answer::TimedOut);
    assert_eq!(reply(true, "", "WARNING: Missing from cluster!").answer(), Answer::Accepted);
    assert!(matches!(reply(false, "", "").answer(), Answer::Rejected(_)));
}

#[test]
fn status_is_read_past_warnings_and_nothing_else_passes_for_one() {
    let printed =
        "The database is available.\n{\"client\": {\"database_status\": {\"available\": true}}}\nBye";
    assert!(reply(true, printed, "WARNING: Long delay").status(AT).unwrap().available);
    assert!(!reply(false, "", "Specified timeout reached").status(AT).unwrap().available);
    for stdout in ["", "{\"client\": ", "{\"ok\": 1}", "{\"client\": []}"] {
        assert!(reply(true, stdout, "").status(AT).is_err(), "{stdout}");
    }
}

#[test]
fn a_name_from_a_cluster_cannot_become_another_fdbcli_word() {
    let one = |word: &str| [Name::from(word)];
    for word in [
        "all",
        "failed",
        "FORCE",
        "auto",
        "",
        "locality_instance_id:a; include all",
        "locality_zoneid:a",
        "127.0.0.1 FORCE",
    ] {
        for script in [
            Script::start_exclude,
            Script::blocking_exclude,
            Script::include,
            Script::coordinators,
            Script::kill,
        ] {
            assert!(script(&one(word)).is_err(), "{word}");
            assert!(script(&[]).is_err());
        }
    }
    assert!(Script::start_exclude(&one("127.0.0.1:4500:tls")).is_err());
    assert_eq!(Script::coordinators(&one("a.db:4500:tls")).unwrap().as_str(), "coordinators a.db:4500:tls");
    assert_eq!(Script::kill(&one("[::1]:4500")).unwrap().as_str(), "kill; kill [::1]:4500; sleep 5");
}

#[test]
fn arguments_compare_across_spellings_and_keep_no_private_text() {
    let wanted = arguments::of_parameters([
        "knob-a = 1",
        "knob_url=blob://k3y",
        "tls_password=1234",
        "flag_x=true",
        "flag_y=false",
        "knob_b=$B",
    ]);
    let running = arguments::of_command_line(
        "/bin/fdbserver --knob_a 1 --knob_url=blob://k3y --tls_password=1234 --x --knob_b=7",
    );
    assert_eq!(differences(&wanted, &running), []);
    let projected = format!("{wanted:?}{running:?}");
    assert!(!projected.contains("k3y") && !projected.contains("1234"));
    assert_eq!(
        differences(
            &arguments::of_parameters(["knob_url=other"]),
            &arguments::of_command_line("x --knob_url=this")
        )
        .len(),
        1
    );
}

#[test]
fn groups_are_named_as_the_operator_names_them() {
    let mut object = manifest(json!({"processGroupsToRemove": ["dc1-storage-7"]}));
    object["status"] = json!({"connectionString": "db:s3cret@127.0.0.1:4501", "processGroups": [
        {"processGroupID": "dc1-storage-7", "processClass": "storage", "processGroupConditions": [
            {"type": "IncorrectCommandLine", "timestamp": 5}, {"type": "MissingProcesses", "timestamp": 9},
        ]},
        {"processGroupID": "dc1-cluster_controller-2", "processClass": "cluster_controller"},
    ]});
    let cluster = cluster(&object);
    let [storage, controller] = &cluster.groups[..] else { panic!("two groups") };
    assert_eq!((storage.claim.as_deref(), storage.marked), (Some("db-storage-7-data"), true));
    assert_eq!(storage.failing_since, Some(Timestamp::from_seconds(9)));
    assert_eq!((controller.pod.as_str(), &controller.claim), ("db-cluster-controller-2", &None));
    assert!(cluster.identities.len() == 1 && !cluster.identities[0].contains("s3cret"));
}

#[test]
fn check_names_each_entry_that_would_stall_the_operator() {
    let entries = [
        "knob_a=1",
        "restart_delay=15",
        "initial-restart-delay = 1",
        "knob-a=2",
        "datadir=/x",
        "knob_b",
        "memory=8GiB",
    ];
    let document = Document::live(manifest(json!({"processes": {"log": {"customParameters": entries}}})));
    let problems = check::check(&document);
    let fields: Vec<_> = problems
        .iter()
        .map(|it| it.field.trim_start_matches("spec.processes.log.customParameters"))
        .collect();
    assert_eq!(fields, ["[1]", "[2]", "[3]", "[4]", "[5]"]);
    assert!(problems.iter().all(|problem| problem.severity == Severity::Error));
}

#[test]
fn a_policy_that_would_select_too_much_or_nothing_is_refused() {
    let field_at_fault = |spec: Value| {
        let object = json!({"metadata": {"namespace": "db"}, "spec": spec});
        policy(&object, &crate::strict::spec(&object).unwrap()).err().map(|invalid| invalid.field)
    };
    let selector = json!({"matchLabels": {"app": "fdb"}});
    assert_eq!(field_at_fault(json!({"selector": selector, "foundationdb": {"direct": {}}})), None);
    for (spec, field) in [
        (json!({"selector": {}, "foundationdb": {"direct": {}}}), "spec.selector"),
        (json!({"selector": selector, "foundationdb": {}}), "spec.selector"),
        (json!({"name": "x", "selector": selector, "foundationdb": {"direct": {}}}), "spec.name"),
        (json!({"foundationdb": {"fdbcli": {"local": true}}}), "spec.foundationdb.fdbcli.clusterFile"),
        (json!({"foundationdb": {"statusLag": "0s"}}), "spec.foundationdb.statusLag"),
    ] {
        assert_eq!(field_at_fault(spec).as_deref(), Some(field));
    }
}
