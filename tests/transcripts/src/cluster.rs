//! The objects and database replies of one cluster, and the commands that change them.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use salve_adapters::input::Document;
use salve_adapters::json::Json;
use salve_adapters::{StatusFile, Watched, fdb, saved_events};
use salve_proto::wire::alerts::{Reading, Server};
use salve_proto::wire::{Action, Body, Command as Order, Event, Key, Kind, Meta, Object};
use salve_proto::{Span, Timestamp};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::command::Command;
use crate::fixture::{self, Variables};
use crate::recordings;

#[derive(Default)]
pub struct Cluster {
    pub name: String,
    objects: Vec<Value>,
    /// The last reply of each database, by `namespace/name`.
    replies: BTreeMap<String, Value>,
    /// Projected when the reply came, since its uptimes count back from then.
    readings: BTreeMap<Key, Object>,
    ids_given: u64,
}

impl Cluster {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }

    /// Returns false for a verb that is not about objects.
    pub fn change(&mut self, command: &mut Command, now: Timestamp, created: Timestamp) -> Result<bool> {
        match command.verb.as_str() {
            "apply" => {
                for object in fixture::manifests(command, now)? {
                    self.apply(object, created);
                }
            }
            "delete" => {
                for reference in command.words("an object")? {
                    self.objects.remove(self.position(&reference)?);
                }
            }
            "patch" => {
                let patch = Variables::at(now).yaml(&command.body().context("patch needs a body")?)?;
                self.patch(command, &patch)?;
            }
            "terminate" => self.patch(command, &json!({"metadata": {"deletionTimestamp": now}}))?,
            "label" => self.patch_metadata(command, "labels")?,
            "annotate" => self.patch_metadata(command, "annotations")?,
            "condition" => {
                let since = now - command.duration()?.unwrap_or_default();
                let (objects, conditions) = (command.words("an object")?, command.options());
                ensure!(!conditions.is_empty(), "condition needs TYPE=STATUS");
                for (kind, status) in conditions {
                    let (status, reason) = status.split_once('/').unwrap_or((&status, ""));
                    self.set_condition(&objects, &kind, (status, reason), since)?;
                }
            }
            "break" => {
                let since = now - command.duration()?.unwrap_or(Span::hours(1));
                self.set_condition(&command.words("a node")?, "Ready", ("Unknown", ""), since)?;
            }
            "heal" => self.set_condition(&command.words("a node")?, "Ready", ("True", ""), now)?,
            "reboot" => self.reboot(&command.words("a node")?, now)?,
            "alerts" => self.read_alerts(command, now)?,
            "status" => self.read_status(command, now)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn reboot(&mut self, nodes: &[String], now: Timestamp) -> Result<()> {
        for node in nodes {
            let index = self.position(node)?;
            self.objects[index]["status"]["nodeInfo"]["bootID"] = self.new_id();
        }
        self.set_condition(nodes, "Ready", ("True", ""), now)
    }

    /// Cordons, uncordons and reboots. Any other command changes nothing.
    pub fn carry_out(&mut self, order: &Order, now: Timestamp) -> Result<()> {
        let is_cordoned = match order.effect.action() {
            Action::RebootMachine => return self.reboot(&[order.target.name.to_string()], now),
            Action::Cordon => Some(true),
            Action::Uncordon => None,
            _ => return Ok(()),
        };
        let index = self.position(&order.target.name)?;
        let annotations = json!({"salve.dev/cordoned": is_cordoned.map(|_| order.id)});
        fixture::patch(
            &mut self.objects[index],
            &json!({"metadata": {"annotations": annotations}, "spec": {"unschedulable": is_cordoned}}),
        )
    }

    /// The reply of a Prometheus whose every rule is active for the Nodes that are named.
    fn read_alerts(&mut self, command: &mut Command, now: Timestamp) -> Result<()> {
        let name = command.word("a policy")?;
        let policy = &self.objects[self.position(&format!("RemediationPolicy/{name}"))?];
        let policies = salve_adapters::policies(&[Document::live(policy.clone())])?;
        let query = policies
            .into_iter()
            .find_map(|it| if let Body::MachinePolicy(it) = it.body { it.alerts } else { None });
        let query = *query.context("the policy names no alert")?;
        let (since, state) = (
            now - command.duration()?.unwrap_or_default(),
            command.option("state").unwrap_or("firing".into()),
        );
        let alerts = Vec::from_iter(command.optional_words().into_iter().map(|node| {
            let labels = json!({"alertname": query.rules[0].name, "node": node});
            let annotations = json!({"summary": format!("The disk of {node} is failing.")});
            json!({"labels": labels, "annotations": annotations, "state": state, "activeAt": since, "startsAt": since, "status": {"state": state}})
        }));
        let rule = json!({"type": "alerting", "name": query.rules[0].name, "health": "ok", "alerts": alerts});
        let reply = if query.server == Server::Prometheus {
            json!({"data": {"groups": [{"rules": [rule]}]}})
        } else {
            json!(alerts)
        };
        let reading = match command.option("unreadable") {
            Some(cause) => Reading::unreadable(query, cause, now),
            None => salve_adapters::alerts::reading(&query, &reply).map_err(|cause| anyhow!("{cause}"))?,
        };
        let reading = reading.for_policy(&name);
        self.readings.insert(reading.meta.key(), reading);
        Ok(())
    }

    /// Every feed with its objects, and the objects that are still to be put in theirs.
    pub fn project(&self, now: Timestamp) -> Result<(Vec<Event>, Vec<Object>)> {
        let (documents, mut others) = self.documents();
        others.extend(self.readings.values().cloned());
        Ok((saved_events(&documents, &[], now)?, others))
    }

    pub fn pod(&self, name: &str) -> Result<Meta> {
        Ok(salve_adapters::meta::of(Kind::Pod, &self.objects[self.position(&format!("Pod/{name}"))?]))
    }

    /// A watcher reports an object that it cannot read, where a file with one would be refused whole.
    fn documents(&self) -> (Vec<Document>, Vec<Object>) {
        let (mut documents, mut invalid) = (Vec::new(), Vec::new());
        for object in &self.objects {
            match Watched::of(object).filter(|watched| watched.project(object).is_err()) {
                Some(watched) => invalid.push(watched.project_or_report(object)),
                None => documents.push(Document::live(object.clone())),
            }
        }
        (documents, invalid)
    }

    /// An object that replaces one of its name keeps that one's UID and age.
    fn apply(&mut self, mut object: Value, created: Timestamp) {
        let is_same = |known: &Value| {
            ["apiVersion", "kind", "metadata.namespace", "metadata.name"]
                .iter()
                .all(|path| known.at(path) == object.at(path))
        };
        let earlier = match self.objects.iter().position(is_same) {
            Some(index) => self.objects.remove(index)["metadata"].take(),
            None => json!({"uid": self.new_id(), "creationTimestamp": created}),
        };
        for field in ["uid", "creationTimestamp"] {
            if object["metadata"][field].is_null() {
                object["metadata"][field] = earlier[field].clone();
            }
        }
        self.objects.push(object);
    }

    fn new_id(&mut self) -> Value {
        self.ids_given += 1;
        json!(Uuid::new_v5(&Uuid::nil(), format!("{}/{}", self.name, self.ids_given).as_bytes()))
    }

    /// `Kind/namespace/name`, `Kind/name`, or the name of a Node.
    fn position(&self, reference: &str) -> Result<usize> {
        let (kind, name) = reference.split_once('/').unwrap_or(("Node", reference));
        let (namespace, name) = name.split_once('/').map_or((None, name), |(it, name)| (Some(it), name));
        let fits = |object: &Value| {
            (object.text("kind"), object.text("metadata.name")) == (kind, name)
                && namespace.is_none_or(|namespace| namespace == object.text("metadata.namespace"))
        };
        let found: Vec<_> = (0..self.objects.len()).filter(|index| fits(&self.objects[*index])).collect();
        match found[..] {
            [index] => Ok(index),
            _ => bail!("{reference} names {} objects in the cluster {}", found.len(), self.name),
        }
    }

    fn patch(&mut self, command: &mut Command, patch: &Value) -> Result<()> {
        for reference in command.words("an object")? {
            let index = self.position(&reference)?;
            fixture::patch(&mut self.objects[index], patch)?;
        }
        Ok(())
    }

    /// `key=null` removes the key.
    fn patch_metadata(&mut self, command: &mut Command, field: &str) -> Result<()> {
        let entries = command.options().into_iter();
        let entries: BTreeMap<_, _> = entries.map(|(key, it)| (key, (it != "null").then_some(it))).collect();
        ensure!(!entries.is_empty(), "{} needs KEY=VALUE", command.verb);
        self.patch(command, &json!({"metadata": {field: entries}}))
    }

    fn set_condition(
        &mut self,
        objects: &[String],
        kind: &str,
        (status, reason): (&str, &str),
        since: Timestamp,
    ) -> Result<()> {
        for reference in objects {
            let index = self.position(reference)?;
            let object = &mut self.objects[index];
            let mut conditions = object.items("status.conditions").to_vec();
            conditions.retain(|condition| condition.text("type") != kind);
            conditions
                .push(json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": since}));
            object["status"]["conditions"] = conditions.into();
        }
        Ok(())
    }

    fn read_status(&mut self, command: &mut Command, now: Timestamp) -> Result<()> {
        let database = command.word("NAMESPACE/NAME")?;
        let recorded = command.option("recorded").map(|name| recordings::reply(&name)).transpose()?;
        if let Some(status) =
            recorded.map(|reply| reply.status(now)).or(command.option("unreadable").map(Err))
        {
            let (namespace, name) = database.split_once('/').context("status needs NAMESPACE/NAME")?;
            let reading = fdb::reading(namespace, name, status);
            self.readings.insert(reading.meta.key(), reading);
            return Ok(());
        }
        let reply = fixture::status(command, self.replies.get(&database), now)?;
        let file = tempfile::NamedTempFile::new()?;
        serde_json::to_writer(&file, &reply)?;
        let status: StatusFile =
            format!("{database}={}", file.path().display()).parse().map_err(|cause| anyhow!("{cause}"))?;
        let (documents, _) = self.documents();
        let without = saved_events(&documents, &[], now)?;
        for event in saved_events(&documents, &[status], now)? {
            if let (Event::Upsert(reading), false) = (&event, without.contains(&event)) {
                self.readings.insert(reading.meta.key(), Object::clone(reading));
            }
        }
        self.replies.insert(database, reply);
        Ok(())
    }
}
