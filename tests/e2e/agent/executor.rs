mod fence;
mod repairs;
mod requests;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use salve_bus::{Trace, Uplink};
use salve_executor::{Executor, Options};
use salve_lab::kinds::*;
use salve_lab::objects::{controlled_by, named};
use salve_lab::*;
use salve_proto::OutcomeKind::{self, Done, Failed, Refused, Unfinished};
use salve_proto::wire::machines::{Annotation, Change, Effect, Status, Still, Template};
use salve_proto::wire::{self, Command, ObjectRef, Order, Playbook, Subject};
use salve_proto::{Span, Timestamp};

use super::{Agent, CLUSTER, connect, relayed};

const NAME: &str = "w-0";
const MACHINE_NAME: &str = "machines/w-0";
const REBOOT: &str = "example.com/reboot";

static COMMANDS_MADE: AtomicU64 = AtomicU64::new(0);

/// One machine whose node is unreachable, and an executor.
struct Bench {
    agent: Agent,
    cluster: Cluster,
    pool: Pool,
}

fn executor(kubeconfig: &Path) -> Agent {
    let executor = Executor::new(connect(kubeconfig), Options::default());
    let mut agent = Agent::start(|link, stop| executor.run(link, stop));
    agent.wait_for("the executor", |message| matches!(message, Uplink::Executor(_)).then_some(()));
    agent
}

impl Bench {
    fn new() -> Self {
        let cluster = Cluster::start();
        let pool = Pool::create(&cluster, Family::OpenShift, "w", 1);
        cluster.create(&pool.health_check(json!("100%")));
        cluster.break_node(NAME);
        Self { agent: executor(&cluster.kubeconfig()), cluster, pool }
    }

    /// The new executor remembers nothing.
    fn restart(&mut self) {
        self.agent = executor(&self.cluster.kubeconfig());
    }

    fn command(&self, change: Change) -> Command {
        let reference = |kind, live: Value| {
            let text = |field: &str| live["metadata"][field].as_str().unwrap_or_default();
            Some(ObjectRef {
                kind,
                namespace: text("namespace").into(),
                name: text("name").into(),
                uid: text("uid").into(),
            })
        };
        let effect = Effect {
            machine: reference(wire::Kind::OpenShiftMachine, self.pool.machine(NAME)),
            node: reference(wire::Kind::Node, self.cluster.object(NODE, NAME)),
            policy: reference(wire::Kind::OpenShiftHealthCheck, self.cluster.object(MHC, "machines/w")),
            still: Still::NodeCondition {
                kind: "Ready".into(),
                statuses: vec![Status::False, Status::Unknown],
                reasons: Vec::new(),
            },
            change,
            until: None,
        };
        Command {
            id: format!("{:032x}", COMMANDS_MADE.fetch_add(1, Ordering::Relaxed)).parse().unwrap(),
            cluster: CLUSTER.into(),
            target: Subject::new(Playbook::Machines, CLUSTER, "Machine", "machines", NAME),
            uid: Default::default(),
            action: "step".into(),
            restorative: false,
            effect: wire::Effect::Machines(effect),
            expires: Timestamp::now() + Span::minutes(10),
        }
    }

    /// A command of the step that ends at `until`.
    fn lasting(&self, change: Change, until: Timestamp) -> Command {
        let mut command = self.command(change);
        host_effect(&mut command).until = Some(until);
        command
    }

    fn order(&self, order: Order) {
        block_on(self.agent.hub.send_order(CLUSTER, &order, &Trace::default())).unwrap();
    }

    fn send(&self, command: &Command, epoch: u64) {
        self.order(Order::Command { command: Box::new(command.clone()), epoch });
    }

    #[track_caller]
    fn expect(&mut self, outcome: OutcomeKind, text: &str) {
        let result = self.agent.wait_for("a result", |message| match message {
            Uplink::Result(result) => Some(result),
            _ => None,
        });
        assert!(result.outcome == outcome && result.message.contains(text), "{result:?}");
    }

    #[track_caller]
    fn run(&mut self, command: &Command, outcome: OutcomeKind, text: &str) {
        self.send(command, 2);
        self.expect(outcome, text);
    }

    #[track_caller]
    fn step(&mut self, change: Change, outcome: OutcomeKind, text: &str) {
        self.run(&self.command(change), outcome, text);
    }

    fn annotate(&self, kind: Kind, name: &str, key: &str, value: Value) {
        self.cluster.patch(kind, name, &json!({"metadata": {"annotations": {key: value}}}));
    }

    fn node_has(&self, annotation: &str) -> bool {
        self.cluster.object(NODE, NAME)["metadata"]["annotations"][annotation].is_string()
    }

    fn add_pod(&self, name: &str, owner: Option<&str>) {
        let mut pod = objects::pod("apps", name, NAME);
        pod["metadata"]["labels"] = json!({"app": name});
        pod["metadata"]["ownerReferences"] = json!(owner.map(|kind| controlled_by("apps/v1", kind, name)));
        self.cluster.create(&pod);
    }

    fn pull_brake(&self) {
        self.cluster.kubectl(&[
            "-n",
            "default",
            "create",
            "configmap",
            "salve",
            "--from-literal=paused=true",
        ]);
    }
}

fn host_effect(command: &mut Command) -> &mut Effect {
    let wire::Effect::Machines(effect) = &mut command.effect else { panic!("not a machine's command") };
    effect
}

fn after_seconds(seconds: u64) -> Timestamp {
    Timestamp::now() + Span::seconds(seconds)
}

fn expired(command: &Command) -> Command {
    Command { expires: Timestamp::now() - Span::seconds(1), ..command.clone() }
}

fn reboot() -> Annotation {
    Annotation { on_machine: false, key: REBOOT.into(), value: "".into() }
}

#[test]
fn each_brake_refuses_and_writes_nothing() {
    let mut bench = Bench::new();
    bench.run(&expired(&bench.command(Change::Delete)), Refused, "it expired");
    bench.send(&bench.command(Change::Delete), 1);
    bench.expect(Refused, "epoch 2 has taken over");

    let cancelled = bench.command(Change::Delete);
    bench.order(Order::Cancel(cancelled.id));
    bench.run(&cancelled, Refused, "cancelled");

    bench.pull_brake();
    bench.step(Change::Delete, Refused, "ConfigMap default/salve pauses this cluster");
    bench.cluster.remove(CONFIG_MAP, "default/salve");

    let own = "salve.dev/paused";
    for (kind, name, key) in
        [(NODE, NAME, own), (MACHINE, MACHINE_NAME, own), (MHC, "machines/w", "cluster.x-k8s.io/paused")]
    {
        bench.annotate(kind, name, key, json!(""));
        bench.step(Change::Delete, Refused, "is paused");
        bench.annotate(kind, name, key, Value::Null);
    }

    bench.cluster.heal_node(NAME);
    bench.step(Change::Delete, Refused, "Ready=True now");

    let late = bench.command(Change::Delete);
    bench.pool.remove(NAME);
    bench.pool.add(NAME, Fate::Healthy);
    bench.cluster.break_node(NAME);
    bench.run(&late, Refused, "created again under the same name");
    assert_eq!(bench.cluster.writes(), []);

    bench.step(Change::Delete, Done, "deleted Machine w-0");
    assert_eq!(bench.pool.deleted(), [NAME]);
    wait_until("its Event", || {
        bench.cluster.list(EVENT).iter().any(|event| event["reason"] == "MachineDeleted")
    });
}

#[test]
fn a_new_executor_reports_what_an_earlier_one_did_and_repeats_nothing() {
    let mut bench = Bench::new();
    let (rebooting, deleting) = (bench.command(Change::Reboot(reboot())), bench.command(Change::Delete));
    bench.run(&rebooting, Done, "annotated Node w-0");
    // The rebooter takes the request, and the node is still down.
    bench.annotate(NODE, NAME, REBOOT, Value::Null);
    bench.run(&deleting, Done, "deleted");

    bench.restart();
    bench.run(&rebooting, Done, "already asked for");
    bench.run(&expired(&deleting), Done, "already being deleted");
    assert!(!bench.node_has(REBOOT));
    let changes: Vec<_> =
        bench.cluster.writes().into_iter().filter(|write| write.resource != "events").collect();
    assert_eq!(changes.iter().map(|write| write.verb.as_str()).collect::<Vec<_>>(), ["patch", "delete"]);
}

#[test]
fn only_salves_own_cordon_and_reboot_request_are_undone() {
    let mut bench = Bench::new();
    let withdraw = || Change::Withdraw { templates: vec![], owner_request: false, reboot: Some(reboot()) };
    let is_cordoned = |bench: &Bench| bench.cluster.object(NODE, NAME)["spec"]["unschedulable"] == true;
    let steps = |bench: &mut Bench| {
        for change in [Change::Cordon, Change::Reboot(reboot())] {
            bench.step(change, Done, "");
        }
        assert!(is_cordoned(bench) && bench.node_has(REBOOT));
        for change in [Change::Uncordon, withdraw()] {
            bench.step(change, Done, "");
        }
    };
    steps(&mut bench);
    assert!(!is_cordoned(&bench) && !bench.node_has(REBOOT));

    bench.cluster.kubectl(&["cordon", NAME]);
    bench.annotate(NODE, NAME, REBOOT, json!(""));
    steps(&mut bench);
    assert!(is_cordoned(&bench) && bench.node_has(REBOOT));
}

#[test]
fn a_drain_spares_what_it_must_and_stops_at_a_pause_or_an_uncordon() {
    let mut bench = Bench::new();
    for (name, owner) in [
        ("agent", Some("DaemonSet")),
        ("bare", None),
        ("guarded", Some("ReplicaSet")),
        ("web", Some("ReplicaSet")),
    ] {
        bench.add_pod(name, owner);
    }
    let mut budget = named(PDB, "apps/guarded");
    budget["spec"] = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}});
    budget["status"] = json!({"observedGeneration": 1, "disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1});
    bench.cluster.create(&budget);
    bench.step(Change::Drain, Refused, "is not cordoned");
    bench.step(Change::Cordon, Done, "cordoned");

    bench.send(&bench.command(Change::Drain), 2);
    wait_until("an eviction", || bench.cluster.is_deleted(POD, "apps/web"));
    bench.pull_brake();
    bench.expect(Unfinished, "pauses this cluster");
    bench.cluster.remove(CONFIG_MAP, "default/salve");

    bench.add_pod("web-2", Some("ReplicaSet"));
    bench.send(&bench.command(Change::Drain), 2);
    wait_until("another eviction", || bench.cluster.is_deleted(POD, "apps/web-2"));
    bench.cluster.kubectl(&["uncordon", NAME]);
    bench.expect(Unfinished, "is not cordoned");
    for spared in ["apps/agent", "apps/bare", "apps/guarded"] {
        assert!(!bench.cluster.is_deleted(POD, spared), "{spared}");
    }
}

#[test]
fn a_drain_that_only_waits_for_stopping_pods_outlasts_its_expiry_and_ends_with_its_step() {
    let mut bench = Bench::new();
    bench.add_pod("web", Some("ReplicaSet"));
    bench.cluster.delete(POD, "apps/web");
    bench.step(Change::Cordon, Done, "cordoned");

    let drain = Command { expires: after_seconds(10), ..bench.lasting(Change::Drain, after_seconds(14)) };
    bench.run(&drain, Unfinished, "apps/web: it is still stopping");

    // This step ends before a second round is due.
    bench.add_pod("last", Some("ReplicaSet"));
    bench.send(&bench.lasting(Change::Drain, after_seconds(1)), 2);
    wait_until("an eviction", || bench.cluster.is_deleted(POD, "apps/last"));
    bench.add_pod("late", Some("ReplicaSet"));
    bench.expect(Unfinished, "pods left: 2.");
    assert!(!bench.cluster.is_deleted(POD, "apps/late"));
}

#[test]
fn two_templates_of_one_remediator_get_a_request_each() {
    let mut bench = Bench::new();
    let template = |name: &str| Template {
        api_version: SELF_NODE_REMEDIATION_TEMPLATE.api_version.into(),
        kind: SELF_NODE_REMEDIATION_TEMPLATE.kind.into(),
        namespace: "ops".into(),
        name: name.into(),
    };
    let request = |name, timed_out: Option<&str>| Change::Remediate {
        template: template(name),
        timed_out: timed_out.map(template),
    };
    bench.step(request("soft", None), Failed, "does not serve SelfNodeRemediation");
    bench.cluster.install(Crds::Remediation);
    bench.step(request("soft", None), Failed, "SelfNodeRemediationTemplate ops/soft does not exist");
    for name in ["soft", "hard"] {
        let mut source = named(SELF_NODE_REMEDIATION_TEMPLATE, &format!("ops/{name}"));
        source["metadata"]["annotations"] =
            json!({"remediation.medik8s.io/multiple-templates-support": "true"});
        source["spec"] = json!({"template": {"spec": {"way": name}}});
        bench.cluster.create(&source);
    }

    bench.step(request("soft", None), Done, "created");
    bench.step(request("soft", None), Done, "already exists");
    bench.step(request("hard", Some("soft")), Done, "created");
    let requests = bench.cluster.list(SELF_NODE_REMEDIATION);
    let timed_out = |way: &str| {
        let request = requests.iter().find(|request| request["spec"]["way"] == way).unwrap();
        request["metadata"]["annotations"]["remediation.medik8s.io/nhc-timed-out"].is_string()
    };
    assert_eq!((requests.len(), timed_out("soft"), timed_out("hard")), (2, true, false));

    let confirmation = "remediation.medik8s.io/manually-confirmed-healthy";
    bench.annotate(NODE, NAME, confirmation, json!(""));
    let templates = vec![template("soft"), template("hard")];
    bench.step(Change::Withdraw { templates, owner_request: false, reboot: None }, Done, "deleted");
    assert_eq!(bench.cluster.list(SELF_NODE_REMEDIATION), [] as [Value; 0]);
    assert!(!bench.node_has(confirmation));
}

#[test]
fn an_executor_that_cannot_look_does_not_say_that_nothing_ran() {
    let (mut bench, folder) = (Bench::new(), scratch());
    let rebooting = bench.command(Change::Reboot(reboot()));
    bench.run(&rebooting, Done, "annotated");
    let (link, kubeconfig) = relayed(&bench.cluster, &folder);
    link.cut();
    bench.agent = executor(&kubeconfig);

    // As the planner does, until there is a result.
    let mut deliveries = 0;
    let result = wait_for("a result", || {
        deliveries += 1;
        if deliveries == 8 {
            link.restore();
        }
        bench.send(&expired(&rebooting), 2);
        bench.agent.inbox.try_next().map(|arrival| arrival.message)
    });
    assert!(matches!(&result, Uplink::Result(result) if result.outcome == Done), "{result:?}");
}
