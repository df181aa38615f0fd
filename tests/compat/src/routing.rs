//! What pages are routed by, at the end of a transcript.

use salve_engine::Engine;
use salve_planner::{Batch, Recorded};
use salve_proto::Timestamp;
use salve_proto::wire::Mode;
use salve_transcripts::Transcript;

#[test]
fn a_long_hold_has_the_mode_and_the_labels_of_the_step_that_it_holds() {
    let transcript = Transcript::all().unwrap().into_iter().find(|it| it.name == "report::routing").unwrap();
    let journal = transcript.run().unwrap().journal;
    let (mut engine, mut now) = (Engine::new(journal.id()), Timestamp::default());
    for batch in journal.entries().iter().map(|entry| Batch::decode(entry).unwrap()) {
        now = batch.at;
        for (seq, record) in batch.numbered() {
            engine.apply(seq, now, record);
        }
    }
    for (name, zone) in [("workers-0", Some("b")), ("workers", None)] {
        let (ruling, _) = engine.rulings().find(|(ruling, _)| ruling.subject.name == name).unwrap();
        let routing = engine.routing(ruling, now);
        assert_eq!((routing.mode, routing.zone.as_deref()), (Mode::Observe, zone), "{name}");
        assert_eq!(routing.policy_labels["team"], "storage", "{name}");
    }
}
