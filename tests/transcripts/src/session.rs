//! One run of a transcript: its clusters, its clock and its hub.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use salve_adapters::input::Document;
use salve_planner::MemoryLog;
use salve_proto::wire::{
    Command as Order, CommandResult, Config, Hello, Input, Key, Mode, Policy, Vocabulary,
};
use salve_proto::{OutcomeKind, Span, Timestamp};

use crate::cluster::Cluster;
use crate::command::{Command, span};
use crate::hub::Hub;
use crate::watcher::Watcher;
use crate::{fixture, gate, people, script, show};

/// 2026-12-01T10:00:00Z, a Tuesday.
const START: Timestamp = Timestamp::from_seconds(1_796_119_200);
const ROUNDS_MAX: usize = 200;
const NOT_STARTED: &str = "nothing is decided before `start`";

pub struct Session {
    now: Timestamp,
    clusters: BTreeMap<String, (Cluster, Watcher)>,
    /// The cluster that commands are about.
    current: String,
    without_executor: BTreeSet<String>,
    mode: Mode,
    policy_files: BTreeMap<Key, Policy>,
    policy_fault: Option<String>,
    hub: Option<Hub>,
    printed: Vec<String>,
}

impl Default for Session {
    fn default() -> Self {
        let (clusters, without_executor, policy_files, hub, printed) = Default::default();
        Self {
            now: START,
            clusters,
            current: "lab".into(),
            without_executor,
            mode: Mode::Enforce,
            policy_files,
            policy_fault: None,
            hub,
            printed,
        }
    }
}

impl Session {
    /// The planner hears of these commands together. Returns what they print.
    pub fn run(&mut self, commands: Vec<Command>) -> Result<Vec<String>> {
        for mut command in commands {
            self.execute(&mut command)?;
            command.refuse_leftovers()?;
        }
        if self.hub.is_some() {
            self.deliver()?;
        }
        Ok(std::mem::take(&mut self.printed))
    }

    pub fn finish(self) -> Result<MemoryLog> {
        self.hub.context(NOT_STARTED)?.finish()
    }

    fn execute(&mut self, command: &mut Command) -> Result<()> {
        let now = self.now;
        match command.verb.as_str() {
            "include" => {
                let file = command.word("a fixture")?;
                let mut printed = std::mem::take(&mut self.printed);
                let run = |commands| {
                    printed.extend(self.run(commands)?);
                    Ok(Vec::new())
                };
                script::run(&fixture::read(&file)?, run).context(file)?;
                self.printed = printed;
            }
            "at" => {
                ensure!(self.hub.is_none(), "after `start`, only `pass` moves the clock");
                self.now = command.word("a time")?.parse().map_err(|cause| anyhow!("{cause}"))?;
            }
            "cluster" => self.current = command.word("a name")?,
            "mode" => {
                self.mode = serde_json::from_value(command.word("a mode")?.into())?;
                self.reconfigure();
            }
            "policy" => {
                let documents: Vec<_> =
                    fixture::manifests(command, now)?.into_iter().map(Document::live).collect();
                let policies = salve_adapters::policies(&documents)?;
                self.policy_files.extend(policies.into_iter().map(|policy| (policy.meta.key(), policy)));
                self.reconfigure();
            }
            "spoil-policies" => {
                self.policy_fault = command.optional_word();
                self.reconfigure();
            }
            "start" => {
                ensure!(self.hub.is_none(), "it has started already");
                self.hub = Some(Hub::start(self.configuration(), now));
            }
            "restart" => {
                self.hub()?.ask_for_snapshot();
                self.deliver()?;
                let configuration = self.configuration();
                self.hub()?.restart(configuration, now)?;
            }
            "pass" => self.pass(span(&command.word("a duration")?)?)?,
            "answer" => self.answer(command)?,
            "carry-out" => self.carry_out(command)?,
            "silence" => self.watcher()?.is_silent = true,
            "reconnect" => self.watcher()?.is_silent = false,
            "stop-executor" => _ = self.without_executor.insert(self.current.clone()),
            "start-executor" => _ = self.without_executor.remove(&self.current),
            "lose" => {
                self.watcher()?.lose(&command.word("a kind")?, command.option("namespace").as_deref())?
            }
            "relist" => self.watcher()?.restart(),
            _ => {
                if !self.ask_hub(command)? && !self.change_cluster(command)? {
                    bail!("there is no command named {}", command.verb);
                }
            }
        }
        Ok(())
    }

    fn ask_hub(&mut self, command: &mut Command) -> Result<bool> {
        let Some(hub) = &mut self.hub else { return Ok(false) };
        if let Some(lines) = show::inspect(command, hub, self.now)? {
            self.printed.extend(lines);
        } else if let Some((cluster, _)) = self.clusters.get(&self.current)
            && let Some(lines) = gate::ask(command, hub, cluster, self.now)?
        {
            self.printed.extend(lines);
        } else if let Some(request) = people::request(command, hub.core.engine(), &self.current, self.now)? {
            match hub.core.engine().admit(&request, self.now) {
                Ok(()) => hub.core.submit(Input::Request(Box::new(request))),
                Err(cause) => self.printed.push(format!("refused: {cause}")),
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn change_cluster(&mut self, command: &mut Command) -> Result<bool> {
        // What is there at the start is old, so that no grace period for new objects covers it.
        let created = if self.hub.is_some() { self.now } else { self.now - Span::hours(24) };
        let new = || (Cluster::new(&self.current), Watcher::default());
        let (cluster, _) = self.clusters.entry(self.current.clone()).or_insert_with(new);
        cluster.change(command, self.now, created)
    }

    fn hub(&mut self) -> Result<&mut Hub> {
        self.hub.as_mut().context(NOT_STARTED)
    }

    fn watcher(&mut self) -> Result<&mut Watcher> {
        Ok(&mut self.clusters.get_mut(&self.current).context("this cluster has no objects yet")?.1)
    }

    fn configuration(&self) -> Input {
        let policies = self.policy_files.values().cloned().collect();
        Input::Configure(Box::new(Config { mode: self.mode, policies, fault: self.policy_fault.clone() }))
    }

    fn reconfigure(&mut self) {
        let configuration = self.configuration();
        if let Some(hub) = &mut self.hub {
            hub.core.submit(configuration);
        }
    }

    /// Gives results as an executor would. What the commands did to objects is the transcript's to say.
    fn answer(&mut self, command: &mut Command) -> Result<()> {
        let outcome = command.word("an outcome")?.parse().map_err(|cause| anyhow!("{cause}"))?;
        let (targets, action) = (command.optional_words(), command.option("action"));
        let message = command.option("message").unwrap_or_else(|| "the transcript says so".into());
        let needs_person = command.option("needs").is_some_and(|whom| whom == "person");
        let core = &mut self.hub.as_mut().context(NOT_STARTED)?.core;
        let open = core.engine().unresolved_commands().filter(|open| {
            open.cluster == self.current
                && (targets.is_empty() || targets.iter().any(|target| *target == open.target.name))
                && action.as_ref().is_none_or(|action| *action == open.action)
        });
        let results: Vec<_> =
            open.map(|open| CommandResult { needs_person, ..open.result(outcome, &message) }).collect();
        ensure!(results.len() >= targets.len().max(1), "only {} such commands await a result", results.len());
        for result in results {
            core.receive_result(&result.cluster.clone(), result);
        }
        Ok(())
    }

    /// Does to Nodes what the open commands ask, answers them, and goes on with those that follow. A reboot happens at once.
    fn carry_out(&mut self, command: &mut Command) -> Result<()> {
        let (until, only) = (command.option("until"), command.optional_words());
        for _ in 0..ROUNDS_MAX {
            let open = self.hub()?.core.engine().unresolved_commands().cloned().collect::<Vec<_>>();
            let is_meant = |it: &&Order| only.is_empty() || only.iter().any(|name| *name == it.target.name);
            let mut open = open
                .iter()
                .filter(is_meant)
                .filter(|it| until.as_ref().is_none_or(|action| *action != it.action))
                .peekable();
            if open.peek().is_none() {
                return Ok(());
            }
            for order in open {
                let (cluster, _) =
                    self.clusters.get_mut(order.cluster.as_str()).context("no such cluster")?;
                cluster.carry_out(order, self.now)?;
                self.hub()?
                    .core
                    .receive_result(&order.cluster, order.result(OutcomeKind::Done, "carried out"));
            }
            self.deliver()?;
        }
        bail!("commands keep coming")
    }

    /// Steps whenever the planner would wake. Each line says how long after the command's start it came.
    fn pass(&mut self, span: Span) -> Result<()> {
        self.deliver()?;
        let (start, end) = (self.now, self.now + span);
        while let Some(due) = self.hub()?.core.next_wake().filter(|due| *due <= end) {
            ensure!(due > self.now, "the planner would spin on a deadline that has passed, {due}");
            self.now = due;
            self.step(&format!("+{}: ", due - start))?;
        }
        self.now = end;
        Ok(())
    }

    fn deliver(&mut self) -> Result<()> {
        for (cluster, watcher) in self.clusters.values_mut() {
            watcher.look(cluster, self.now)?;
        }
        self.step("")
    }

    fn step(&mut self, prefix: &str) -> Result<()> {
        let hub = self.hub.as_mut().context(NOT_STARTED)?;
        for (name, (_, watcher)) in &mut self.clusters {
            for batch in watcher.batches(self.now) {
                hub.core.receive_events(&name.into(), batch, self.now);
            }
            if !self.without_executor.contains(name) {
                let hello = Hello { knows: Vocabulary::own().clone(), has_connected: false };
                hub.core.receive_hello(&name.into(), hello);
            }
        }
        self.printed.extend(show::news(prefix, &hub.step(self.now)?, self.clusters.len() > 1));
        Ok(())
    }
}
