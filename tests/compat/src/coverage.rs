//! The corpus holds all of format 1, and today's types still begin as format 1's did.

use std::collections::BTreeSet;

use salve_engine::Engine;
use salve_proto::wire::codec::{self, FORMAT_1, Layout, Term};
use salve_proto::wire::{EventBatch, Hello, Order, Record};

use crate::corpus::{Export, Message};

/// What the release declared and could never write.
const NEVER_WRITTEN: &[&str] = &["Effect.Unused"];

fn names(terms: impl IntoIterator<Item = Term>) -> BTreeSet<String> {
    BTreeSet::from_iter(terms).iter().map(Term::to_string).collect()
}

#[track_caller]
fn assert_covers(found: BTreeSet<Term>, wanted: impl Iterator<Item = Term>) {
    let (found, wanted) = (names(found), names(wanted.filter(|term| !term.is_added())));
    assert!(!wanted.is_empty());
    let missing = wanted.difference(&found).filter(|term| !NEVER_WRITTEN.contains(&term.as_str()));
    assert_eq!(Vec::from_iter(missing), Vec::<&String>::new());
}

/// Enums, not structs: their members begin with a capital, or are the published names of a guard and the like.
fn is_variant(term: &Term) -> bool {
    term.member.starts_with(char::is_uppercase)
        || ["Guard", "Mode", "OutcomeKind", "Verdict"].contains(&term.owner.name)
}

/// The members of `all` whose types `part` does not have.
fn beyond(all: &Layout, part: &Layout) -> Vec<Term> {
    all.terms().filter(|term| part.members(term.owner).is_empty()).collect()
}

#[test]
fn every_variant_of_a_record_and_all_that_the_engine_remembers_is_in_some_export() {
    let (mut recorded, mut remembered) = (BTreeSet::new(), BTreeSet::new());
    for export in Export::all() {
        let (engine, batches) = export.contents();
        remembered.extend(engine.stored_terms().unwrap());
        for batch in batches {
            recorded.extend(codec::terms_in(&batch.records).unwrap());
        }
    }
    let records = codec::layout_of::<Record>().unwrap();
    assert_covers(recorded, records.terms().filter(is_variant));
    assert_covers(remembered, beyond(&Engine::stored_layout().unwrap(), &records).into_iter());
}

#[test]
fn every_order_is_on_the_bus_and_is_written_again_byte_for_byte() {
    let mut sent = BTreeSet::new();
    for message in Message::all("orders") {
        let order: Order = codec::decode(&message.bytes).unwrap();
        assert_eq!(codec::encode_for_oldest(&order).unwrap(), message.bytes, "{order:?}");
        sent.extend(codec::terms_in(&order).unwrap());
    }
    let shapes = ["Order", "Report", "Effect", "Change", "Still", "PodEffect", "MongodbStep", "FdbStep"];
    assert_covers(
        sent,
        FORMAT_1.terms().filter(|term| is_variant(term) && shapes.contains(&term.owner.name)),
    );
}

#[test]
fn no_field_or_variant_of_format_1_has_been_moved_renamed_or_removed() {
    let bus = codec::layout_of::<(EventBatch, Order, Hello)>();
    let layouts = [bus, salve_planner::stored_layout(), Engine::stored_layout()].map(Result::unwrap);
    let [bus, planner, engine] = layouts;
    assert_eq!(bus.joined(planner).and_then(|it| it.joined(engine)).unwrap().breaks(&FORMAT_1), [""; 0]);
}
