//! fdbcli is run through an API server with its default feature gates, and a real kubelet. A script stands in for it.

use salve_adapters::api::Api;
use salve_adapters::fdb::{Answer, Client, Script};
use salve_lab::kinds::POD;
use salve_lab::{block_on, json};
use salve_proto::wire::fdb::Fdbcli;

use crate::support::cluster;
use crate::support::workloads::{idle_container, object, wait_for_pods};

/// Its status is as long as that of a large database.
const FDBCLI: &str = r#"#!/bin/sh
[ -z "$FDB_NETWORK_OPTION_TRACE_ENABLE" ] || { echo "ERROR: it would leave a trace file" >&2; exit 1; }
[ "$6" = "status json" ] || { echo "ERROR: no such command: $6" >&2; exit 1; }
printf '{"cluster": {},'
head -c 3000000 /dev/zero | tr '\0' ' '
echo '"client": {"coordinators": {"quorum_reachable": true, "coordinators": []}, "database_status": {"available": false}}}'
"#;

#[test]
fn output_errors_and_exit_codes_come_back_and_tracing_is_off() {
    let mut container = idle_container();
    container["command"][2] =
        r#"echo "$FDBCLI" >/bin/fdbcli; chmod +x /bin/fdbcli; trap exit TERM; sleep 9999 & wait"#.into();
    container["env"] = json!([
        {"name": "FDBCLI", "value": FDBCLI},
        {"name": "FDB_NETWORK_OPTION_TRACE_ENABLE", "value": "/var/log/fdb-trace-logs"},
    ]);
    container["readinessProbe"] =
        json!({"exec": {"command": ["test", "-x", "/bin/fdbcli"]}, "periodSeconds": 1});
    let mut pod = object(POD, "default/storage-1", json!({"containers": [container]}));
    pod["metadata"]["labels"] = json!({"app": "fdb"});
    cluster().create(&pod);
    wait_for_pods("app=fdb", 1);

    block_on(async {
        let api = Api::connect(Some(&cluster().kubeconfig()), None).await.unwrap();
        let fdbcli = Fdbcli { container: "main".into(), ..Fdbcli::default() };
        let client =
            Client { api: &api, namespace: "default", fdbcli: &fdbcli, pods: vec!["gone", "storage-1"] };
        assert!(client.status().await.unwrap().quorum_reachable);

        let reply = client.run(&Script::include(&["127.0.0.1".into()]).unwrap()).await.unwrap();
        assert!(!reply.succeeded);
        assert_eq!(reply.answer(), Answer::Rejected("ERROR: no such command: include 127.0.0.1".into()));
    });
}
