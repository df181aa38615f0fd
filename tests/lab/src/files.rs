//! Where programs, inputs and scratch files are.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::reaper;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the lab is two folders deep").into()
}

/// A program that scripts/install-lab installed.
#[track_caller]
pub fn program(name: &str) -> PathBuf {
    let lab = env::var_os("SALVE_LAB_DIR").unwrap_or_else(|| ".lab".into());
    let path = repository().join(lab).join("bin").join(name);
    assert!(path.exists(), "{} is missing: run scripts/install-lab", path.display());
    path
}

/// A file of the upstream CRDs and samples.
#[track_caller]
pub fn corpus(relative: &str) -> PathBuf {
    let folder = env::var_os("SALVE_CORPUS").expect("SALVE_CORPUS must name the folder of upstream files");
    let path = Path::new(&folder).join(relative);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// An empty folder, removed on drop or when this process ends.
pub fn scratch() -> TempDir {
    tempfile::tempdir_in(reaper::folder()).expect("creating a scratch folder")
}

#[track_caller]
pub fn write_file(folder: impl AsRef<Path>, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = folder.as_ref().join(name);
    fs::write(&path, content).unwrap_or_else(|error| panic!("writing {}: {error}", path.display()));
    path
}

/// The documents of a YAML text, without the empty ones.
#[track_caller]
pub fn yaml(text: &str) -> Vec<Value> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(text).unwrap_or_else(|error| panic!("{error}"));
    documents.into_iter().filter(|document| !document.is_null()).collect()
}
