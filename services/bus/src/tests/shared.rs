//! The fence, the lease and the feed, on real servers.

use std::time::Duration;

use salve_lab::Nats;
use uuid::Uuid;

use super::{connect, soon};
use crate::{Appended, Bus, BusError, FeedCursor, NatsOptions, Shared, Stored};

async fn planner(nats: &Nats, replicas: usize) -> Shared {
    soon(connect(nats.urls(), replicas).await.hub()).await.unwrap().shared().unwrap().clone()
}

async fn with_retries<T>(call: impl AsyncFn() -> Result<T, BusError>) -> T {
    soon(async {
        loop {
            match call().await {
                Ok(value) => return value,
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            }
        }
    })
    .await
}

fn entry(text: &'static str) -> Stored {
    Stored { journal: Uuid::from_u128(1), bytes: text.into() }
}

#[tokio::test]
async fn of_racing_writers_exactly_one_commits_each_entry() {
    let nats = Nats::cluster();
    let planners = [planner(&nats, 3).await, planner(&nats, 3).await, planner(&nats, 3).await];
    for number in 1..=30 {
        let race =
            planners.iter().map(|it| with_retries(async move || it.append(number, &entry("same")).await));
        let results = futures::future::join_all(race).await;
        assert_eq!(results.iter().filter(|result| **result == Appended::Committed).count(), 1);
    }
}

#[tokio::test]
async fn a_repeated_append_is_not_mistaken_for_a_fence() {
    let nats = Nats::single();
    let shared = planner(&nats, 1).await;
    let append = async |number, text| with_retries(async || shared.append(number, &entry(text)).await).await;
    assert_eq!(append(1, "one").await, Appended::Committed);
    assert_eq!(append(1, "one").await, Appended::Committed);
    assert_eq!(append(1, "other").await, Appended::Fenced);
    assert_eq!(append(3, "beyond the end").await, Appended::Fenced);
    assert_eq!(shared.bounds().await.unwrap(), (1, 1));
}

#[tokio::test]
async fn the_lease_has_one_holder_until_it_is_released() {
    let nats = Nats::single();
    let shared = planner(&nats, 1).await;
    assert!(shared.claim("a").await.unwrap());
    shared.release("b").await.unwrap();
    assert!(!shared.claim("b").await.unwrap());
    assert!(shared.claim("a").await.unwrap());
    shared.release("a").await.unwrap();
    assert!(shared.claim("b").await.unwrap());
}

#[tokio::test]
async fn trimming_leaves_the_snapshot_that_the_rest_begins_at() {
    let nats = Nats::single();
    let shared = planner(&nats, 1).await;
    shared.begin_at(11).await.unwrap();
    for number in 11..=14 {
        assert_eq!(
            with_retries(async || shared.append(number, &entry("x")).await).await,
            Appended::Committed
        );
    }
    let large: Vec<u8> = (0..1_200_000u32).map(|at| (at % 251) as u8).collect();
    with_retries(async || shared.trim(12, "small".into()).await).await;
    assert_eq!(shared.snapshot(12).await.unwrap().unwrap(), b"small");
    with_retries(async || shared.trim(14, large.clone().into()).await).await;
    assert_eq!(shared.bounds().await.unwrap(), (14, 14));
    assert!(shared.snapshot(14).await.unwrap() == Some(large));
    assert_eq!(shared.snapshot(12).await.unwrap(), None);
}

#[tokio::test]
async fn the_feed_resumes_where_it_ended_and_shuts_out_the_old_writer() {
    let nats = Nats::single();
    let shared = planner(&nats, 1).await;
    let (mut old, mut new) = (shared.feed(), shared.feed());
    let (subject, cursor) =
        (|| "salve.default.heads".to_owned(), |seq| FeedCursor { journal: Uuid::max(), seq });
    assert_eq!(old.resume().await.unwrap(), None);
    old.publish(subject(), cursor(4), "{}".into()).await.unwrap();
    assert_eq!(new.resume().await.unwrap(), Some(cursor(4)));
    new.publish(subject(), cursor(9), "{}".into()).await.unwrap();
    assert!(old.publish(subject(), cursor(9), "{}".into()).await.is_err());
}

#[tokio::test]
async fn a_server_with_a_broken_fence_is_refused() {
    let nats = Nats::old();
    let refused = soon(Bus::connect(NatsOptions { url: nats.url(), ..Default::default() })).await;
    let message = refused.err().unwrap().to_string();
    assert!(message.contains("version 2.9") && message.contains("2.10 or newer"), "{message}");
}
