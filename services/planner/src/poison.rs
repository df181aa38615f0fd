//! What is recorded in place of an input that has made the engine panic.

use salve_proto::wire::{Event, Feed, Input, Key, Kind};

/// `None` for an input that the planner cannot do without. A kind that has lost an event holds what depends on it, and pages.
pub(crate) fn stand_in(input: &Input) -> Option<Input> {
    let (cluster, event) = match input {
        Input::Event { cluster, event } => (cluster.clone(), event),
        Input::Result(_) | Input::Request(_) | Input::Disruption(_) => return Some(Input::Tick),
        _ => return None,
    };
    let (feed, what) = match event {
        Event::Upsert(object) => (feed_of(&object.meta.key()), object.meta.key().to_string()),
        Event::Delete(key) => (feed_of(key), key.to_string()),
        Event::ListEnd(feed) => (feed.clone(), "one of them".to_owned()),
        _ => return None,
    };
    let cause = format!(
        "Salve broke down on {what}, as the planner's log shows. Report this, remove that object, and restart the planner and the watcher"
    );
    Some(Input::Event { cluster, event: Event::Lost { feed, cause } })
}

fn feed_of(key: &Key) -> Feed {
    if matches!(key.kind, Kind::Node | Kind::Remediation) {
        Feed::within(key.kind, &key.namespace)
    } else {
        Feed::of(key.kind)
    }
}
