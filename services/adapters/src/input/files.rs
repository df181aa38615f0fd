//! Finds and reads the files that a person names.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::document::Document;
use super::parse::{parse_status, parse_within};
use super::weight::WEIGHT_MAX;
use crate::problem::Problem;

/// `kubectl get pods -A -o json` of a 5,000-node cluster is about half of this.
const FILE_BYTES_MAX: usize = 1 << 30;
/// Deep enough for any repository, and it ends a loop of symbolic links.
const FOLDER_DEPTH_MAX: usize = 16;

/// Reads every object in these files and folders; `-` is standard input. Lists are flattened.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Document>, Problem> {
    let (mut documents, mut room) = (Vec::new(), WEIGHT_MAX);
    for path in paths {
        let mut files = Vec::new();
        if path.is_dir() {
            collect_files(path, 0, &mut files)?;
            if files.is_empty() {
                return Err(unreadable(path, "the folder has no .yaml, .yml or .json file"));
            }
        } else {
            files.push(path.clone());
        }
        for file in files {
            let bytes = read_bytes(&file)?;
            // As a failed export leaves it. Taken for "no objects", it would drop a policy's brakes.
            if bytes.trim_ascii().is_empty() && file == *path {
                return Err(unreadable(path, "it is empty"));
            }
            documents.extend(parse_within(&name_of(&file), &bytes, &mut room)?);
        }
    }
    Ok(documents)
}

/// Reads a database's saved status reply.
pub fn read_status(path: &Path) -> Result<Value, Problem> {
    parse_status(&name_of(path), &read_bytes(path)?)
}

fn collect_files(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<(), Problem> {
    if depth > FOLDER_DEPTH_MAX {
        return Err(unreadable(folder, format!("folders nest more than {FOLDER_DEPTH_MAX} deep")));
    }
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(|error| unreadable(folder, error))?;
    entries.sort();
    // A mounted ConfigMap holds every file a second time, in a hidden folder.
    entries.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    for path in entries {
        if path.is_dir() {
            collect_files(&path, depth + 1, files)?;
        } else if is_manifest(&path) {
            files.push(path);
        }
    }
    Ok(())
}

fn is_manifest(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

fn read_bytes(path: &Path) -> Result<Vec<u8>, Problem> {
    let too_large = || unreadable(path, "larger than the limit of 1 GiB; split it into several files");
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        let file = fs::File::open(path).map_err(|error| unreadable(path, error))?;
        if file.metadata().is_ok_and(|metadata| metadata.len() > FILE_BYTES_MAX as u64) {
            return Err(too_large());
        }
        Box::new(file)
    };
    let mut bytes = Vec::new();
    source
        .take(FILE_BYTES_MAX as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(path, error))?;
    if bytes.len() > FILE_BYTES_MAX { Err(too_large()) } else { Ok(bytes) }
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Problem {
    Problem::in_file(&name_of(path), None, cause)
}
