//! Elects the leader. The lease only keeps planners from fighting; what makes one safe is the stream's sequence check.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use salve_bus::{LEASE, Shared};
use tokio::sync::{Notify, watch};
use uuid::Uuid;

use crate::error::Error;

const RENEW_EVERY: Duration = Duration::from_secs(1);
const TRY_EVERY: Duration = Duration::from_millis(250);
/// A planner whose thread hangs this long, say on its disk, leaves the lead to another.
const STUCK_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Lease {
    shared: Shared,
    holder: Arc<str>,
    standing: Arc<Notify>,
    state: Arc<Mutex<State>>,
    last_turn: watch::Sender<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unknown,
    Anothers,
    HeldUntil(Instant),
}

impl Lease {
    /// The holder is the data folder, so a planner that restarts need not wait for its own lease to run out.
    pub fn new(shared: Shared, data_dir: &Path) -> Result<Self, Error> {
        let path = data_dir.join("planner");
        let identity = || {
            if fs::metadata(&path).map_or(true, |file| file.len() == 0) {
                fs::write(&path, Uuid::new_v4().to_string())?;
            }
            // A copy of the folder has another inode, and a clone of the disk is on another host.
            let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
            Ok(format!("{} {} {}", host.trim(), fs::read_to_string(&path)?, fs::metadata(&path)?.ino()))
        };
        let holder = identity().map_err(Error::io(format!("use {}", path.display())))?.into();
        Ok(Self {
            shared,
            holder,
            standing: Arc::default(),
            last_turn: watch::Sender::new(Instant::now()),
            state: Arc::new(Mutex::new(State::Unknown)),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of the lease's state panics")
    }

    /// Joins the election, which a planner does once it has caught up.
    pub fn stand(&self) {
        self.standing.notify_one();
    }

    /// The planner's thread asks at every turn, which also shows that it is at work.
    pub fn may_lead(&self) -> bool {
        self.last_turn.send_replace(Instant::now());
        self.is_held()
    }

    fn is_held(&self) -> bool {
        matches!(*self.state(), State::HeldUntil(until) if Instant::now() < until)
    }

    pub fn is_anothers(&self) -> bool {
        *self.state() == State::Anothers
    }

    pub async fn keep(self) {
        self.standing.notified().await;
        loop {
            if self.last_turn.borrow().elapsed() > STUCK_AFTER {
                self.release().await;
                tokio::time::sleep(TRY_EVERY).await;
                continue;
            }
            let asked = Instant::now();
            let claimed = self.shared.claim(&self.holder).await;
            match &claimed {
                Ok(true) => *self.state() = State::HeldUntil(asked + LEASE),
                Ok(false) => *self.state() = State::Anothers,
                Err(error) if self.is_held() => tracing::debug!("{error}"),
                Err(_) => self.shared.refresh().await,
            }
            tokio::time::sleep(if matches!(claimed, Ok(true)) { RENEW_EVERY } else { TRY_EVERY }).await;
        }
    }

    /// Saves the next leader the wait.
    pub async fn release(&self) {
        if self.is_held() {
            *self.state() = State::Unknown;
            let _ = tokio::time::timeout(Duration::from_secs(2), self.shared.release(&self.holder)).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use salve_bus::{Bus, NatsOptions};

    use super::*;
    use crate::tests::service::until;

    #[tokio::test]
    async fn a_stuck_planner_gives_up_the_lease() {
        let (nats, dir) = (salve_lab::Nats::single(), salve_lab::scratch());
        let bus = Bus::connect(NatsOptions { url: nats.url(), ..Default::default() }).await.unwrap();
        let shared = bus.hub().await.unwrap().shared().unwrap().clone();
        let lease = Lease::new(shared.clone(), dir.path()).unwrap();
        lease.stand();
        tokio::spawn(lease.clone().keep());
        until(async || lease.may_lead()).await;
        lease.last_turn.send_modify(|turn| *turn -= STUCK_AFTER);
        until(async || !lease.is_held()).await;
        until(async || shared.claim("standby").await.unwrap_or(false)).await;
        assert!(!lease.may_lead());
    }
}
