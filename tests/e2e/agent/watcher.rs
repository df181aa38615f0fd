use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use salve_bus::Uplink;
use salve_lab::kinds::*;
use salve_lab::*;
use salve_proto::wire::{self, Body, Event, Feed, Object, codec};
use salve_watcher::{Options, Watcher};

use super::{Agent, CLUSTER, connect, relayed};

struct Stream {
    agent: Agent,
    /// `None` is a heartbeat.
    unread: VecDeque<Option<Event>>,
    sent: u64,
}

impl Stream {
    fn of(kubeconfig: &Path) -> Self {
        let watcher = Watcher::new(connect(kubeconfig), Options::default());
        Self { agent: Agent::start(|link, stop| watcher.run(link, stop)), unread: VecDeque::new(), sent: 0 }
    }

    /// Everything up to and including the first that `is_last` accepts. Every batch must be in sequence.
    #[track_caller]
    fn until(&mut self, is_last: impl Fn(Option<&Event>) -> bool) -> Vec<Event> {
        let Self { agent, unread, sent } = self;
        let find = |unread: &VecDeque<Option<Event>>| unread.iter().position(|item| is_last(item.as_ref()));
        let last = match find(unread) {
            Some(last) => last,
            None => agent.wait_for("an event", |message| {
                let Uplink::Events(batch) = message else { panic!("{message:?}") };
                assert_eq!(batch.seq, if batch.events.first() == Some(&Event::Started) { 0 } else { *sent });
                *sent = batch.seq + batch.events.len() as u64;
                unread.extend(batch.events.is_empty().then_some(None));
                unread.extend(batch.events.into_iter().map(Some));
                find(unread)
            }),
        };
        unread.drain(..=last).flatten().collect()
    }

    #[track_caller]
    fn until_heartbeat(&mut self) -> Vec<Event> {
        self.until(|event| event.is_none())
    }

    #[track_caller]
    fn until_listed(&mut self, feed: &Feed) -> Vec<Event> {
        self.until(|event| event == Some(&Event::ListEnd(feed.clone())))
    }

    #[track_caller]
    fn until_lost(&mut self, feed: &Feed) -> String {
        match self.until(|event| matches!(event, Some(Event::Lost { feed: lost, .. }) if lost == feed)).pop()
        {
            Some(Event::Lost { cause, .. }) => cause,
            other => panic!("{other:?}"),
        }
    }
}

fn objects(events: &[Event], kind: wire::Kind) -> Vec<Arc<Object>> {
    let upserts = events.iter().filter_map(|event| match event {
        Event::Upsert(object) => Some(object.clone()),
        _ => None,
    });
    upserts.filter(|object| object.meta.kind == kind).collect()
}

fn names(events: &[Event], kind: wire::Kind) -> Vec<String> {
    objects(events, kind).iter().map(|object| object.meta.qualified_name()).collect()
}

#[test]
fn kubelet_heartbeats_publish_nothing_and_every_change_of_condition_does() {
    let cluster = Cluster::start();
    let mut node = cluster.add_node("n", &[]);
    let mut stream = Stream::of(&cluster.kubeconfig());
    assert_eq!(names(&stream.until_heartbeat(), wire::Kind::Node), ["n"]);

    for age in 0..20 {
        node["status"]["conditions"][0]["lastHeartbeatTime"] = ago(age).into();
        cluster.patch_status(NODE, "n", &node["status"]);
    }
    for status in ["False", "Unknown", "True"] {
        cluster.set_condition("n", "Ready", status, 0);
    }
    cluster.remove(NODE, "n");
    let events = stream.until(|event| matches!(event, Some(Event::Delete(_))));
    let ready = |object: &Arc<Object>| match &object.body {
        Body::Node(node) => node.conditions[0].status.to_string(),
        other => panic!("{other:?}"),
    };
    assert_eq!(
        objects(&events, wire::Kind::Node).iter().map(ready).collect::<Vec<_>>(),
        ["False", "Unknown", "True"]
    );
}

#[test]
fn no_secret_environment_value_or_annotation_enters_an_event() {
    let cluster = Cluster::start();
    let mut pod = objects::pod("apps", "web", "n");
    pod["metadata"]["annotations"] = json!({"note": "hunter2"});
    pod["spec"]["containers"][0]["env"] = json!([{"name": "PASSWORD", "value": "hunter2"}]);
    cluster.create(&pod);
    let mut brake = objects::named(CONFIG_MAP, "default/salve");
    brake["data"] = json!({"paused": "true", "other": "hunter2"});
    cluster.create(&brake);

    let events = Stream::of(&cluster.kubeconfig()).until_heartbeat();
    assert_eq!(names(&events, wire::Kind::Pod), ["apps/web"]);
    assert!(objects(&events, wire::Kind::Brake)[0].meta.paused);
    assert!(!String::from_utf8_lossy(&codec::encode(&events).unwrap()).contains("hunter2"));
}

#[test]
fn an_outage_is_reported_and_the_next_list_shows_what_was_missed() {
    let cluster = Cluster::start();
    for name in ["kept", "removed"] {
        cluster.add_node(name, &[]);
    }
    let folder = scratch();
    let (link, kubeconfig) = relayed(&cluster, &folder);
    let mut stream = Stream::of(&kubeconfig);
    stream.until_heartbeat();

    let nodes = Feed::of(wire::Kind::Node);
    link.cut();
    assert!(stream.until_lost(&nodes).contains("no answer from the API server"));
    cluster.remove(NODE, "removed");
    link.restore();
    assert_eq!(names(&stream.until_listed(&nodes), wire::Kind::Node), ["kept"]);
    stream.until_heartbeat();
}

#[test]
fn a_relist_request_starts_again_and_a_long_list_arrives_whole() {
    let cluster = Cluster::start();
    let mut stream = Stream::of(&cluster.kubeconfig());
    stream.until_heartbeat();
    // More than one page.
    (0..210).for_each(|index| drop(cluster.add_node(&format!("n-{index}"), &[])));

    block_on(stream.agent.hub.request_relist(CLUSTER)).unwrap();
    stream.until(|event| event == Some(&Event::Started));
    assert_eq!(names(&stream.until_heartbeat(), wire::Kind::Node).len(), 210);
}

#[test]
fn a_kind_that_may_not_be_listed_is_reported_until_it_may() {
    let cluster = Cluster::start();
    let grant = |resources: Value| {
        let mut role = objects::named(Kind::new("rbac.authorization.k8s.io/v1", "ClusterRole"), "narrow");
        role["rules"] = json!([{"apiGroups": [""], "resources": resources, "verbs": ["list", "watch"]}]);
        cluster.apply(&role);
    };
    grant(json!(["nodes"]));
    cluster.apply(&objects::named(Kind::new("v1", "ServiceAccount"), "default/narrow"));
    cluster.kubectl(&[
        "create",
        "clusterrolebinding",
        "narrow",
        "--clusterrole=narrow",
        "--serviceaccount=default:narrow",
    ]);

    let (mut stream, pods) =
        (Stream::of(&cluster.kubeconfig_for("default", "narrow")), Feed::of(wire::Kind::Pod));
    assert!(stream.until_lost(&pods).contains("cannot list resource \"pods\""));
    stream.until_heartbeat();
    grant(json!(["nodes", "pods"]));
    stream.until_listed(&pods);
}

#[test]
fn a_workload_cluster_is_followed_from_when_its_secret_appears() {
    let (management, workload) = (Cluster::start(), Cluster::start());
    Pool::create_across(&management, &workload, Family::ClusterApi, "w", 1);
    let mut secret = management.object(SECRET, "machines/workload-kubeconfig");
    management.remove(SECRET, "machines/workload-kubeconfig");
    let (mut stream, nodes) =
        (Stream::of(&management.kubeconfig()), Feed::within(wire::Kind::Node, "machines/workload"));
    assert!(stream.until_lost(&nodes).contains("Secret machines/workload-kubeconfig is missing"));
    stream.until_heartbeat();

    secret["metadata"] = json!({"namespace": "machines", "name": "workload-kubeconfig"});
    management.create(&secret);
    assert_eq!(names(&stream.until_listed(&nodes), wire::Kind::Node), ["machines/workload/w-0"]);
}

#[test]
fn a_cluster_that_manages_itself_is_seen_once() {
    let cluster = Cluster::start();
    Pool::create(&cluster, Family::ClusterApi, "w", 1);
    let mut stream = Stream::of(&cluster.kubeconfig());
    let events = stream.until_heartbeat();
    assert_eq!(names(&events, wire::Kind::Node), ["w-0"]);

    cluster.patch(CAPI_CLUSTER, "machines/workload", &json!({"spec": {"paused": true}}));
    let changed = stream.until(|event| matches!(event, Some(Event::Upsert(_))));
    let body = &objects(&changed, wire::Kind::CapiCluster)[0].body;
    assert!(matches!(body, Body::CapiCluster(cluster) if cluster.own_nodes && cluster.paused));
}

#[test]
fn requests_are_watched_while_a_policy_names_their_kind() {
    let (cluster, fence) = (Cluster::start(), Kind::new("example.com/v1", "Fence"));
    let pool = Pool::create(&cluster, Family::OpenShift, "w", 0);
    cluster.install_kind(fence, Scope::Namespaced);
    cluster.create(&objects::named(fence, "machines/w-0"));
    let (mut stream, requests) =
        (Stream::of(&cluster.kubeconfig()), Feed::within(wire::Kind::Remediation, "Fence"));
    stream.until_heartbeat();

    let mut check = pool.health_check(Value::Null);
    check["spec"]["remediationTemplate"] =
        json!({"apiVersion": "example.com/v1", "kind": "FenceTemplate", "name": "t"});
    cluster.create(&check);
    assert_eq!(names(&stream.until_listed(&requests), wire::Kind::Remediation), ["Fence/machines/w-0"]);
    cluster.remove(MHC, "machines/w");
    assert_eq!(names(&stream.until_listed(&requests), wire::Kind::Remediation), [""; 0]);
}
