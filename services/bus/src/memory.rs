//! The bus inside one process. It keeps the promises of the NATS one, for as long as the process lives.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use futures::StreamExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::stream::BoxStream;
use salve_proto::Name;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};

use crate::names::{Down, Up};
use crate::{Arrival, Packet, Receipt, WINDOW};

#[derive(Default)]
pub(crate) struct Memory {
    state: Mutex<State>,
    stored: Notify,
}

#[derive(Default)]
struct State {
    waiting: BTreeMap<u64, Waiting>,
    stored: u64,
    windows: BTreeMap<(Up, Name), Arc<Semaphore>>,
    listeners: BTreeMap<(Down, Name), UnboundedSender<Packet>>,
    planner: Option<UnboundedSender<(Name, Packet)>>,
}

struct Waiting {
    kind: Up,
    cluster: Name,
    packet: Packet,
    _place: OwnedSemaphorePermit,
}

impl Memory {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder of the bus panics")
    }

    pub async fn store(&self, kind: Up, cluster: &Name, packet: Packet) {
        let new_window = || Arc::new(Semaphore::new(WINDOW));
        let window = self.state().windows.entry((kind, cluster.clone())).or_insert_with(new_window).clone();
        let place = window.acquire_owned().await.expect("windows are never closed");
        let mut state = self.state();
        state.stored += 1;
        let number = state.stored;
        state.waiting.insert(number, Waiting { kind, cluster: cluster.clone(), packet, _place: place });
        self.stored.notify_waiters();
    }

    pub async fn deliver(self: Arc<Self>, inbox: mpsc::Sender<Arrival>) {
        let mut from = 0;
        loop {
            let stored = self.stored.notified();
            let copy =
                |(&number, it): (&u64, &Waiting)| (number, it.kind, it.cluster.clone(), it.packet.clone());
            let next = self.state().waiting.range(from..).next().map(copy);
            let Some((number, kind, cluster, packet)) = next else {
                stored.await;
                continue;
            };
            from = number + 1;
            let memory = self.clone();
            let receipt = Receipt(Box::new(move || {
                memory.state().waiting.remove(&number);
            }));
            if inbox.send(Arrival::decode(kind, &cluster, packet, receipt)).await.is_err() {
                return;
            }
        }
    }

    pub fn subscribe(&self, kind: Down, cluster: &Name) -> BoxStream<'static, Packet> {
        let (sender, packets) = unbounded();
        self.state().listeners.insert((kind, cluster.clone()), sender);
        packets.boxed()
    }

    pub fn questions(&self) -> BoxStream<'static, (Name, Packet)> {
        let (sender, questions) = unbounded();
        self.state().planner = Some(sender);
        questions.boxed()
    }

    pub fn ask(&self, cluster: Name, packet: Packet) {
        if let Some(planner) = &self.state().planner {
            let _ = planner.unbounded_send((cluster, packet));
        }
    }

    pub fn send(&self, kind: Down, cluster: Name, packet: Packet) {
        if let Some(listener) = self.state().listeners.get(&(kind, cluster)) {
            // A listener that has gone misses it, as on NATS.
            let _ = listener.unbounded_send(packet);
        }
    }
}
