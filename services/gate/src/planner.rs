//! The gate's line to the planner, and what it last heard there.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use salve_bus::Link;
use salve_proto::wire::Object;
use salve_proto::wire::gate::{Eviction, Question, Reply};
use tokio::sync::{oneshot, watch};
use uuid::Uuid;

const FILES_ASKED_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(500);

pub(crate) struct Heard {
    pub observes: bool,
    pub policies: Vec<Object>,
}

#[derive(Default)]
pub(crate) struct Planner {
    link: OnceLock<Link>,
    waiting: Mutex<HashMap<Uuid, oneshot::Sender<Reply>>>,
    pub heard: watch::Sender<Option<Heard>>,
}

impl Planner {
    /// Never returns while the bus is open.
    pub async fn listen(&self, link: Link) {
        let mut replies = loop {
            match link.replies().await {
                Ok(replies) => break replies,
                Err(error) => tracing::warn!("the gate cannot hear the planner: {error}"),
            }
            tokio::time::sleep(FILES_ASKED_EVERY).await;
        };
        let _ = self.link.set(link);
        let deliver = async {
            while let Some(reply) = replies.next().await {
                if let Some(asker) = self.waiting().remove(&reply.id) {
                    let _ = asker.send(reply);
                }
            }
        };
        tokio::join!(deliver, self.follow_files());
    }

    async fn follow_files(&self) {
        let mut patience = RETRY_AFTER;
        loop {
            let next = tokio::time::Instant::now() + patience;
            if let Ok(Some(Reply { observes, policies, .. })) =
                tokio::time::timeout_at(next, self.ask(None)).await
            {
                self.heard.send_replace(Some(Heard { observes, policies }));
                tokio::time::sleep(FILES_ASKED_EVERY).await;
            } else {
                tokio::time::sleep_until(next).await;
                patience = (patience * 2).min(FILES_ASKED_EVERY);
            }
        }
    }

    /// `None` if it could not be sent. A planner that is away never replies, so the caller must give up in time.
    pub async fn ask(&self, eviction: Option<Eviction>) -> Option<Reply> {
        let (link, id, (asker, reply)) = (self.link.get()?, Uuid::new_v4(), oneshot::channel());
        {
            let mut waiting = self.waiting();
            waiting.retain(|_, asker| !asker.is_closed());
            waiting.insert(id, asker);
        }
        link.ask(&Question { id, eviction }).await.ok()?;
        reply.await.ok()
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<Uuid, oneshot::Sender<Reply>>> {
        self.waiting.lock().expect("no holder of the map panics")
    }
}
