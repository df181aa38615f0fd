use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::machines::{Condition, Node, Status};
use super::*;
use crate::Timestamp;

fn node(name: &str, labels: &[(String, String)], since: i64) -> Object {
    let labels = Labels::new(name, labels.iter().map(|(key, value)| (key.as_str(), value.as_str())));
    let ready = Condition {
        kind: "Ready".into(),
        status: Status::Unknown,
        since: Timestamp::from_millis(since),
        detail: None,
    };
    let meta = Meta { labels, uid: name.into(), ..Meta::new(Kind::Node, "", name) };
    Object { meta, body: Body::Node(Node { conditions: [ready].into(), ..Node::default() }) }
}

fn record(object: Object) -> Record {
    Record::Input(Input::Event { cluster: "eu".into(), event: object.into() })
}

fn labels() -> impl Strategy<Value = Vec<(String, String)>> {
    prop::collection::btree_map("[abc]", "[xyz]?", 0..3).prop_map(Vec::from_iter)
}

#[test]
fn a_record_keeps_its_bytes_in_each_format() {
    let record = record(node("n", &[("a".into(), "b".into())], 1000));
    let format_1 =
        b"\x01\0\x04\x02eu\x04\0\0\x01n\x01\x01n\x04\x02a\x02b\0\0\0\0\x01\x05Ready\x02\xfb\xd0\x07\0\0";
    let format_2 = b"\x02\0\x04\x02\x02eu\x04\x02\x05\0\0\x01n\x01\x01n\x04\x02a\x02b\0\x01\x01\x03\x05Ready\x02\xfb\xd0\x07";
    assert_eq!(codec::encode_for_oldest(&record).unwrap(), format_1);
    assert_eq!(codec::encode(&record).unwrap(), format_2);
    for bytes in [&format_1[..], format_2] {
        assert_eq!(codec::decode::<Record>(bytes).unwrap(), record);
    }
}

#[test]
fn an_agent_knows_what_its_release_has_and_the_first_release_knows_no_addition() {
    let (own, first) = (Vocabulary::own(), Vocabulary::of_first_release());
    assert_eq!((own.unknown_kinds().next(), own.unknown_in(&Event::opening())), (None, None));
    assert_eq!(first.unknown_in(&Event::opening()).as_deref(), Some("Event.Knows"));
    assert_eq!(first.unknown_in(&Event::Started), None);
    assert!(first.knows_action(Action::CancelRemoval) && Action::ALL[23] == Action::CancelRemoval);
    let mut partial = own.clone();
    partial.kinds.remove("FoundationDBCluster");
    assert_eq!(Vec::from_iter(partial.unknown_kinds()), [Kind::FoundationDBCluster]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_record_survives_both_encodings(name in ".{0,40}", labels in labels(), since in any::<i64>()) {
        let record = record(node(&name, &labels, since));
        prop_assert_eq!(&codec::decode::<Record>(&codec::encode(&record).unwrap()).unwrap(), &record);
        prop_assert_eq!(&serde_json::from_str::<Record>(&serde_json::to_string(&record).unwrap()).unwrap(), &record);
    }

    #[test]
    fn a_record_that_is_cut_or_extended_is_refused(name in ".{0,40}", cut in any::<prop::sample::Index>()) {
        let bytes = codec::encode(&record(node(&name, &[], 0))).unwrap();
        prop_assert!(codec::decode::<Record>(&bytes[..cut.index(bytes.len())]).is_err());
        prop_assert!(codec::decode::<Record>(&[&bytes[..], &[0]].concat()).is_err());
    }

    #[test]
    fn a_selector_agrees_with_a_plain_lookup(name in "[xn]", labels in labels(), key in "[abc]", values in prop::collection::vec("[xyz]?", 0..3)) {
        let meta = node(&name, &labels, 0).meta;
        let found = labels.iter().find(|(known, _)| *known == key).map(|(_, value)| value);
        let is_listed = found.is_some_and(|value| values.contains(value));
        let requirement = |operator| Requirement { key: key.as_str().into(), operator, values: values.iter().map(Into::into).collect() };
        for (operator, expected) in [
            (Operator::In, is_listed),
            (Operator::NotIn, !is_listed),
            (Operator::Exists, found.is_some()),
            (Operator::DoesNotExist, found.is_none()),
        ] {
            prop_assert_eq!(Selector(vec![requirement(operator)]).matches(&meta), expected);
        }
        prop_assert!(!Selector(vec![requirement(Operator::In), requirement(Operator::NotIn)]).matches(&meta));
    }

    #[test]
    fn a_percentage_is_the_nearest_count_on_its_side(percent in 0..=100u32, total in any::<u32>()) {
        let exact = u64::from(percent) * u64::from(total);
        let [down, up] = [Rounding::Down, Rounding::Up].map(|rounding| u64::from(Amount::Percent(percent, rounding).of(total)));
        prop_assert!(down * 100 <= exact && exact < down * 100 + 100);
        prop_assert!(exact <= up * 100 && up * 100 < exact + 100);
    }
}
