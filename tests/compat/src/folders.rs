use salve_journal::Journal;
use salve_planner::{Core, FeedBody, FeedEvent, History};
use salve_proto::wire::Input;
use salve_proto::{CloudEvent, Decision, JournalHead, Outcome, Span};
use serde_json::{Value, from_value, json};
use uuid::Uuid;

use crate::corpus::Folder;
use crate::json::assert_kept;
use crate::replay::assert_reproduced;

#[test]
fn every_folder_replays_and_explains() {
    for folder in Folder::all() {
        let (name, copy) = (&folder.name, folder.unpack());
        let history = History::open(copy.path()).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(assert_reproduced(name, &history) > 0, "{name}");
        let last = history.decisions(0).last().expect(name).unwrap();
        let by_id = history.explain(&last.id.to_string(), None).unwrap();
        assert_eq!(by_id[0].decision.as_ref(), Some(&last), "{name}");
        let by_name = history.explain(&last.target.name, Some(&last.cluster)).unwrap();
        assert!(by_name.iter().any(|explanation| explanation.target == last.target), "{name}");
    }
}

#[test]
fn a_new_planner_leads_on_from_every_folder() {
    for folder in Folder::all() {
        let (name, copy) = (&folder.name, folder.unpack());
        let mut journal = Journal::open(copy.path(), Uuid::nil()).expect(name);
        let history = History::of(journal.reader());
        let (head, mut core) = (history.head(), Core::recover(&journal.reader()).expect(name));
        let (epoch, now) = (core.epoch(), head.time + Span::minutes(1));
        let views =
            core.engine().views().map(|(cluster, _)| Input::View { cluster: cluster.clone(), fresh: true });
        core.lead(views.collect(), now);
        core.step(now, &mut journal).expect(name);
        core.step(now + Span::minutes(30), &mut journal).expect(name);
        assert!(core.epoch() > epoch && history.head().seq > head.seq, "{name}");
        assert_eq!(history.head().journal, head.journal, "{name}");

        let recovered = Core::recover(&journal.reader()).expect(name);
        assert!(recovered.engine().snapshot().unwrap() == core.engine().snapshot().unwrap(), "{name}");
        assert_reproduced(name, &history);
    }
}

#[test]
fn every_folder_gives_the_feed_that_it_gave() {
    for folder in Folder::all() {
        let (name, copy, frozen) = (&folder.name, folder.unpack(), folder.feed());
        let history = History::open(copy.path()).expect(name);
        let mut events: Vec<FeedEvent> = history.events(0).map(Result::unwrap).collect();
        events.push(FeedEvent { seq: history.head().seq, body: FeedBody::Head(history.head()) });
        assert_eq!(events.len(), frozen.len(), "{name}");
        for (event, frozen) in events.into_iter().zip(frozen) {
            let published: Value = event.to_json("default").parse().unwrap();
            assert_kept(name, &frozen, &json!({"subject": event.subject("default"), "event": published}));
            assert_eq!(read_as_a_subscriber(frozen["event"].clone()).expect(name), event.body, "{name}");
        }
    }
}

fn read_as_a_subscriber(event: Value) -> serde_json::Result<FeedBody> {
    Ok(match event["type"].as_str() {
        Some("dev.salve.decision") => FeedBody::Decision(from_value::<CloudEvent<Decision>>(event)?.data),
        Some("dev.salve.outcome") => FeedBody::Outcome(from_value::<CloudEvent<Outcome>>(event)?.data),
        _ => FeedBody::Head(from_value::<CloudEvent<JournalHead>>(event)?.data),
    })
}
