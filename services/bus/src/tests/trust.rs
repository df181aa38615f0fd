//! The generated permissions, as a real server with TLS enforces them.

use std::time::Duration;

use async_nats::jetstream::consumer::pull;
use async_nats::{Client, ConnectOptions, Event};
use futures::StreamExt;
use salve_lab::{Authority, Nats, scratch, write_file};
use salve_proto::wire::Order;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::{batch, soon, take};
use crate::{Bus, FeedCursor, Login, NatsOptions, Stored, Trace, Uplink, permissions};

struct Server {
    nats: Nats,
    ca: Authority,
}

/// A plain client, with the complaints that the server sends it.
struct User(Client, mpsc::UnboundedReceiver<String>);

impl Server {
    fn start() -> Self {
        let users = ["PLANNER", "SUBSCRIBER", "AGENT_EU_1", "AGENT_US"];
        let passwords = users.map(|user| format!("SALVE_NATS_PASSWORD_{user}: secret\n")).concat();
        let users = permissions("default", &["eu-1".into(), "us".into()], Login::Password).unwrap();
        let ca = Authority::new();
        Self { nats: Nats::builder().tls(&ca).config(&(passwords + &users)).start(), ca }
    }

    fn options(&self, cluster: Option<&str>) -> NatsOptions {
        let (url, ca, cluster) = (self.nats.url(), Some(self.ca.certificate()), cluster.map(Into::into));
        NatsOptions { url, ca, cluster, password: Some("secret".into()), ..Default::default() }
    }

    async fn bus(&self, cluster: Option<&str>) -> Bus {
        soon(Bus::connect(self.options(cluster))).await.unwrap()
    }

    async fn user(&self, name: &str) -> User {
        let (complain, complaints) = mpsc::unbounded_channel();
        let options = ConnectOptions::with_user_and_password(name.into(), "secret".into())
            .add_root_certificates(self.ca.certificate())
            .connection_timeout(Duration::from_secs(60))
            .custom_inbox_prefix(format!("_INBOX_{name}"))
            .event_callback(move |event| {
                if let Event::ServerError(error) = event {
                    let _ = complain.send(error.to_string().to_lowercase());
                }
                std::future::ready(())
            });
        User(options.connect(self.nats.url()).await.unwrap(), complaints)
    }
}

impl User {
    async fn is_denied(&mut self, publishing: &[&str], subscribing: &[&str]) {
        for subject in publishing {
            self.0.publish(subject.to_string(), "".into()).await.unwrap();
            self.is_told("publish", subject).await;
        }
        for subject in subscribing {
            let _subscription = self.0.subscribe(subject.to_string()).await.unwrap();
            self.is_told("subscription", subject).await;
        }
    }

    async fn is_told(&mut self, verb: &str, subject: &str) {
        let complaint = soon(self.1.recv()).await.unwrap();
        let expected = format!("permissions violation for {verb} to \"{}\"", subject.to_lowercase());
        assert!(complaint.contains(&expected), "{complaint}");
    }
}

const NOBODY_BUT_PLANNERS: [&str; 9] = [
    "salve.default.commands.eu-1",
    "salve.default.relist.us",
    "salve.default.decisions.eu-1.act",
    "salve.default.heads",
    "salve.default.journal.x",
    "$JS.API.STREAM.INFO.salve-default-journal",
    "$JS.API.STREAM.PURGE.salve-default-feed",
    "$JS.API.STREAM.MSG.GET.salve-default-events",
    "$JS.API.CONSUMER.CREATE.salve-default-events.mine",
];

#[tokio::test]
async fn each_role_can_do_its_work() {
    let server = Server::start();
    let hub = soon(server.bus(None).await.hub()).await.unwrap();
    let link = server.bus(Some("eu-1")).await.link("eu-1").unwrap();
    let (mut inbox, mut orders) = (hub.inbox(1).await.unwrap(), link.orders().await.unwrap());
    assert!(matches!(soon(inbox.next()).await.unwrap().message, Uplink::Executor(_)));
    // More than a window, so acks must be getting through.
    for seq in 0..20 {
        soon(link.publish_events(&batch(seq))).await.unwrap();
        while take(&mut inbox).await != ("eu-1".into(), seq) {}
    }
    hub.send_order("eu-1", &Order::Cancel(Uuid::max()), &Trace::default()).await.unwrap();
    assert_eq!(soon(orders.next()).await.unwrap().message, Order::Cancel(Uuid::max()));

    let (shared, journal) = (hub.shared().unwrap(), Uuid::max());
    assert!(shared.claim("me").await.unwrap());
    shared.append(1, &Stored { journal, bytes: "entry".into() }).await.unwrap();
    shared.trim(1, "state".into()).await.unwrap();
    let subject = "salve.default.decisions.eu-1.act".to_owned();
    shared.feed().publish(subject, FeedCursor { journal, seq: 1 }, "{}".into()).await.unwrap();

    let jetstream = async_nats::jetstream::new(server.user("subscriber").await.0);
    let config = pull::Config { durable_name: Some("pager".into()), ..Default::default() };
    let consumer = jetstream.create_consumer_on_stream(config, "salve-default-feed").await.unwrap();
    let decision = soon(consumer.messages().await.unwrap().next()).await.unwrap().unwrap();
    assert_eq!(decision.payload, "{}");
    soon(decision.double_ack()).await.unwrap();
}

#[tokio::test]
async fn an_agent_speaks_and_listens_only_as_its_own_cluster() {
    let server = Server::start();
    let mut agent = server.user("agent-eu-1").await;
    let others = ["salve.default.events.us", "salve.default.results.us", "salve.other.events.eu-1"];
    let secrets = ["salve.default.commands.us", "salve.default.commands.*", "salve.default.events.us"];
    agent.is_denied(&others, &secrets).await;
    let replies = ["salve.default.decisions.us.act", "_INBOX_planner.>", "_INBOX_agent-us.>", ">"];
    agent.is_denied(&NOBODY_BUT_PLANNERS, &replies).await;
}

#[tokio::test]
async fn a_subscriber_only_reads_the_feed() {
    let server = Server::start();
    let mut subscriber = server.user("subscriber").await;
    let private =
        ["salve.default.commands.us", "salve.default.events.us", "salve.default.>", "_INBOX_planner.>"];
    subscriber.is_denied(&NOBODY_BUT_PLANNERS, &private).await;
    subscriber.is_denied(&["salve.default.events.us", "$JS.API.STREAM.DELETE.salve-default-feed"], &[]).await;
}

#[tokio::test]
async fn a_bad_login_or_file_is_an_error_and_not_a_wait() {
    let (server, stranger) = (Server::start(), Authority::new());
    let good = || server.options(None);
    let cases = [
        (NatsOptions { password: Some("wrong".into()), ..good() }, "authorization violation"),
        (NatsOptions { ca: Some(stranger.certificate()), ..good() }, "certificate"),
        (NatsOptions { credentials: Some("no-such.creds".into()), ..good() }, "no-such.creds"),
    ];
    for (options, cause) in cases {
        let message = soon(Bus::connect(options)).await.err().unwrap().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn a_certificate_logs_in_the_user_that_it_names() {
    let (folder, ca) = (scratch(), Authority::new());
    let [planner, agent] = ["planner", "agent-eu"].map(|user| {
        let made = rcgen::generate_simple_self_signed([user.to_owned()]).unwrap();
        let key = write_file(&folder, &format!("{user}.key"), made.signing_key.serialize_pem());
        (write_file(&folder, &format!("{user}.crt"), made.cert.pem()), key, made.cert.pem())
    });
    let (server, trusted) =
        (ca.issue("nats"), write_file(&folder, "users.crt", planner.2.clone() + &agent.2));
    let (certificate, key) = (server.certificate, server.key);
    let tls = format!(
        "tls {{ cert_file: {certificate:?}, key_file: {key:?}, ca_file: {trusted:?}, verify_and_map: true }}"
    );
    let users = permissions("default", &["eu".into()], Login::Certificate).unwrap();
    let nats = Nats::builder().config(&tls).config(&users).start();
    let connect = async |(certificate, key, _), cluster| {
        let (url, ca, certificate, key) = (nats.url(), Some(ca.certificate()), Some(certificate), Some(key));
        soon(Bus::connect(NatsOptions { url, ca, certificate, key, cluster, ..Default::default() }))
            .await
            .unwrap()
    };
    let hub = soon(connect(planner, None).await.hub()).await.unwrap();
    soon(connect(agent, Some("eu".into())).await.link("eu").unwrap().publish_events(&batch(3)))
        .await
        .unwrap();
    assert_eq!(take(&mut hub.inbox(1).await.unwrap()).await, ("eu".into(), 3));
}

#[test]
fn clusters_that_would_share_a_password_are_refused() {
    assert!(permissions("default", &["eu-1".into(), "EU_1".into()], Login::Password).is_err());
    assert!(permissions("default", &["*".into()], Login::Certificate).is_err());
}

#[tokio::test]
async fn a_reply_that_is_steered_to_another_cluster_does_not_make_it_list_again() {
    let server = Server::start();
    let hub = soon(server.bus(None).await.hub()).await.unwrap();
    let victim = server.bus(Some("us")).await.link("us").unwrap();
    let (mut relists, mut orders) = (victim.relist_requests().await.unwrap(), victim.orders().await.unwrap());
    let mut inbox = hub.inbox(1).await.unwrap();
    assert!(matches!(soon(inbox.next()).await.unwrap().message, Uplink::Executor(_)));

    let agent = server.user("agent-eu-1").await.0;
    agent
        .publish_with_reply("salve.default.events.eu-1", "salve.default.relist.us", "x".into())
        .await
        .unwrap();
    soon(inbox.next()).await.unwrap();
    hub.send_order("us", &Order::Cancel(Uuid::max()), &Trace::default()).await.unwrap();
    soon(orders.next()).await.unwrap();
    assert_eq!(futures::FutureExt::now_or_never(relists.next()), None);
    hub.request_relist("us").await.unwrap();
    assert_eq!(soon(relists.next()).await, Some(()));
}

#[tokio::test]
async fn an_account_that_requires_limits_is_an_error_without_them_and_works_with_them() {
    let account = "accounts { A { jetstream { max_file: 1G, max_bytes_required: true }, users: [{user: planner, password: secret}] } }";
    let nats = Nats::builder().config(account).start();
    let hub = async |bytes_max| {
        let options =
            NatsOptions { url: nats.url(), password: Some("secret".into()), bytes_max, ..Default::default() };
        soon(Bus::connect(options).await.unwrap().hub()).await
    };
    let refusal = hub(None).await.err().unwrap().to_string();
    assert!(refusal.contains("--nats-max-size"), "{refusal}");
    assert!(hub(Some(256 << 20)).await.unwrap().shared().unwrap().claim("me").await.unwrap());
}
