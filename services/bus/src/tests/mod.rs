mod contract;
mod credentials;
mod shared;
mod trust;

use std::time::Duration;

use salve_proto::Timestamp;
use salve_proto::wire::{Event, EventBatch};
use uuid::Uuid;

use crate::{Bus, Inbox, NatsOptions, Uplink, cluster_name, names};

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), future).await.expect("it took over two minutes")
}

async fn connect(url: String, replicas: usize) -> Bus {
    soon(Bus::connect(NatsOptions { url, replicas, ..Default::default() })).await.unwrap()
}

fn batch(seq: u64) -> EventBatch {
    EventBatch { incarnation: Uuid::nil(), seq, sent_at: Timestamp::default(), events: vec![Event::Started] }
}

/// Acknowledges the next batch of events, and says whose and which it was.
async fn take(inbox: &mut Inbox) -> (String, u64) {
    loop {
        let arrival = soon(inbox.next()).await.unwrap();
        arrival.receipt.ack();
        if let Uplink::Events(batch) = arrival.message {
            return (arrival.cluster.to_string(), batch.seq);
        }
    }
}

#[test]
fn no_text_can_widen_a_subject() {
    let arn = format!("arn:aws:eks:eu-west-1:{}:cluster/prod", "1".repeat(60));
    for text in ["", "a.b", "*", ">", "a b", "a\r\nPUB x", "_fleet", "é", &arn] {
        assert!(Bus::in_process().link(text).is_err(), "{text:?}");
        assert!(names::checked(&cluster_name(text)).is_ok(), "{text:?}");
    }
    assert_eq!(cluster_name("admin@eu-1"), "admin-eu-1");
    assert!(cluster_name(&arn).ends_with("cluster-prod"));
}
