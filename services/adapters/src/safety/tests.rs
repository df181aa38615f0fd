use salve_proto::Timestamp;
use salve_proto::wire::safety::Says;
use serde_json::{Value, json};

use super::inquiry::{Inquiry, Origin, samples};

const NOW: Timestamp = Timestamp::from_seconds(1_800_000_000);

fn check(changes: Value) -> Value {
    let mut spec = json!({"selector": {"matchLabels": {"app": "db"}}, "source": {"http": {"port": 80}}, "safeWhen": "true"});
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    json!({"apiVersion": "salve.dev/v1alpha1", "kind": "SafetyCheck", "metadata": {"namespace": "a", "name": "db"}, "spec": spec})
}

fn answer(expression: &str, source: Value) -> (Says, String) {
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "2027-01-15T07:59:00Z"});
    let member = json!({"metadata": {"name": "db-0", "labels": {"role": "leader"}}, "status": {"conditions": [ready]}});
    let answer = Inquiry::of(&check(json!({"safeWhen": expression})), Origin::File).unwrap().answer(
        &[member],
        Ok(source),
        NOW,
    );
    (answer.says, answer.reason)
}

#[test]
fn an_expression_reads_the_source_the_members_and_the_time() {
    let source = json!({"count": 3, "ratio": 0.5, "at": "2027-01-15T07:59:30Z", "tags": ["a"], "none": null});
    for expression in [
        "source.count - 1 == 2 && source.count > 2.5 && source.ratio < 1",
        "size(members) == 1 && members.all(m, m.ready && m.labels.role == 'leader' && m.name.startsWith('db-'))",
        "members.all(m, m.readySince < timestamp(source.at) && now - m.readySince == duration('1m'))",
        "!has(source.other) && 'a' in source.tags && source.none == null && string(source.count).matches('^3$')",
        "type(source.count) == int && int(source.ratio) == 0 && double(source.count) == 3.0 && source.at.contains('T')",
    ] {
        assert_eq!(answer(expression, source.clone()), (Says::Yes, String::new()), "{expression}");
    }
}

#[test]
fn anything_but_true_is_no_yes() {
    assert_eq!(answer("source.ok", json!({"ok": false})), (Says::No, "this is false: source.ok".into()));
    for (expression, cause) in [
        ("source.okay", "okay"),
        ("source.count", "must give true or false"),
        ("1 / source.count == 1", "zero"),
        ("soruce.ok", "the nearest name is `source`"),
        ("lenght(members) > 0", "`lenght`"),
        ("source.ok ==", "is not CEL at 1:"),
        ("", "is not CEL"),
    ] {
        let (says, reason) = answer(expression, json!({"count": 0}));
        assert!(says == Says::Nothing && reason.contains(cause), "{expression}: {reason}");
    }
}

#[test]
fn an_expression_cannot_take_the_stack_the_memory_or_the_time() {
    let doubling = format!("[source.text]{}.size() > 0", ".map(x, x + x)".repeat(20));
    let loops = "source.items.all(a, source.items.all(b, source.items.all(c, true)))".to_owned();
    let chains = [".a", "[0]", "-1", "<1", "?1:true", ".size()", "["]
        .map(|link| format!("source{}", link.repeat(2040 / link.len())));
    let nested = [format!("{}true{}", "(".repeat(900), ")".repeat(900)), format!("{}1", "!".repeat(2001))];
    for expression in chains.into_iter().chain(nested).chain(["!".repeat(5000), doubling, loops]) {
        let (says, reason) = answer(&expression, json!({"text": "x".repeat(1000), "items": vec![0; 1000]}));
        assert!(says == Says::Nothing && reason.chars().count() <= 300, "{reason}");
    }
}

#[test]
fn an_object_in_a_namespace_cannot_borrow_salves_reach() {
    let object = |kind, namespace| json!({"object": {"apiVersion": "v1", "kind": kind, "name": "n", "namespace": namespace}});
    let fault = |source: &Value, origin| {
        Inquiry::of(&check(json!({"source": source})), origin).unwrap().fault().map(|it| it.field)
    };
    for (source, field) in [
        (json!({"http": {"url": "http://example.com"}}), "spec.source.http.url"),
        (json!({"prometheus": {"url": "http://example.com", "query": "up"}}), "spec.source.prometheus.url"),
        (object("ConfigMap", "b"), "spec.source.object.namespace"),
    ] {
        assert_eq!(
            (fault(&source, Origin::File), fault(&source, Origin::Cluster)),
            (None, Some(field.to_owned()))
        );
    }
    assert_eq!(fault(&object("ConfigMap", "a"), Origin::Cluster), None);
    assert_eq!(fault(&object("Secret", "a"), Origin::File).unwrap(), "spec.source.object.kind");
    let other_host = json!({"http": {"port": 80, "path": "@example.com/"}});
    assert_eq!(fault(&other_host, Origin::Cluster).unwrap(), "spec.source.http.path");
}

#[test]
fn a_query_without_a_usable_sample_is_no_answer() {
    let vector = |result| samples(&json!({"data": {"resultType": "vector", "result": result}}));
    let sample = |value| json!([{"metric": {"job": "a"}, "value": [1, value]}]);
    assert_eq!(vector(sample("0")), Ok(json!([{"labels": {"job": "a"}, "value": 0.0}])));
    assert!(
        vector(json!([])).is_err()
            && vector(sample("NaN")).is_err()
            && samples(&json!("a login page")).is_err()
    );
}

#[test]
fn an_unquoted_negation_is_refused_and_not_dropped() {
    let problem = crate::input::parse("f", b"kind: SafetyCheck\nsafeWhen: !source.paused && source.healthy")
        .unwrap_err();
    assert!(problem.to_string().contains("put the value in quotes"), "{problem}");
}
