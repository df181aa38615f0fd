//! Finds and unpacks the frozen files.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;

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
