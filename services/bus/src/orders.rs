//! The orders that one executor is to follow. Each goes to one of a cluster's executors, and a command that is sent again may go to another.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::BoxStream;
use salve_proto::Timestamp;
use salve_proto::wire::{Order, codec};
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::{Packet, Traced};

/// Both copies of one message come within this.
const SAME_MESSAGE: Duration = Duration::from_secs(1);
/// By then the other executor has stopped working on a command, or has died.
const LEFT_TO_ANOTHER: Duration = Duration::from_secs(150);

pub struct Orders {
    given: BoxStream<'static, Packet>,
    overheard: BoxStream<'static, Packet>,
    commands: BTreeMap<Uuid, Heard>,
    _announcer: JoinSet<()>,
}

struct Heard {
    first: Instant,
    is_own: bool,
}

impl Orders {
    pub(crate) fn new(
        given: BoxStream<'static, Packet>,
        overheard: BoxStream<'static, Packet>,
        announcer: JoinSet<()>,
    ) -> Self {
        Self { given, overheard, commands: BTreeMap::new(), _announcer: announcer }
    }

    /// Cancel-safe.
    pub async fn next(&mut self) -> Option<Traced<Order>> {
        loop {
            // A command that is given is taken first, so that a slow reader never mistakes it for another's.
            let (Packet { payload, trace }, is_given) = tokio::select! {
                biased;
                packet = self.given.next() => (packet?, true),
                packet = self.overheard.next() => (packet?, false),
            };
            match codec::decode(&payload) {
                Ok(message) if self.is_to_follow(&message, is_given) => {
                    return Some(Traced { message, trace });
                }
                Err(error) if is_given => tracing::warn!("passing over an order: {error}"),
                _ => {}
            }
        }
    }

    /// Knowing nothing of another's work on a command that has expired, this executor would report that nothing ran.
    fn is_to_follow(&mut self, order: &Order, is_given: bool) -> bool {
        match order {
            Order::Command { command, .. } => {
                self.commands.retain(|_, heard| heard.first.elapsed() < 4 * LEFT_TO_ANOTHER);
                let heard =
                    self.commands.entry(command.id).or_insert(Heard { first: Instant::now(), is_own: false });
                // While it can still run, it is taken: NATS goes on giving orders to an executor whose node has died.
                let is_anothers = (SAME_MESSAGE..LEFT_TO_ANOTHER).contains(&heard.first.elapsed());
                heard.is_own |= is_given && (!is_anothers || Timestamp::now() <= command.expires);
                is_given && heard.is_own
            }
            Order::Cancel(id) => is_given || self.commands.get(id).is_some_and(|heard| heard.is_own),
            Order::Report(_) | Order::Notice(_) => is_given,
        }
    }
}

#[cfg(test)]
mod tests {
    use salve_proto::wire::{Command, Effect, Playbook, Subject};

    use super::*;

    #[tokio::test]
    async fn an_expired_command_and_its_cancellation_stay_with_the_executor_that_got_it_first() {
        let (cluster, uid, action, expires) = Default::default();
        let target = Subject::new(Playbook::Machines, "eu", "Node", "", "n1");
        let command = Command {
            id: Uuid::max(),
            cluster,
            target,
            uid,
            action,
            restorative: false,
            effect: Effect::Unused,
            expires,
        };
        let (command, cancel) =
            (Order::Command { command: command.into(), epoch: 1 }, Order::Cancel(Uuid::max()));
        let [mut first, mut second] = [(); 2].map(|()| {
            Orders::new(futures::stream::empty().boxed(), futures::stream::empty().boxed(), JoinSet::new())
        });
        assert!(!first.is_to_follow(&command, false) && first.is_to_follow(&command, true));
        assert!(!second.is_to_follow(&command, false));

        second.commands.get_mut(&Uuid::max()).unwrap().first -= 5 * SAME_MESSAGE;
        assert!(!second.is_to_follow(&command, true));
        assert!(first.is_to_follow(&cancel, false) && !second.is_to_follow(&cancel, false));

        let Order::Command { mut command, epoch } = command else { unreachable!() };
        command.expires = Timestamp::now() + salve_proto::Span::hours(1);
        assert!(second.is_to_follow(&Order::Command { command, epoch }, true));
    }
}
