use std::process::Command;

use salve_lab::{program, repository, scratch, yaml};
use serde_json::Value;

use crate::json::Json;
use crate::watched::{Namespaces, Watched};

#[test]
fn the_chart_lets_the_watcher_read_every_kind() {
    let home = scratch();
    let mut helm = Command::new(program("helm"));
    helm.env_clear().env("HOME", home.path()).env("KUBECONFIG", home.path().join("no-kubeconfig"));
    let output = helm.args(["template", "salve"]).arg(repository().join("deploy/chart")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let objects = yaml(std::str::from_utf8(&output.stdout).unwrap());
    let has =
        |rule: &Value, list: &str, word: &str| rule.items(list).iter().any(|it| it == word || it == "*");

    for watched in Watched::all() {
        let role = if watched.scope == Namespaces::Own { "Role" } else { "ClusterRole" };
        let name = watched.fields.strip_prefix("metadata.name=").unwrap_or_default();
        let mut rules = objects.iter().filter(|it| it.text("kind") == role).flat_map(|it| it.items("rules"));
        let is_granted = rules.any(|rule| {
            has(rule, "apiGroups", watched.group)
                && has(rule, "resources", watched.plural)
                && (rule.items("resourceNames").is_empty() || has(rule, "resourceNames", name))
                && ["get", "list", "watch"].iter().all(|verb| has(rule, "verbs", verb))
        });
        assert!(is_granted, "no {role} in the chart may read {}.{}", watched.plural, watched.group);
    }
}

#[test]
fn each_of_salves_own_kinds_has_a_row_that_agrees_with_its_crd() {
    for crd in salve_proto::kinds::crds() {
        let kind = crd.text("spec.names.kind");
        let is_its_row = |row: &&Watched| row.group == crd.text("spec.group") && row.kind.as_str() == kind;
        let row = Watched::all().find(is_its_row).unwrap_or_else(|| panic!("{kind} has no row"));
        assert_eq!(row.plural, crd.text("spec.names.plural"));
        assert_eq!(row.scope == Namespaces::None, crd.text("spec.scope") == "Cluster", "{kind}");
    }
}
