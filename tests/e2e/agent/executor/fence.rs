//! Fence, power-on and unfence, against sushy-tools and a webhook.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::AtomicU16;

use salve_lab::objects::{is_out_of_service, items, secret};
use salve_lab::webhook::Webhook;
use salve_proto::wire::hooks::{self, Hook, Redfish};

use super::*;

const HERE: Ipv4Addr = Ipv4Addr::LOCALHOST;

fn redfish() -> Redfish {
    Redfish { secret: "bmc".into(), ..Redfish::default() }
}

fn by_redfish() -> Change {
    Change::Fence(Hook::Redfish(redfish()))
}

fn by_webhook(server: &Webhook) -> Change {
    Change::Fence(Hook::Webhook(hooks::Webhook { url: server.url().into(), secret: None }))
}

impl Bench {
    pub(super) fn is_fenced(&self) -> bool {
        is_out_of_service(&self.cluster.object(NODE, NAME))
    }

    /// One round, after which the step's time is up.
    #[track_caller]
    pub(super) fn attempt(&mut self, change: Change, outcome: OutcomeKind, text: &str) {
        self.run(&self.lasting(change, Timestamp::now()), outcome, text);
    }

    fn set_keys(&self, keys: Value) {
        if self.cluster.get(SECRET, "default/bmc").is_some() {
            self.cluster.remove(SECRET, "default/bmc");
        }
        self.cluster.create(&secret("default/bmc", keys));
    }

    fn attach(&self, volume: &str, node: &str) {
        let mut attachment = named(VOLUME_ATTACHMENT, volume);
        attachment["spec"] = json!({"attacher": "csi.example.com", "nodeName": node, "source": {"persistentVolumeName": volume}});
        self.cluster.create(&attachment);
    }

    /// It tolerates every taint, and its volume stays attached.
    fn add_daemon(&self) {
        let mut pod = objects::pod("apps", "daemon", NAME);
        pod["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
        pod["spec"]["volumes"] = json!([{"name": "logs", "persistentVolumeClaim": {"claimName": "logs"}}]);
        self.cluster.create(&pod);
        let mut claim = named(PVC, "apps/logs");
        claim["spec"] = json!({"volumeName": "logs", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
        self.cluster.create(&claim);
        self.attach("logs", NAME);
    }
}

#[test]
fn redfish_taints_once_off_and_powers_on_once_pods_and_volumes_have_gone() {
    let (mut bench, authority) = (Bench::new(), Authority::new());
    let pem = std::fs::read_to_string(authority.certificate()).unwrap();
    let bmc = Bmc::start(HERE, &[NAME, "w-1"], Some((&authority.issue("bmc"), &pem)));
    let mut keys = bmc.keys();
    keys["ca.crt"] = std::fs::read_to_string(Authority::new().certificate()).unwrap().into();
    bench.set_keys(keys.clone());
    bench.attempt(by_redfish(), Unfinished, "could not be reached: invalid peer certificate");
    keys[format!("{NAME}.ca.crt")] = pem.into();
    bench.set_keys(keys);
    bench.add_pod("db", Some("StatefulSet"));
    bench.attach("data", NAME);
    bench.attach("other", "w-1");
    bench.add_daemon();

    bench.attempt(by_redfish(), Unfinished, "took ForceOff, and still reports PowerState On");
    assert!(!bench.is_fenced());
    wait_until("the power to go", || bmc.power_state(NAME) == "Off");
    let fence = bench.command(by_redfish());
    bench.run(&fence, Done, "PowerState Off; set the out-of-service taint");
    assert!(bench.is_fenced() && bench.node_has("salve.dev/fenced"));
    bench.restart();
    bench.run(&expired(&fence), Done, "earlier delivery");

    for change in [Change::PowerOn(redfish()), Change::Unfence] {
        bench.attempt(change, Unfinished, "Pod apps/db is still on w-0");
    }
    bench.cluster.remove(POD, "apps/db");
    bench.attempt(Change::PowerOn(redfish()), Unfinished, "VolumeAttachment data is still on w-0");
    assert_eq!(bmc.resets(), 1);
    bench.cluster.remove(VOLUME_ATTACHMENT, "data");
    bench.step(Change::PowerOn(redfish()), Done, "PowerState On");
    assert_eq!(
        (bmc.power_state(NAME).as_str(), bmc.power_state("w-1").as_str(), bmc.resets()),
        ("On", "On", 2)
    );

    assert!(bench.is_fenced());
    bench.step(Change::Unfence, Done, "lifted");
    assert!(!bench.is_fenced() && !bench.node_has("salve.dev/fenced"));
    wait_until("an Event for each", || {
        let events = bench.cluster.list(EVENT);
        ["Fenced", "PoweredOn", "Unfenced"]
            .iter()
            .all(|reason| events.iter().any(|event| event["reason"] == *reason))
    });
}

#[test]
fn redfish_touches_no_system_that_it_is_not_sure_of() {
    let (mut bench, bmc) = (Bench::new(), Bmc::start(HERE, &["a", "b"], None));
    bench.step(by_redfish(), Failed, "Secret default/bmc does not exist");
    for (change, cause) in [
        (json!({}), "answered 404"),
        (json!({"password": "wrong"}), "answered 401"),
        (json!({"password": null}), "only one of username and password"),
        (json!({"url": null}), "neither the key w-0.url nor url"),
        (json!({"w-0.url": bmc.url()}), "lists 2 systems"),
        (json!({"w-0.url": format!("{}/redfish/v1/Systems/host-a", bmc.url())}), "follows no redirect"),
    ] {
        let mut keys = bmc.keys();
        merge(&mut keys, change);
        bench.set_keys(keys);
        bench.step(by_redfish(), Failed, cause);
    }

    let mut keys = bmc.keys();
    keys["w-0.url"] = format!("{}/redfish/v1/Systems/a", bmc.url()).into();
    bench.set_keys(keys);
    bench.cluster.heal_node(NAME);
    bench.step(by_redfish(), Refused, "Ready=True now");
    assert_eq!((bmc.resets(), bench.is_fenced()), (0, false));
}

#[test]
fn a_controllers_odd_answers_lead_to_no_taint_and_to_no_other_server() {
    let mut bench = Bench::new();
    let other = Webhook::start(HERE, |_| (204, String::new()));
    let system = |state: &str, target: &str| {
        json!({"PowerState": state, "Actions": {"#ComputerSystem.Reset": {"target": target}}}).to_string()
    };
    for (answer, outcome, cause) in [
        (system("PoweringOff", "/reset"), Unfinished, "still reports PowerState PoweringOff"),
        (system("off", "/reset"), Unfinished, "still reports PowerState unknown"),
        (system("On", other.url()), Failed, "a link to another server"),
        (
            json!({"@odata.type": "#Chassis.v1_0_0.Chassis", "PowerState": "Off"}).to_string(),
            Failed,
            "no ComputerSystem",
        ),
        ("<html>".to_owned(), Failed, "did not answer in JSON"),
        (" ".repeat(2 << 20), Failed, "more than 1 MiB"),
    ] {
        let controller = Webhook::start(HERE, move |_| (200, answer.clone()));
        bench.set_keys(json!({"w-0.url": format!("{}/system", controller.url())}));
        bench.attempt(by_redfish(), outcome, cause);
    }
    assert!(other.calls().is_empty() && !bench.is_fenced());
}

#[test]
fn only_a_2xx_from_the_webhook_leads_to_the_taint_and_only_salves_own_is_lifted() {
    let (mut bench, status) = (Bench::new(), Arc::new(AtomicU16::new(0)));
    let chosen = status.clone();
    let server = Webhook::start(HERE, move |_| (chosen.load(Ordering::Relaxed), String::new()));
    for (code, outcome) in [(503, Unfinished), (403, Failed), (307, Failed)] {
        status.store(code, Ordering::Relaxed);
        bench.attempt(by_webhook(&server), outcome, &format!("the webhook answered {code}"));
    }
    assert_eq!((server.calls().len(), bench.is_fenced()), (3, false));

    status.store(204, Ordering::Relaxed);
    let taints = |bench: &Bench| items(&bench.cluster.object(NODE, NAME)["spec"]["taints"]).to_vec();
    let before = taints(&bench);
    bench.step(by_webhook(&server), Done, "set the out-of-service taint");
    bench.step(Change::Unfence, Done, "lifted");
    assert_eq!(taints(&bench), before);

    // A person takes Salve's taint away, and later sets their own.
    bench.step(by_webhook(&server), Done, "set the out-of-service taint");
    let taint = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";
    bench.cluster.kubectl(&["taint", "node", NAME, &format!("{taint}-")]);
    bench.cluster.kubectl(&["taint", "node", NAME, taint]);
    bench.step(Change::Unfence, Done, "no taint of Salve's");
    bench.step(by_webhook(&server), Done, "had the out-of-service taint already");
    bench.step(Change::Unfence, Done, "no taint of Salve's");
    assert!(bench.is_fenced() && !bench.node_has("salve.dev/fenced"));
}

#[test]
fn a_node_that_is_back_before_the_webhook_answers_is_not_tainted() {
    let mut bench = Bench::new();
    let cluster = bench.cluster.clone();
    let server = Webhook::start(HERE, move |_| {
        cluster.heal_node(NAME);
        (200, String::new())
    });
    bench.step(by_webhook(&server), Unfinished, "Ready=True now");
    assert!(!bench.is_fenced());
}

#[test]
fn a_fence_that_is_barred_when_it_comes_again_does_not_say_that_nothing_ran() {
    let (mut bench, server) = (Bench::new(), Webhook::start(HERE, |_| (503, String::new())));
    let fence = bench.lasting(by_webhook(&server), Timestamp::now());
    bench.run(&fence, Unfinished, "the webhook answered 503");
    bench.restart();
    bench.run(&expired(&fence), Unfinished, "expired");
    bench.run(&expired(&bench.command(by_webhook(&server))), Refused, "expired");
    assert_eq!((server.calls().len(), bench.is_fenced()), (1, false));
}
