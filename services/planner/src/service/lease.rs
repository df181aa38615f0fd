//! Elects the leader. The lease only keeps planners from fighting; what makes one safe is the stream's sequence check.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use salve_bus::{LEASE, Shared};
use tokio::sync::Notify;
use uuid::Uuid;

use crate::Error;

const RENEW_EVERY: Duration = Duration::from_secs(1);
const TRY_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub(super) struct Lease {
    shared: Shared,
    holder: Arc<str>,
    standing: Arc<Notify>,
    state: Arc<Mutex<State>>,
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
        Ok(Self { shared, holder, standing: Arc::default(), state: Arc::new(Mutex::new(State::Unknown)) })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of the lease's state panics")
    }

    /// Joins the election, which a planner does once it has caught up.
    pub fn stand(&self) {
        self.standing.notify_one();
    }

    pub fn is_held(&self) -> bool {
        matches!(*self.state(), State::HeldUntil(until) if Instant::now() < until)
    }

    pub fn is_anothers(&self) -> bool {
        *self.state() == State::Anothers
    }

    pub async fn keep(self) {
        self.standing.notified().await;
        loop {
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
            let _ = tokio::time::timeout(Duration::from_secs(2), self.shared.release(&self.holder)).await;
        }
    }
}
