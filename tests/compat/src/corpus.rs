//! Finds and unpacks the frozen files.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::GzDecoder;
use salve_engine::Engine;
use salve_planner::{Batch, Entry};
use serde_json::Value;
use tempfile::TempDir;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fae9b55")
}

/// The output of `salve journal export`.
pub struct Export {
    pub name: String,
    path: PathBuf,
}

impl Export {
    pub fn all() -> Vec<Self> {
        files("exports", ".jsonl.gz").into_iter().map(|(name, path)| Self { name, path }).collect()
    }

    pub fn bytes(&self) -> Vec<u8> {
        gunzip(&self.path)
    }

    /// The engine that it begins with, and its batches.
    pub fn contents(&self) -> (Engine, Vec<Batch>) {
        let (mut engine, mut snapshot, mut batches) = (None, Vec::new(), Vec::new());
        let text = String::from_utf8(self.bytes()).unwrap();
        for line in text.lines().filter(|line| !line.starts_with(r#"{"type":"record""#)) {
            let line: Value = serde_json::from_str(line).unwrap();
            let bytes = || BASE64_STANDARD.decode(line["bytes"].as_str().unwrap()).unwrap();
            match line["type"].as_str().unwrap() {
                "journal" => engine = Some(Engine::new(line["journal"].as_str().unwrap().parse().unwrap())),
                "snapshot" => snapshot.extend(bytes()),
                "batch" => batches.push(Batch::decode(&Entry::from_bytes(bytes()).unwrap()).unwrap()),
                _ => {}
            }
        }
        // The planner's own part follows the engine's, and ends with its length.
        if let Some((state, length)) = snapshot.split_last_chunk() {
            engine =
                Some(Engine::restore(&state[..state.len() - u64::from_be_bytes(*length) as usize]).unwrap());
        }
        (engine.unwrap(), batches)
    }
}

/// A planner's `--data-dir`.
pub struct Folder {
    pub name: String,
    path: PathBuf,
}

impl Folder {
    pub fn all() -> Vec<Self> {
        files("folders", ".tar.gz").into_iter().map(|(name, path)| Self { name, path }).collect()
    }

    /// A copy that a test may write to.
    pub fn unpack(&self) -> TempDir {
        let copy = TempDir::new().unwrap();
        tar::Archive::new(&gunzip(&self.path)[..]).unpack(&copy).unwrap();
        copy
    }

    /// What subscribers were sent, as objects with a `subject` and an `event`. The last is the head.
    pub fn feed(&self) -> Vec<Value> {
        json_lines(&root().join(format!("feed/{}.jsonl.gz", self.name)))
    }
}

/// A payload on the bus, and what the release read from it.
pub struct Message {
    pub bytes: Vec<u8>,
    pub json: Value,
}

impl Message {
    /// `kind` is `events`, `results` or `orders`.
    pub fn all(kind: &str) -> Vec<Self> {
        let message = |mut line: Value| Self {
            bytes: hex::decode(line["hex"].as_str().unwrap()).unwrap(),
            json: line["json"].take(),
        };
        json_lines(&root().join(format!("bus/{kind}.jsonl.gz"))).into_iter().map(message).collect()
    }
}

/// A file of `interface/`.
pub fn interface(name: &str) -> String {
    fs::read_to_string(root().join("interface").join(name)).unwrap()
}

fn json_lines(path: &Path) -> Vec<Value> {
    let bytes = gunzip(path);
    let lines: Vec<Value> =
        serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect();
    assert!(!lines.is_empty(), "{} is empty", path.display());
    lines
}

/// The files of a folder that end in `suffix`, in order, each with the rest of its name.
fn files(folder: &str, suffix: &str) -> Vec<(String, PathBuf)> {
    let mut found = Vec::new();
    for entry in fs::read_dir(root().join(folder)).unwrap() {
        let entry = entry.unwrap();
        if let Some(name) = entry.file_name().to_str().unwrap().strip_suffix(suffix) {
            found.push((name.to_owned(), entry.path()));
        }
    }
    assert!(!found.is_empty(), "{folder} holds no {suffix} file");
    found.sort();
    found
}

fn gunzip(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}
