//! Background loops that stand in for controllers.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::time::rest_after;

const PAUSE: Duration = Duration::from_millis(200);

/// Runs a step again and again until dropped. A panic in the step fails the test at the drop.
#[must_use = "a model stops when it is dropped"]
pub struct Model {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl Model {
    pub fn run(mut step: impl FnMut() + Send + 'static) -> Self {
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            loop {
                let began = Instant::now();
                step();
                if stopped.recv_timeout(PAUSE + rest_after(began)) != Err(RecvTimeoutError::Timeout) {
                    break;
                }
            }
        });
        Self { stop, thread: Some(thread) }
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        let _ = self.stop.send(());
        let ended_well = self.thread.take().is_some_and(|thread| thread.join().is_ok());
        assert!(ended_well || thread::panicking(), "a model panicked");
    }
}
