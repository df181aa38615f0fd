//! `plan` on a cluster as kubectl and PowerShell really save it.

use salve_lab::*;

use crate::support::{salve, text};

fn plan(arguments: &[&str]) -> Vec<Value> {
    let decisions = salve(&[&["plan", "-o", "json"], arguments].concat()).success().json_lines();
    let gist = |decision: &Value| {
        json!([
            decision["target"],
            decision["verdict"],
            decision["action"],
            decision["guard"],
            decision["numbers"]
        ])
    };
    decisions.iter().map(gist).collect()
}

#[test]
fn every_way_to_save_a_cluster_plans_as_the_live_cluster_does() {
    let (cluster, folder, split) = (Cluster::start(), scratch(), scratch());
    for (family, name, limit) in [(Family::OpenShift, "a", "40%"), (Family::ClusterApi, "b", "10%")] {
        let pool = Pool::create(&cluster, family, name, 3);
        cluster.create(&pool.health_check(json!(limit)));
        cluster.break_node(&pool.name(1));
    }
    let at = now();
    let live = plan(&["--at", &at, "--kubeconfig", text(&cluster.kubeconfig())]);
    let verdicts: Vec<_> =
        live.iter().map(|gist| (gist[0]["name"].as_str().unwrap(), gist[1].as_str().unwrap())).collect();
    assert!(
        verdicts.len() == 2 && verdicts.contains(&("a-1", "act")) && verdicts.contains(&("b-1", "hold")),
        "{live:?}"
    );

    let groups = ["machine.openshift.io", "cluster.x-k8s.io"];
    let kinds = groups.map(|group| format!("machines.{group},machinehealthchecks.{group}")).join(",")
        + ",nodes,namespaces";
    let save =
        |kinds: &str, format| cluster.kubectl(&["get", kinds, "-A", "-o", format, "--show-managed-fields"]);
    let powershell = |saved: String| -> Vec<u8> {
        format!("\u{feff}{}", saved.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    for kind in kinds.split(',') {
        write_file(&split, &format!("{kind}.yaml"), save(kind, "yaml"));
    }
    let forms = [
        write_file(&folder, "list.yaml", save(&kinds, "yaml")),
        write_file(&folder, "list.json", save(&kinds, "json")),
        write_file(&folder, "windows.yaml", powershell(save(&kinds, "yaml"))),
        write_file(&folder, "windows.json", powershell(save(&kinds, "json"))),
        split.path().to_owned(),
    ];
    for form in forms {
        assert_eq!(plan(&["--at", &at, "-f", text(&form)]), live, "{}", form.display());
    }
}
