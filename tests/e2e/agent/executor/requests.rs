//! External remediation, as the stock controllers and the remediators expect it.

use super::*;

const LEASE: Kind = Kind::new("coordination.k8s.io/v1", "Lease");
const LEASE_NAME: &str = "medik8s-leases/node-w-0";
const SEVERAL: &str = "remediation.medik8s.io/multiple-templates-support";
const TIMED_OUT: &str = "remediation.medik8s.io/nhc-timed-out";
const NODE_NAME: &str = "remediation.medik8s.io/node-name";

impl Bench {
    /// Its template's `spec.way` is the template's name.
    fn template(&self, kind: Kind, name: &str, metadata: Value) -> Template {
        self.cluster.install(Crds::Remediation);
        let mut source = named(kind, name);
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        let template = json!({"metadata": {"labels": {"team": "ops"}}, "spec": {"way": name}});
        merge(&mut source, json!({"metadata": metadata, "spec": {"template": template}}));
        self.cluster.create(&source);
        Template {
            api_version: kind.api_version.into(),
            kind: kind.kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    fn node_health_check(&self) -> Value {
        self.cluster.install(Crds::NodeHealthCheck);
        self.cluster.apply(&named(NHC, "nodes"))
    }

    /// The command as a NodeHealthCheck would have it.
    fn for_node(&self, change: Change) -> Command {
        let (mut command, check) = (self.command(change), self.node_health_check());
        let wire::Effect::Machines(effect) = &mut command.effect else { unreachable!() };
        let uid = check["metadata"]["uid"].as_str().unwrap().into();
        effect.policy = Some(ObjectRef {
            kind: wire::Kind::NodeHealthCheck,
            namespace: "".into(),
            name: "nodes".into(),
            uid,
        });
        command
    }

    #[track_caller]
    fn request(&mut self, template: &Template, outcome: OutcomeKind, text: &str) {
        self.run(&self.for_node(remediate(template)), outcome, text);
    }

    /// What Self Node Remediation does with a new request.
    fn take_up(&self, request: &str, rebooted: Timestamp) {
        let held = json!({"metadata": {"finalizers": ["lab.salve.dev/remediator"]}});
        self.cluster.patch(SELF_NODE_REMEDIATION, request, &held);
        let conditions = [objects::condition("Succeeded", "Unknown", 0)];
        let status = json!({"conditions": conditions, "timeAssumedRebooted": rebooted});
        self.cluster.patch_status(SELF_NODE_REMEDIATION, request, &status);
    }

    /// Whether the one request is being deleted, and whether its remediator has been told to stop.
    #[track_caller]
    fn is_deleted_and_stopped(&self) -> (bool, bool) {
        let metadata = &self.only(SELF_NODE_REMEDIATION)["metadata"];
        (metadata["deletionTimestamp"].is_string(), metadata["annotations"][TIMED_OUT].is_string())
    }

    #[track_caller]
    fn only(&self, kind: Kind) -> Value {
        let [request] = <[Value; 1]>::try_from(self.cluster.list(kind)).unwrap();
        request
    }
}

fn remediate(template: &Template) -> Change {
    Change::Remediate { template: template.clone(), timed_out: None }
}

fn withdraw(template: &Template) -> Change {
    Change::Withdraw { templates: vec![template.clone()], owner_request: false, reboot: None }
}

fn owners(object: &Value) -> Vec<&Value> {
    objects::items(&object["metadata"]["ownerReferences"]).iter().map(|owner| &owner["kind"]).collect()
}

#[test]
fn a_request_has_the_owners_and_labels_that_remediators_look_for() {
    let mut bench = Bench::new();
    let role = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    bench.cluster.patch(NODE, NAME, &role);
    let metal = bench.template(METAL3_REMEDIATION_TEMPLATE, "machines/power", json!({}));
    let command = bench.for_node(remediate(&metal));
    bench.run(&command, Done, "created");
    let request = bench.only(METAL3_REMEDIATION);
    assert_eq!(owners(&request), ["NodeHealthCheck", "Machine"]);
    let labels = json!({
        "team": "ops", "app.kubernetes.io/part-of": "node-healthcheck-controller",
        "remediation.medik8s.io/isControlPlaneNode": "",
    });
    assert_eq!(request["metadata"]["labels"], labels);
    let marks = json!({"salve.dev/request": command.id, "remediation.medik8s.io/template-name": "power"});
    assert!(contains(&request["metadata"]["annotations"], &marks), "{request}");

    let elsewhere = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({}));
    bench.request(&elsewhere, Done, "created");
    assert_eq!(owners(&bench.only(SELF_NODE_REMEDIATION)), ["NodeHealthCheck"]);
}

#[test]
fn a_second_template_of_one_kind_takes_the_only_name_that_its_remediator_knows() {
    let mut bench = Bench::new();
    let [soft, hard] =
        ["ops/soft", "ops/hard"].map(|name| bench.template(SELF_NODE_REMEDIATION_TEMPLATE, name, json!({})));
    bench.request(&soft, Done, "created");
    let second = bench.for_node(Change::Remediate { template: hard.clone(), timed_out: Some(soft.clone()) });
    bench.run(&second, Done, "in place of an earlier one");
    assert!(contains(
        &bench.only(SELF_NODE_REMEDIATION),
        &json!({"metadata": {"name": NAME}, "spec": {"way": "hard"}})
    ));
    bench.run(&bench.for_node(withdraw(&soft)), Done, "nothing of Salve's");
    bench.run(&bench.for_node(withdraw(&hard)), Done, "deleted");
}

#[test]
fn the_operators_generated_request_is_found_and_is_salves_once_the_check_is_adopted() {
    let mut bench = Bench::new();
    let soft =
        bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({"annotations": {SEVERAL: "true"}}));
    let mut theirs = named(SELF_NODE_REMEDIATION, "ops/w-0-x7k2p");
    let uid = bench.node_health_check()["metadata"]["uid"].take();
    merge(
        &mut theirs["metadata"],
        json!({
            "annotations": {"remediation.medik8s.io/node-name": NAME, "remediation.medik8s.io/template-name": "soft"},
            "ownerReferences": [{"apiVersion": NHC.api_version, "kind": NHC.kind, "name": "nodes", "uid": uid}],
        }),
    );
    bench.cluster.create(&theirs);
    bench.request(&soft, Done, "ops/w-0-x7k2p already exists");
    bench.run(&bench.for_node(withdraw(&soft)), Done, "which Salve did not create");
    assert_eq!(bench.only(SELF_NODE_REMEDIATION)["metadata"]["name"], "w-0-x7k2p");

    bench.cluster.patch(NHC, "nodes", &json!({"spec": {"pauseRequests": ["salve.dev"]}}));
    bench.run(&bench.for_node(withdraw(&soft)), Done, "deleted");
}

#[test]
fn a_left_over_request_is_replaced_and_one_that_outlives_its_node_is_withdrawn() {
    let mut bench = Bench::new();
    let soft = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({}));
    bench.request(&soft, Done, "created");
    let ended = json!({"conditions": [objects::condition("Succeeded", "True", 0)]});
    bench.cluster.patch_status(SELF_NODE_REMEDIATION, "ops/w-0", &ended);
    bench.request(&soft, Done, "in place of an earlier one");

    let for_first_life = bench.for_node(withdraw(&soft));
    bench.cluster.remove(NODE, NAME);
    bench.cluster.add_node(NAME, &[]);
    bench.cluster.break_node(NAME);
    bench.request(&soft, Done, "in place of an earlier one");
    bench.run(&for_first_life, Done, "deleted");

    bench.request(&soft, Done, "created");
    let for_second_life = bench.for_node(withdraw(&soft));
    bench.cluster.remove(NODE, NAME);
    bench.run(&for_second_life, Done, "deleted");
    assert_eq!(bench.cluster.list(SELF_NODE_REMEDIATION), [] as [Value; 0]);
}

#[test]
fn a_machines_request_names_its_node_if_that_is_in_this_cluster() {
    let mut bench = Bench::new();
    let source = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "machines/soft", json!({}));
    let soft = Template { namespace: "".into(), ..source };
    bench.step(remediate(&soft), Done, "created");
    assert_eq!(bench.only(SELF_NODE_REMEDIATION)["metadata"]["annotations"][NODE_NAME], NAME);
    bench.step(withdraw(&soft), Done, "deleted");
}

#[test]
fn a_request_for_a_node_that_has_gone_is_stopped_as_well_as_deleted() {
    for has_registered_again in [false, true] {
        let mut bench = Bench::new();
        let soft = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({}));
        bench.request(&soft, Done, "created");
        bench.take_up("ops/w-0", Timestamp::now() + Span::minutes(3));
        let mut withdrawal = bench.for_node(withdraw(&soft));
        bench.cluster.remove(NODE, NAME);
        if has_registered_again {
            bench.cluster.add_node(NAME, &[]);
            withdrawal = bench.for_node(withdraw(&soft));
        }
        bench.run(&withdrawal, Done, "deleted");
        assert_eq!(bench.is_deleted_and_stopped(), (true, true));
    }
}

#[test]
fn a_withdrawn_request_keeps_the_lease_while_it_is_at_work_and_gives_way_to_the_next_fault() {
    let mut bench = Bench::new();
    let soft = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({}));
    let mut expired = named(LEASE, LEASE_NAME);
    expired["spec"] = json!({});
    bench.cluster.create(&expired);
    bench.request(&soft, Done, "created");
    let renewed = bench.cluster.object(LEASE, LEASE_NAME)["spec"]["renewTime"].take();
    bench.take_up("ops/w-0", renewed.as_str().unwrap().parse::<Timestamp>().unwrap() + Span::minutes(20));
    bench.run(&bench.for_node(withdraw(&soft)), Done, "deleted");
    assert_eq!(bench.is_deleted_and_stopped(), (true, false));
    assert_eq!(bench.cluster.object(LEASE, LEASE_NAME)["spec"]["leaseDurationSeconds"], 21 * 60);

    bench.request(&soft, Refused, "still being deleted");
    assert_eq!(bench.is_deleted_and_stopped(), (true, true));

    // A remediator that missed the first mark sees only a change.
    let long_ago = json!("2020-01-01T00:00:00Z");
    bench.annotate(SELF_NODE_REMEDIATION, "ops/w-0", TIMED_OUT, long_ago.clone());
    bench.request(&soft, Refused, "still being deleted");
    assert_ne!(bench.only(SELF_NODE_REMEDIATION)["metadata"]["annotations"][TIMED_OUT], long_ago);

    bench.cluster.remove(SELF_NODE_REMEDIATION, "ops/w-0");
    bench.request(&soft, Done, "created");
}

#[test]
fn a_left_over_request_with_a_finalizer_is_stopped_before_it_is_made_again() {
    let mut bench = Bench::new();
    let soft = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({}));
    bench.request(&soft, Done, "created");
    bench.take_up("ops/w-0", Timestamp::now());
    let ended = json!({"conditions": [objects::condition("Succeeded", "False", 0)]});
    bench.cluster.patch_status(SELF_NODE_REMEDIATION, "ops/w-0", &ended);
    bench.request(&soft, Refused, "still being deleted");
    assert_eq!(bench.is_deleted_and_stopped(), (true, true));
}

#[test]
fn a_cluster_scoped_template_gives_a_cluster_scoped_request() {
    let (mut bench, requests) = (Bench::new(), Kind::new("example.com/v1", "Restart"));
    let templates = Kind::new("example.com/v1", "RestartTemplate");
    for kind in [requests, templates] {
        bench.cluster.install_kind(kind, Scope::Cluster);
    }
    let template = bench.template(templates, "plain", json!({}));
    bench.request(&template, Done, "created Restart w-0");
    assert_eq!(owners(&bench.only(requests)), ["NodeHealthCheck"]);
    bench.run(&bench.for_node(withdraw(&template)), Done, "deleted");

    let soft = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({}));
    bench.request(&Template { namespace: "".into(), ..soft }, Failed, "gives its template no namespace");
}

#[test]
fn the_nodes_lease_is_respected_taken_and_returned() {
    let mut bench = Bench::new();
    let soft = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({}));
    let mut lease = named(LEASE, LEASE_NAME);
    let long_ago = "2020-01-01T00:00:00.000000Z";
    lease["spec"] = json!({"holderIdentity": "node-maintenance", "renewTime": long_ago, "leaseDurationSeconds": i32::MAX});
    bench.cluster.create(&lease);
    bench.request(&soft, Refused, "node-maintenance holds the Lease medik8s-leases/node-w-0");
    bench.run(&bench.for_node(withdraw(&soft)), Done, "nothing of Salve's");
    assert_eq!(bench.cluster.list(SELF_NODE_REMEDIATION), [] as [Value; 0]);

    bench.cluster.patch(LEASE, LEASE_NAME, &json!({"spec": {"leaseDurationSeconds": 60}}));
    for transitions in [1, 0] {
        bench.request(&soft, Done, "created");
        let lease = bench.cluster.object(LEASE, LEASE_NAME);
        let held = json!({"holderIdentity": "NodeHealthCheck-nodes", "leaseDurationSeconds": 31 * 60, "leaseTransitions": transitions});
        assert!(contains(&lease["spec"], &held) && lease["spec"]["renewTime"] != long_ago, "{lease}");
        assert_eq!(owners(&lease), ["Node"]);
        bench.run(&bench.for_node(withdraw(&soft)), Done, "deleted");
        assert_eq!(bench.cluster.get(LEASE, LEASE_NAME), None);
    }
}

#[test]
fn nothing_is_requested_during_an_openshift_upgrade() {
    let (mut bench, versions) = (Bench::new(), Kind::new("config.openshift.io/v1", "ClusterVersion"));
    let soft = bench.template(SELF_NODE_REMEDIATION_TEMPLATE, "ops/soft", json!({}));
    bench.cluster.install_kind(versions, Scope::Cluster);
    bench.cluster.create(&named(versions, "version"));
    for (progressing, outcome, text) in
        [("True", Refused, "an OpenShift upgrade is under way"), ("False", Done, "created")]
    {
        let status = json!({"conditions": [objects::condition("Progressing", progressing, 0)]});
        bench.cluster.patch_status(versions, "version", &status);
        bench.request(&soft, outcome, text);
    }
}
