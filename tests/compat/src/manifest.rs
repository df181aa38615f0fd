use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use sha2::{Digest, Sha256};

use crate::corpus::root;

/// As `sha256sum` prints them.
fn add_sums(folder: &Path, sums: &mut BTreeSet<String>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            add_sums(&path, sums);
        } else {
            let sum = hex::encode(Sha256::digest(fs::read(&path).unwrap()));
            sums.insert(format!("{sum}  {}", path.strip_prefix(root()).unwrap().display()));
        }
    }
}

#[test]
fn no_file_is_changed_added_or_missing() {
    let frozen: BTreeSet<String> = include_str!("../fae9b55.sha256").lines().map(str::to_owned).collect();
    let mut found = BTreeSet::new();
    add_sums(&root(), &mut found);
    let different: Vec<_> = frozen.symmetric_difference(&found).collect();
    assert!(different.is_empty(), "the corpus is frozen; restore these from git: {different:#?}");
}
