//! Who may read and who may write. The file is read for each request, so a change takes effect at once.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use uuid::Uuid;

const SHORTEST_SECRET: usize = 16;
const LONGEST_NAME: usize = 128;
/// The size of a Kubernetes Secret.
const LARGEST_FILE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Holder {
    pub name: String,
    pub access: Access,
}

/// It never quotes the file, whose words may be secrets.
#[derive(Debug, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct TokensError {
    place: String,
    cause: String,
}

pub struct Tokens(PathBuf);

impl Tokens {
    pub fn read(path: &Path) -> Result<Self, TokensError> {
        let tokens = Self(path.to_owned());
        if tokens.entries()?.is_empty() {
            return Err(tokens.error(None, "there is no token in it; `salve token NAME` prints one"));
        }
        Ok(tokens)
    }

    /// A line for the file, with a new secret.
    pub fn new_line(name: &str, access: Access) -> Result<String, &'static str> {
        check_name(name)?;
        let access = if access == Access::Write { "write" } else { "read" };
        Ok(format!("{name} {access} {}", Uuid::new_v4().simple()))
    }

    pub(crate) fn holder(&self, secret: &str) -> Result<Option<Holder>, TokensError> {
        // Hashes have one length, so the time that a comparison takes says nothing about a secret.
        let presented = Sha256::digest(secret);
        let is_presented = |known: &str| bool::from(Sha256::digest(known)[..].ct_eq(&presented[..]));
        Ok(self.entries()?.into_iter().find(|(known, _)| is_presented(known)).map(|(_, holder)| holder))
    }

    fn entries(&self) -> Result<Vec<(String, Holder)>, TokensError> {
        let mut text = String::new();
        let length = File::open(&self.0)
            .and_then(|file| file.take(LARGEST_FILE_BYTES + 1).read_to_string(&mut text))
            .map_err(|error| self.error(None, error))?;
        if length as u64 > LARGEST_FILE_BYTES {
            return Err(self.error(None, "a tokens file has at most 1 MiB"));
        }
        let mut entries: Vec<(String, Holder)> = Vec::new();
        for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
            let Some(entry) = parse(line).map_err(|cause| self.error(Some(number), cause))? else { continue };
            if entries.iter().any(|(secret, _)| *secret == entry.0) {
                return Err(self.error(Some(number), "an earlier line has this secret, so it names nobody"));
            }
            entries.push(entry);
        }
        Ok(entries)
    }

    fn error(&self, line: Option<u32>, cause: impl ToString) -> TokensError {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        TokensError { place: format!("{}{line}", self.0.display()), cause: cause.to_string() }
    }
}

fn parse(line: &str) -> Result<Option<(String, Holder)>, &'static str> {
    let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
    let (name, access, secret) = match words[..] {
        [] => return Ok(None),
        [name, "read", secret] => (name, Access::Read, secret),
        [name, "write", secret] => (name, Access::Write, secret),
        _ => return Err("expected NAME, then read or write, then SECRET"),
    };
    check_name(name)?;
    if secret.len() < SHORTEST_SECRET || !secret.is_ascii() {
        return Err("a secret has at least 16 characters, all ASCII");
    }
    Ok(Some((secret.into(), Holder { name: name.into(), access })))
}

fn check_name(name: &str) -> Result<(), &'static str> {
    let is_one_word = !name.starts_with('#') && !name.chars().any(|c| c.is_whitespace() || c.is_control());
    if is_one_word && (1..=LONGEST_NAME).contains(&name.len()) {
        Ok(())
    } else {
        Err("a holder's name is one word of at most 128 bytes, such as an email address")
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use tempfile::NamedTempFile;

    use super::*;

    fn read(text: &str) -> (NamedTempFile, Result<Tokens, TokensError>) {
        let file = NamedTempFile::new().unwrap();
        fs::write(&file, text).unwrap();
        let tokens = Tokens::read(file.path());
        (file, tokens)
    }

    #[test]
    fn a_secret_names_its_holder_until_its_line_is_removed() {
        let line = Tokens::new_line("on-call", Access::Read).unwrap();
        let secret = line.rsplit(' ').next().unwrap();
        let (file, tokens) = read(&format!("\u{feff}# the rota\r\n\r\n{line}  # until March\r\n"));
        let tokens = tokens.unwrap();
        let holder = Holder { name: "on-call".into(), access: Access::Read };
        assert_eq!(tokens.holder(secret).unwrap(), Some(holder));
        assert_eq!(tokens.holder(&secret[1..]).unwrap(), None);
        fs::write(&file, "").unwrap();
        assert_eq!(tokens.holder(secret).unwrap(), None);
    }

    #[test]
    fn a_bad_line_is_named_but_not_quoted() {
        let good = "a write hush-0123456789ab";
        for bad in ["hush-0123456789xy", "b admin hush-0123456789xy", "b write hush", good] {
            let error = read(&format!("{good}\n{bad}\n")).1.err().unwrap().to_string();
            assert!(error.contains(":2: ") && !error.contains("hush"), "{error}");
        }
        assert!(read("# nobody\n").1.is_err());
    }
}
