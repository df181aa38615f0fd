//! Salve on one cluster: embedded, or as three processes over NATS.

use std::path::PathBuf;
use std::process::Command;

use salve_lab::{Cluster, Nats, Process, TempDir, Value, json, scratch, write_file};

use super::{Output, Server, chart, command, salve, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Planner,
    Watcher,
    Executor,
}

#[must_use]
pub struct Setup {
    cluster: Cluster,
    mode: Option<String>,
    split: bool,
    admin: bool,
    adopts: bool,
    token: Option<String>,
    policies: Vec<PathBuf>,
    secret_namespaces: Vec<String>,
    exec_namespaces: Vec<String>,
    alert_secrets: Vec<String>,
    /// `None` is for every service.
    arguments: Vec<(Option<Service>, String)>,
    environment: Vec<(String, String)>,
    folder: TempDir,
}

/// Dereferences to the process that holds the planner. Fields drop in order: Salve ends before its servers.
pub struct Salve {
    planner: Server,
    watcher: Option<Server>,
    executor: Option<Server>,
    nats: Option<Nats>,
    setup: Setup,
}

impl Setup {
    pub fn mode(self, mode: &str) -> Self {
        Self { mode: Some(mode.into()), ..self }
    }

    pub fn split(self) -> Self {
        self.split_if(true)
    }

    pub fn split_if(self, split: bool) -> Self {
        Self { split, ..self }
    }

    /// Every right, instead of the chart's roles.
    pub fn admin(self) -> Self {
        Self { admin: true, ..self }
    }

    /// Gives the planner a tokens file, and `ask` a write token held by `on-call`.
    pub fn tokens(self) -> Self {
        let secret = "a-secret-for-the-lab-only";
        let file = write_file(&self.folder, "tokens", format!("on-call write {secret}\n"));
        Self { token: Some(secret.into()), ..self }.planner_arg("--tokens").planner_arg(text(&file))
    }

    /// The content of a `--policy` file.
    pub fn policy(mut self, content: impl ToString) -> Self {
        let name = format!("policy-{}.yaml", self.policies.len());
        self.policies.push(write_file(&self.folder, &name, content.to_string()));
        self
    }

    pub fn secrets_in(mut self, namespace: &str) -> Self {
        self.secret_namespaces.push(namespace.into());
        self
    }

    pub fn alert_secret(mut self, name: &str) -> Self {
        self.alert_secrets.push(name.into());
        self
    }

    pub fn exec_in(mut self, namespace: &str) -> Self {
        self.exec_namespaces.push(namespace.into());
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    pub fn arg(self, argument: &str) -> Self {
        self.argument_for(None, argument)
    }

    pub fn planner_arg(self, argument: &str) -> Self {
        self.argument_for(Some(Service::Planner), argument)
    }

    pub fn watcher_arg(self, argument: &str) -> Self {
        self.argument_for(Some(Service::Watcher), argument)
    }

    pub fn adopting(self) -> Self {
        Self { adopts: true, ..self }.executor_arg("--adopt")
    }

    pub fn executor_arg(self, argument: &str) -> Self {
        self.argument_for(Some(Service::Executor), argument)
    }

    /// Returns once every process is ready.
    #[track_caller]
    pub fn start(self) -> Salve {
        let mut salve = self.spawn();
        salve.wait_ready();
        salve
    }

    pub fn spawn(self) -> Salve {
        let mode = self.mode.as_deref().unwrap_or("observe");
        if !self.admin {
            let rbac = json!({"secretNamespaces": self.secret_namespaces, "execNamespaces": self.exec_namespaces, "alertSecrets": self.alert_secrets});
            let shape = if self.split { "agent" } else { "single" };
            chart::grant(
                &self.cluster,
                json!({"shape": shape, "mode": mode, "rbac": rbac, "executor": {"adopt": self.adopts}}),
            );
        }
        let nats = self.split.then(Nats::single);
        let agent = |service, name| {
            let mut command = self.command(name, service);
            command.args(["--cluster", "lab", "--nats", &nats.as_ref()?.url()]);
            command.arg("--kubeconfig").arg(self.kubeconfig(&format!("salve-{name}")));
            Some(Server::start(name, command))
        };
        let mut planner = Server::start("salve", self.planner_command(nats.as_ref()));
        planner.token = self.token.clone();
        let watcher = agent(Service::Watcher, "watcher");
        let executor = if mode == "observe" { None } else { agent(Service::Executor, "executor") };
        Salve { planner, watcher, executor, nats, setup: self }
    }

    fn planner_command(&self, nats: Option<&Nats>) -> Command {
        let mut command = self.command(if self.split { "planner" } else { "run" }, Service::Planner);
        match nats {
            Some(nats) => command.args(["--nats", &nats.url()]),
            None => command.arg("--kubeconfig").arg(self.kubeconfig("salve")),
        };
        command.arg("--data-dir").arg(self.data_dir());
        command.args(self.mode.iter().flat_map(|mode| ["--mode", mode]));
        command
    }

    fn command(&self, subcommand: &str, service: Service) -> Command {
        let applies = |to: &Option<Service>| !self.split || to.is_none_or(|to| to == service);
        let mut command = command();
        command.arg(subcommand).envs(self.environment.clone());
        if service != Service::Executor {
            command.args(self.policies.iter().flat_map(|policy| ["--policy", text(policy)]));
        }
        command.args(self.arguments.iter().filter(|(to, _)| applies(to)).map(|(_, argument)| argument));
        command
    }

    fn kubeconfig(&self, account: &str) -> PathBuf {
        if self.admin {
            self.cluster.kubeconfig()
        } else {
            self.cluster.kubeconfig_for(chart::NAMESPACE, account)
        }
    }

    fn data_dir(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    fn argument_for(mut self, service: Option<Service>, argument: &str) -> Self {
        self.arguments.push((service, argument.into()));
        self
    }
}

impl Salve {
    /// By default `salve run` in observe mode, under the chart's roles. The cluster is named `lab`.
    pub fn on(cluster: &Cluster) -> Setup {
        Setup {
            cluster: cluster.clone(),
            mode: None,
            split: false,
            admin: false,
            adopts: false,
            token: None,
            policies: Vec::new(),
            secret_namespaces: Vec::new(),
            exec_namespaces: Vec::new(),
            alert_secrets: Vec::new(),
            arguments: Vec::new(),
            environment: Vec::new(),
            folder: scratch(),
        }
    }

    pub fn url(&self) -> &str {
        &self.planner.url
    }

    pub fn data_dir(&self) -> PathBuf {
        self.setup.data_dir()
    }

    pub fn nats(&mut self) -> &mut Nats {
        self.nats.as_mut().expect("only a split Salve has NATS")
    }

    /// The URL of the process that holds the watcher.
    pub fn watcher_url(&self) -> &str {
        &self.watcher.as_ref().unwrap_or(&self.planner).url
    }

    /// The process that holds this service.
    pub fn process(&mut self, service: Service) -> &mut Process {
        let own = match service {
            Service::Planner => None,
            Service::Watcher => self.watcher.as_mut(),
            Service::Executor => self.executor.as_mut(),
        };
        &mut own.unwrap_or(&mut self.planner).process
    }

    #[track_caller]
    pub fn wait_ready(&mut self) {
        for server in self.servers() {
            server.wait_ready();
        }
    }

    /// What every process has printed.
    pub fn log(&self) -> String {
        [&self.planner]
            .into_iter()
            .chain(&self.watcher)
            .chain(&self.executor)
            .map(|s| s.process.log())
            .collect()
    }

    /// Runs a command on the journal's folder.
    #[track_caller]
    pub fn read(&self, arguments: &[&str]) -> Output {
        salve(&[arguments, &["--data-dir", text(&self.data_dir())]].concat())
    }

    #[track_caller]
    pub fn stop(&mut self) {
        for server in self.servers() {
            server.stop();
        }
    }

    /// Stops cleanly, checks that replay reproduces the journal, and returns its decisions.
    #[track_caller]
    pub fn stop_and_replay(&mut self) -> Vec<Value> {
        self.stop();
        self.read(&["replay"]).success();
        self.read(&["decisions", "-o", "json"]).success().json_lines()
    }

    fn servers(&mut self) -> impl Iterator<Item = &mut Server> {
        [&mut self.planner].into_iter().chain(&mut self.watcher).chain(&mut self.executor)
    }
}

impl std::ops::Deref for Salve {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.planner
    }
}

impl Drop for Salve {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let decisions = command().args(["decisions", "--data-dir"]).arg(self.data_dir()).output();
            let decisions =
                decisions.map(|output| [output.stdout, output.stderr].concat()).unwrap_or_default();
            eprintln!("---- decisions ----\n{}", String::from_utf8_lossy(&decisions));
            for denial in std::collections::BTreeSet::from_iter(self.setup.cluster.denials()) {
                eprintln!("RBAC denied {denial:?}");
            }
        }
    }
}
