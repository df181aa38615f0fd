//! A subscriber reads what a later release publishes. Requests and the journal take known names only.

use salve_proto::wire::codec;
use salve_proto::{Decision, Guard, Known, Outcome, OutcomeKind};
use serde_json::{Value, from_value, json};

const ID: &str = "0f8fad5b-d9cb-469f-a165-70867728950e";

fn target() -> Value {
    json!({"kind": "Pod", "namespace": "shop", "name": "cart-1", "uid": ""})
}

fn hold(guard: Value) -> serde_json::Result<Decision> {
    from_value(json!({
        "id": ID, "seq": 7, "time": "2026-03-01T10:05:00Z", "cluster": "eu-1", "incident": ID, "target": target(),
        "finding": "new-finding", "verdict": "hold", "action": "new-action", "guard": guard, "numbers": {},
        "dryRun": false, "evidence": [3], "message": "It waits.", "newField": 1,
    }))
}

#[test]
fn a_decision_may_name_a_new_guard_action_and_field() {
    let decision = hold("new-guard".into()).unwrap();
    assert_eq!((decision.guard, decision.action.as_deref()), (Some(Guard::Unrecognized), Some("new-action")));
    assert_eq!(json!(decision)["guard"], "unrecognized");
    for guard in Guard::ALL {
        assert_eq!(hold(guard.as_str().into()).unwrap().guard, Some(*guard));
    }
    assert!(hold(3.into()).is_err());
}

#[test]
fn a_new_result_is_not_taken_for_the_result_unknown() {
    let result = |name: &str| {
        let outcome = json!({
            "decision": ID, "seq": 8, "time": "2026-03-01T10:05:00Z", "cluster": "eu-1", "target": target(),
            "action": "new-action", "result": name, "message": "",
        });
        from_value::<Outcome>(outcome).unwrap().result
    };
    assert_eq!([result("new-result"), result("unknown")], [OutcomeKind::Unrecognized, OutcomeKind::Unknown]);
}

#[test]
fn the_schemas_take_any_name() {
    let schemas = [
        (include_str!("../schemas/decision.json"), "Guard"),
        (include_str!("../schemas/outcome.json"), "OutcomeKind"),
    ];
    for (schema, name) in schemas {
        let mut last = schema.parse::<Value>().unwrap()["definitions"][name]["anyOf"][1].take();
        last.as_object_mut().unwrap().remove("description");
        assert_eq!(last, json!({"type": "string"}), "{name}");
    }
}

#[test]
fn a_request_names_a_known_guard() {
    assert_eq!(from_value::<Known<Guard>>("rate".into()).unwrap(), Known(Guard::Rate));
    for name in ["new-guard", "unrecognized"] {
        let error = from_value::<Known<Guard>>(name.into()).unwrap_err().to_string();
        assert!(error.contains(name) && error.contains("short-circuit"), "{error}");
        assert!(name.parse::<Guard>().is_err());
    }
}

#[test]
fn the_journal_has_no_place_for_an_unrecognized_value() {
    assert!(codec::encode(&Guard::Unrecognized).is_err());
    assert!(codec::encode(&OutcomeKind::Unrecognized).is_err());
    let guard_at = |position: usize| codec::decode::<Guard>(&codec::encode(&(position as u32)).unwrap()).ok();
    assert_eq!(guard_at(9), Some(Guard::Approval));
    assert_eq!([guard_at(Guard::ALL.len()), guard_at(Guard::Unrecognized as usize)], [None, None]);
}
