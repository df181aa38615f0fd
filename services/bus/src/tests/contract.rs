//! What both buses promise.

use std::collections::BTreeSet;

use salve_proto::OutcomeKind;
use salve_proto::wire::{CommandResult, Event, Feed, Kind, Order, Playbook, Subject, codec};
use uuid::Uuid;

use super::{batch, connect, soon, take};
use crate::names::Up;
use crate::{Bus, BusError, MAX_BATCH_BYTES, Packet, Trace, Uplink, WINDOW};

macro_rules! on_both_buses {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn in_process() {
                super::$test(crate::Bus::in_process()).await;
            }

            #[tokio::test]
            async fn jetstream() {
                let nats = salve_lab::Nats::single();
                super::$test(super::connect(nats.url(), 1).await).await;
            }
        }
    )+};
}

on_both_buses!(
    what_was_not_acknowledged_comes_again_in_order,
    orders_reach_only_their_cluster_with_their_trace,
    a_flood_puts_only_a_window_before_another_cluster,
    unusable_messages_are_set_aside_and_block_nothing,
);

async fn what_was_not_acknowledged_comes_again_in_order(bus: Bus) {
    let (hub, link) = (bus.hub().await.unwrap(), bus.link("eu").unwrap());
    for seq in 0..4 {
        link.publish_events(&batch(seq)).await.unwrap();
    }
    let mut first = hub.inbox(1).await.unwrap();
    assert_eq!(take(&mut first).await, ("eu".into(), 0));
    drop(soon(first.next()).await);
    drop(first);

    let mut second = hub.inbox(2).await.unwrap();
    let mut seen = Vec::new();
    while seen.last() != Some(&3) {
        seen.push(take(&mut second).await.1);
    }
    // An ack may still be on its way, which is why delivery is only at least once.
    assert!(seen == [1, 2, 3] || seen == [0, 1, 2, 3], "{seen:?}");
}

async fn orders_reach_only_their_cluster_with_their_trace(bus: Bus) {
    let hub = bus.hub().await.unwrap();
    let mut inbox = hub.inbox(1).await.unwrap();
    let (eu, us) = (bus.link("eu").unwrap(), bus.link("us").unwrap());
    let mut relists = eu.relist_requests().await.unwrap();
    let (mut eu_orders, mut us_orders) = (eu.orders().await.unwrap(), us.orders().await.unwrap());
    let mut ready = BTreeSet::new();
    while ready.len() < 2 {
        let arrival = soon(inbox.next()).await.unwrap();
        assert!(
            matches!(arrival.message, Uplink::Executor(hello) if hello.knows == *salve_proto::wire::Vocabulary::own())
        );
        ready.insert(arrival.cluster);
    }

    let mut headers = async_nats::HeaderMap::new();
    headers.insert("traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01");
    let trace = Trace::from_headers(Some(&headers));
    let (for_eu, for_us) = (Order::Cancel(Uuid::from_u128(1)), Order::Cancel(Uuid::from_u128(2)));
    hub.send_order("eu", &for_eu, &trace).await.unwrap();
    hub.send_order("us", &for_us, &Trace::default()).await.unwrap();
    hub.request_relist("eu").await.unwrap();

    let order = soon(eu_orders.next()).await.unwrap();
    assert!(!trace.is_empty());
    assert_eq!((order.message, order.trace), (for_eu, trace));
    assert_eq!(soon(us_orders.next()).await.unwrap().message, for_us);
    assert_eq!(soon(relists.next()).await, Some(()));
}

async fn a_flood_puts_only_a_window_before_another_cluster(bus: Bus) {
    const FLOOD: u64 = 10 * WINDOW as u64;
    let (hub, loud) = (bus.hub().await.unwrap(), bus.link("loud").unwrap());
    let (published, mut progress) = tokio::sync::watch::channel(0);
    tokio::spawn(async move {
        for seq in 0..FLOOD {
            loud.publish_events(&batch(seq)).await.unwrap();
            published.send_replace(seq + 1);
        }
    });
    soon(progress.wait_for(|&count| count >= WINDOW as u64)).await.unwrap();
    // Each of these round trips gives the flood a turn, which it must not be able to use.
    for seq in 0..8 {
        bus.link("other").unwrap().publish_events(&batch(seq)).await.unwrap();
        tokio::task::yield_now().await;
    }
    bus.link("quiet").unwrap().publish_events(&batch(0)).await.unwrap();

    let mut inbox = hub.inbox(1).await.unwrap();
    let mut order = Vec::new();
    while order.last() != Some(&("loud".to_owned(), FLOOD - 1)) {
        order.push(take(&mut inbox).await);
    }
    // On NATS a trickle gets through while the planner is silent, so a slow machine sees a few more.
    let waited = order.iter().position(|taken| *taken == ("quiet".into(), 0)).unwrap();
    assert!((WINDOW + 8..WINDOW + 12).contains(&waited), "{order:?}");
    let flood: BTreeSet<_> = order.iter().filter(|(cluster, _)| cluster == "loud").collect();
    assert_eq!(flood.len() as u64, FLOOD, "waiting loses nothing");
}

async fn unusable_messages_are_set_aside_and_block_nothing(bus: Bus) {
    let (hub, link) = (bus.hub().await.unwrap(), bus.link("eu").unwrap());
    let foreign = CommandResult {
        id: Uuid::nil(),
        cluster: "us".into(),
        target: Subject::new(Playbook::Machines, "us", "Node", "", "n1"),
        uid: Default::default(),
        action: "cordon".into(),
        outcome: OutcomeKind::Done,
        needs_person: false,
        message: String::new(),
    };
    let cases = [
        (Up::Events, vec![codec::BUS.newest, 0xff], "malformed"),
        (Up::Events, b"{\"hello\": 1}".to_vec(), "malformed"),
        (Up::Events, Vec::new(), "malformed"),
        (Up::Events, vec![codec::BUS.newest + 1, 0], "newer-version"),
        (Up::Events, vec![codec::BUS.newest; MAX_BATCH_BYTES + 1], "oversized"),
        (Up::Results, codec::encode(&foreign).unwrap(), "wrong-cluster"),
    ];
    let mut inbox = hub.inbox(1).await.unwrap();
    for (kind, payload, reason) in cases {
        link.store(kind, Packet { payload: payload.into(), trace: Trace::default() }).await;
        let arrival = soon(inbox.next()).await.unwrap();
        assert!(matches!(&arrival.message, Uplink::SetAside(why) if why.reason == reason), "{reason}");
        arrival.receipt.ack();
    }
    let mut huge = batch(0);
    huge.events.push(Event::Lost { feed: Feed::of(Kind::Node), cause: "x".repeat(MAX_BATCH_BYTES) });
    assert!(matches!(link.publish_events(&huge).await, Err(BusError::TooLarge(_))));
    link.publish_events(&batch(5)).await.unwrap();
    assert_eq!(take(&mut inbox).await, ("eu".into(), 5));
}

#[tokio::test]
async fn a_replicated_stream_keeps_a_flood_in_order_through_the_loss_of_its_leader() {
    let mut nats = salve_lab::Nats::cluster();
    let bus = connect(nats.urls(), 3).await;
    let (hub, link) = (soon(bus.hub()).await.unwrap(), bus.link("eu").unwrap());
    tokio::spawn(async move {
        for seq in 0..200 {
            link.publish_events(&batch(seq)).await.unwrap();
        }
    });
    let leader = salve_lab::wait_for("the leader of the events stream", || {
        let accounts = nats.monitor(0, "jsz?streams=true")?;
        let streams = accounts["account_details"][0]["stream_detail"].as_array()?;
        let events = streams.iter().find(|stream| stream["name"] == "salve-default-events")?;
        events["cluster"]["leader"].as_str()?.strip_prefix("nats-")?.parse::<usize>().ok()
    });
    let (mut inbox, mut next) = (hub.inbox(1).await.unwrap(), 0);
    while next < 200 {
        let (_, seq) = take(&mut inbox).await;
        assert!(seq <= next, "batch {seq} came before batch {next}");
        if seq == next {
            next += 1;
            match next {
                70 => nats.node(leader).kill(),
                130 => nats.node(leader).restart(),
                _ => {}
            }
        }
    }
}

#[tokio::test]
async fn a_client_that_ignores_the_window_is_bounded_by_the_stream() {
    let nats = salve_lab::Nats::single();
    let bus = connect(nats.url(), 1).await;
    let (hub, client) = (bus.hub().await.unwrap(), async_nats::connect(nats.url()).await.unwrap());
    let message = |seq| bytes::Bytes::from(codec::encode(&batch(seq)).unwrap());
    for seq in 0..2000 {
        client.publish("salve.default.events.loud", message(seq)).await.unwrap();
    }
    soon(client.request("salve.default.events.loud", message(2000))).await.unwrap();
    bus.link("quiet").unwrap().publish_events(&batch(0)).await.unwrap();
    let (mut inbox, mut ahead) = (hub.inbox(1).await.unwrap(), 0);
    while take(&mut inbox).await.0 == "loud" {
        ahead += 1;
    }
    assert_eq!(ahead, 1024);
}
