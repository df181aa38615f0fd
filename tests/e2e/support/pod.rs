//! Runs a pod of the installed chart as a local process, in place of a kubelet and the image.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use salve_lab::kinds::{CONFIG_MAP, SECRET};
use salve_lab::objects::{decode, items};
use salve_lab::{Cluster, Kind, TempDir, Value, scratch, write_file};

use super::chart::NAMESPACE;
use super::{Server, command, text};

/// The container's own arguments, environment, volumes and account. Only its paths and its address differ.
pub struct ChartPod {
    pub server: Server,
    root: TempDir,
}

impl ChartPod {
    pub fn start(cluster: &Cluster, kind: Kind, name: &str) -> Self {
        let spec = cluster.object(kind, &format!("{NAMESPACE}/{name}"))["spec"]["template"]["spec"].take();
        let container = &spec["containers"][0];
        let root = scratch();
        for mount in items(&container["volumeMounts"]) {
            let folder = root.path().join(&string(&mount["mountPath"])[1..]);
            fs::create_dir_all(&folder).unwrap();
            let volume = items(&spec["volumes"]).iter().find(|volume| volume["name"] == mount["name"]);
            for (file, content) in volume.map(|volume| files(cluster, volume)).unwrap_or_default() {
                write_file(&folder, &file, content);
            }
        }

        let mut command = command();
        let arguments =
            items(&container["args"]).iter().map(string).filter(|arg| !arg.starts_with("--listen="));
        command.args(arguments.map(|argument| argument.replace("=/", &format!("={}/", text(&root)))));
        // There is no Pod object for the downward API to describe.
        for variable in items(&container["env"]).iter().filter(|it| it["valueFrom"]["fieldRef"].is_null()) {
            let source = &variable["valueFrom"]["secretKeyRef"];
            let from_secret = || secret(cluster, &source["name"])[string(&source["key"])].clone();
            command.env(
                string(&variable["name"]),
                variable["value"].as_str().map_or_else(from_secret, String::from),
            );
        }
        if let Some(account) = spec["serviceAccountName"].as_str() {
            command.arg("--kubeconfig").arg(cluster.kubeconfig_for(NAMESPACE, account));
        }

        let mut server = Server::start(name, command);
        let tokens = fs::read_to_string(root.path().join("etc/salve/tokens/tokens")).unwrap_or_default();
        server.token = tokens.split_whitespace().last().map(String::from);
        Self { server, root }
    }

    pub fn data_dir(&self) -> PathBuf {
        self.root.path().join("var/lib/salve/journal")
    }
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string"))
}

fn files(cluster: &Cluster, volume: &Value) -> BTreeMap<String, String> {
    if volume["secret"].is_object() {
        secret(cluster, &volume["secret"]["secretName"])
    } else if volume["configMap"].is_object() {
        data(cluster, CONFIG_MAP, &volume["configMap"]["name"])
    } else {
        BTreeMap::new()
    }
}

fn secret(cluster: &Cluster, name: &Value) -> BTreeMap<String, String> {
    data(cluster, SECRET, name).into_iter().map(|(key, encoded)| (key, decode(&encoded))).collect()
}

fn data(cluster: &Cluster, kind: Kind, name: &Value) -> BTreeMap<String, String> {
    let object = cluster.object(kind, &format!("{NAMESPACE}/{}", string(name)));
    object["data"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(key, value)| (key.clone(), string(value).into()))
        .collect()
}
