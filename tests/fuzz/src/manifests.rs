//! A file's bytes, through the reader, every projection and `check`, to the journal's encoding.

use salve_adapters::{input, saved_events};
use salve_proto::wire::{Event, codec};

pub fn check(bytes: &[u8]) {
    let Ok(documents) = input::parse("fuzz", bytes) else { return };
    let checked = salve_adapters::check(&documents);
    assert!(checked.problems.iter().all(|problem| problem.to_string().starts_with("fuzz")));
    if let Ok(events) = saved_events(&documents, &[], Default::default()) {
        assert_eq!(codec::decode::<Vec<Event>>(&codec::encode(&events).unwrap()).unwrap(), events);
    }
}
