//! Seeded property tests of the path from a manifest to the journal's bytes.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use salve_proto::kinds::GoDuration;
use salve_proto::wire::{Event, EventBatch, Kind, Record, codec};
use serde_json::{Value, json};

use crate::input::document::Document;
use crate::input::{self};
use crate::watched::Watched;
use crate::{check, meta, policy, strict};

/// Real field names and values, so that random objects reach deep into the projections.
const WORDS: &[&str] = &[
    "selector",
    "matchLabels",
    "unhealthyConditions",
    "maxUnhealthy",
    "steps",
    "action",
    "drain",
    "conditions",
    "type",
    "status",
    "Ready",
    "False",
    "timeout",
    "5m",
    "40%",
    "nodeRef",
    "name",
    "replicas",
    "weekly",
    "from",
    "lastTransitionTime",
    "9999-12-31T23:59:59Z",
    "containerStatuses",
    "replsets",
    "size",
    "processGroups",
    "",
];

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        select(WORDS).prop_map(Value::from),
        ".{0,6}".prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 48, 5, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map(select(WORDS), inner, 0..6).prop_map(|fields| json!(fields)),
        ]
    })
}

fn any_object() -> impl Strategy<Value = Value> {
    (select(Watched::all().collect::<Vec<_>>()), any_json(), any_json(), any_json()).prop_map(
        |(watched, labels, spec, status)| {
            let version = format!("{}/{}", watched.group, watched.versions[0]);
            json!({
                "apiVersion": version.trim_start_matches('/'), "kind": watched.kind.as_str(),
                "metadata": {"name": "salve", "labels": labels}, "spec": spec, "status": status,
            })
        },
    )
}

fn event(object: &Value) -> Event {
    Watched::of(object).unwrap().project_or_report(object).into()
}

fn word() -> impl Strategy<Value = &'static str> {
    select(&["a", "b", "own-name"][..])
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_object_is_projected_and_survives_the_codec(object in any_object()) {
        prop_assert_eq!(codec::decode::<Event>(&codec::encode(&event(&object))?)?, event(&object));
        let checked = check(&[Document::live(object)]);
        prop_assert!(checked.problems.iter().all(|problem| !problem.message.is_empty()));
    }

    #[test]
    fn whatever_the_codec_accepts_it_can_write_again(noise in prop::collection::vec(prop_oneof![0..4_u8, any::<u8>()], 0..24)) {
        let bytes = [vec![codec::BUS.newest], noise].concat();
        if let Ok(record) = codec::decode::<Record>(&bytes) {
            prop_assert_eq!(codec::decode::<Record>(&codec::encode(&record)?)?, record);
        }
        if let Ok(batch) = codec::decode::<EventBatch>(&bytes) {
            prop_assert_eq!(codec::decode::<EventBatch>(&codec::encode(&batch)?)?, batch);
        }
    }

    #[test]
    fn yaml_and_json_of_an_object_read_the_same(object in any_object()) {
        for text in [object.to_string(), serde_saphyr::to_string(&object)?] {
            prop_assert_eq!(&input::parse("f", text.as_bytes())?[0].value, &object, "{}", text);
        }
    }

    #[test]
    fn a_selector_matches_as_kubernetes_defines(
        labels in prop::collection::btree_map(word(), word(), 0..3),
        equals in prop::collection::btree_map(word(), word(), 0..2),
        expressions in prop::collection::vec((word(), 0..4_usize, prop::collection::vec(word(), 1..3)), 0..3),
    ) {
        let holds = |(key, operator, values): &(&str, usize, Vec<&str>)| {
            let is_listed = labels.get(key).is_some_and(|value| values.contains(value));
            [is_listed, !is_listed, labels.contains_key(key), !labels.contains_key(key)][*operator]
        };
        let expected = equals.iter().all(|(key, value)| labels.get(key) == Some(value)) && expressions.iter().all(holds);
        let written = expressions.iter().map(|(key, operator, values)| {
            let name = ["In", "NotIn", "Exists", "DoesNotExist"][*operator];
            json!({"key": key, "operator": name, "values": (*operator < 2).then_some(values)})
        });
        let manifest = json!({"matchLabels": equals, "matchExpressions": written.collect::<Vec<_>>()});
        let selector = policy::fields::selector(&strict::from_value(&manifest, "")?)?;
        let node = meta::of(Kind::Node, &json!({"metadata": {"name": "own-name", "labels": labels}}));
        prop_assert_eq!(selector.matches(&node), expected);
    }

    #[test]
    fn a_duration_is_the_sum_of_its_parts_and_prints_back(hours in 0..9999_u64, tenths in 0..999_u64, millis in 0..9999_u64) {
        let duration: GoDuration = format!("{hours}h{}.{}m{millis}ms", tenths / 10, tenths % 10).parse().unwrap();
        prop_assert_eq!(duration.span().millis(), hours * 3_600_000 + tenths * 6000 + millis);
        prop_assert_eq!(String::from(duration).parse(), Ok(duration));
    }
}
