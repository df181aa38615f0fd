//! Keeps a service's `--policy` files in force as they change.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
use salve_adapters::Watched;
use salve_adapters::input::Document;
use salve_proto::wire::{Mode, Policy};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;

use super::process::Services;
use crate::failure::{Failure, Result};
use crate::flags::{Policies, PolicyFlag};

/// A ConfigMap changes by the swap of a link, and a checkout file by file, so they are read and not watched.
const READ_EVERY: Duration = Duration::from_secs(2);
const LAST_GOOD: &str = "last-good-policies.json";
const FAULT_CHARACTERS_MAX: usize = 1000;

/// What a planner falls back on, if its files are wrong as it starts.
#[derive(Serialize, Deserialize)]
struct LastGood {
    paths: Vec<PathBuf>,
    documents: Vec<Value>,
}

#[derive(Clone)]
pub struct PolicyFiles {
    flag: PolicyFlag,
    /// A planner's folder.
    data_dir: Option<PathBuf>,
    pub in_force: watch::Sender<Policies>,
    /// For watchers and gates, which hear of no fault.
    pub documents: watch::Sender<Vec<Document>>,
    pub parsed: watch::Sender<Vec<Policy>>,
}

fn values(documents: &[Document]) -> Vec<&Value> {
    let is_policy = |value: &&Value| Watched::of(value).is_some_and(|watched| watched.is_policy);
    documents.iter().map(|document| &document.value).filter(is_policy).collect()
}

fn fault_of(failure: &Failure) -> String {
    failure.message.chars().take(FAULT_CHARACTERS_MAX).collect()
}

impl PolicyFiles {
    pub fn open(flag: &PolicyFlag, data_dir: Option<&Path>) -> Result<Self> {
        let policies = flag.read().or_else(|failure| {
            let saved = data_dir.and_then(|folder| last_good(flag, folder));
            saved.map(|policies| Policies { fault: Some(fault_of(&failure)), ..policies }).ok_or(failure)
        })?;
        Ok(Self {
            flag: flag.clone(),
            data_dir: data_dir.map(Path::to_owned),
            documents: watch::Sender::new(policies.documents.clone()),
            parsed: watch::Sender::new(policies.parsed.clone()),
            in_force: watch::Sender::new(policies),
        })
    }

    /// A planner calls it once it has the lock of its folder.
    pub fn follow(&self, services: &mut Services) {
        // A pipe can be read only once.
        let is_lasting = |path: &PathBuf| {
            path != Path::new("-") && fs::metadata(path).map_or(true, |it| it.is_file() || it.is_dir())
        };
        let is_wrong = Gauge::<i64>::default();
        services.probes.registry.register(
            "salve_policy_files_wrong",
            "1 while the last good policy files stand in for wrong ones",
            is_wrong.clone(),
        );
        if !self.flag.paths.is_empty() && self.flag.paths.iter().all(is_lasting) {
            let (files, stop) = (self.clone(), services.stop.clone());
            services.spawn("the reader of the policy files", async move {
                stop.run_until_cancelled(files.keep_current(is_wrong)).await;
            });
        }
    }

    async fn keep_current(self, is_wrong: Gauge) {
        let mut earlier = self.in_force.borrow().clone();
        self.announce(&earlier, &is_wrong);
        loop {
            tokio::time::sleep(READ_EVERY).await;
            let files = self.clone();
            let Ok(read) = tokio::task::spawn_blocking(move || files.read()).await else { continue };
            // Half of a change may be valid too, so it has to read the same twice.
            if is_same(&read, &earlier) && !is_same(&read, &self.in_force.borrow()) {
                self.announce(&read, &is_wrong);
                if values(&read.documents) != values(&self.documents.borrow()) {
                    self.documents.send_replace(read.documents.clone());
                    self.parsed.send_replace(read.parsed.clone());
                }
                self.in_force.send_replace(read.clone());
            }
            earlier = read;
        }
    }

    fn read(&self) -> Policies {
        let fits = |policies: Policies| {
            Ok(salve_planner::check_opening(&policies.opening(Mode::Observe)).map(|()| policies)?)
        };
        let wrong = |failure| Policies { fault: Some(fault_of(&failure)), ..self.in_force.borrow().clone() };
        self.flag.read().and_then(fits).unwrap_or_else(wrong)
    }

    fn announce(&self, policies: &Policies, is_wrong: &Gauge) {
        is_wrong.set(policies.fault.is_some().into());
        match &policies.fault {
            Some(fault) => return tracing::error!("the last good policies stay in force: {fault}"),
            None => tracing::info!("policies from files in force: {}", policies.parsed.len()),
        }
        if let Some(Err(error)) = self.data_dir.as_ref().map(|folder| self.save(policies, folder)) {
            tracing::warn!("cannot keep a copy of the policies, so a restart needs good files: {error}");
        }
    }

    fn save(&self, policies: &Policies, folder: &Path) -> std::io::Result<()> {
        let documents = values(&policies.documents).into_iter().cloned().collect();
        let draft = folder.join(LAST_GOOD).with_extension("new");
        fs::write(&draft, serde_json::to_vec(&LastGood { paths: self.flag.paths.clone(), documents })?)?;
        fs::rename(draft, folder.join(LAST_GOOD))
    }
}

fn is_same(one: &Policies, other: &Policies) -> bool {
    one.fault == other.fault && values(&one.documents) == values(&other.documents)
}

/// Not for other paths, where a mistyped flag would bring old policies back.
fn last_good(flag: &PolicyFlag, data_dir: &Path) -> Option<Policies> {
    let saved: LastGood = serde_json::from_slice(&fs::read(data_dir.join(LAST_GOOD)).ok()?).ok()?;
    let documents = saved.documents.into_iter().map(Document::live).collect();
    flag.parse(documents).ok().filter(|_| saved.paths == flag.paths)
}
