use serde_json::json;

use super::job::{Assignment, from_template};
use super::secret::Secret;

fn address(keys: &[(&str, &str)], node: &str) -> Result<String, String> {
    let data = keys.iter().map(|(key, value)| ((*key).to_owned(), value.as_bytes().to_vec())).collect();
    Secret { title: "salve/bmc".to_owned(), data }.controller_address(node).map(Into::into)
}

#[test]
fn a_nodes_own_address_wins_over_the_shared_one() {
    let keys =
        [("url", "https://{node}.bmc.example/redfish/v1/Systems/1\n"), ("b.url", "https://b.example/s")];
    assert_eq!(address(&keys, "a").unwrap(), "https://a.bmc.example/redfish/v1/Systems/1");
    assert_eq!(address(&keys, "b").unwrap(), "https://b.example/s");
}

#[test]
fn an_address_that_could_reach_the_wrong_system_is_refused_and_not_repeated() {
    for (url, node, cause) in [
        ("https://hidden.example/redfish/v1/Systems/1", "a", "must contain {node}"),
        ("https://hidden-{node}/redfish/v1", "a", "needs a fixed domain"),
        ("https://hidden-{node}:8443", "a", "needs a fixed domain"),
        ("https://hidden.example/Systems/{node}", "..", "no node's name"),
        ("https://hidden.example/Systems/{node}", "a/b", "no node's name"),
        ("https://me:hidden@bmc.example/Systems/{node}", "a", "must hold no login"),
    ] {
        let error = address(&[("url", url)], node).unwrap_err();
        assert!(error.contains(cause) && !error.contains("hidden"), "{error}");
    }
    assert_eq!(
        address(&[("b.url", "x")], "a").unwrap_err(),
        "Secret salve/bmc has neither the key a.url nor url"
    );
}

#[test]
fn a_job_keeps_its_template_but_ends_with_its_step_and_stays_off_the_host() {
    let zones = ["a", "b"].map(|zone| json!({"matchExpressions": [{"key": zone, "operator": "Exists"}]}));
    let pod = json!({
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": zones}}},
        "containers": [{"env": [{"name": "PORT", "value": "$(SALVE_NODE)"}, {"name": "SALVE_NODE", "value": "x"}]}],
    });
    let spec = json!({"activeDeadlineSeconds": 900, "ttlSecondsAfterFinished": 0, "template": {"spec": pod}});
    let assignment =
        Assignment { name: "j", variables: &[("SALVE_NODE", "n")], seconds: 60, avoids: Some("n") };
    let job = from_template(&json!({"spec": {"jobTemplate": {"spec": spec}}}), &assignment);

    assert_eq!(job["spec"]["activeDeadlineSeconds"], 60);
    assert_eq!(job["spec"]["ttlSecondsAfterFinished"], 3660);
    let pod = &job["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["env"],
        json!([{"name": "SALVE_NODE", "value": "n"}, {"name": "PORT", "value": "$(SALVE_NODE)"}])
    );
    let terms = &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"];
    for (index, zone) in ["a", "b"].into_iter().enumerate() {
        assert_eq!(terms[index]["matchExpressions"][0]["key"], zone);
        assert_eq!(
            terms[index]["matchFields"],
            json!([{"key": "metadata.name", "operator": "NotIn", "values": ["n"]}])
        );
    }
}
