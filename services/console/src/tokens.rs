//! Who may read and who may write. The file is read for each request, so a change takes effect at once.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use salve_engine::status::Clusters;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use uuid::Uuid;

use crate::holder::{Access, Holder, Limits};

const SHORTEST_SECRET: usize = 16;
const LONGEST_NAME: usize = 128;
/// The size of a Kubernetes Secret.
const LARGEST_FILE_BYTES: u64 = 1 << 20;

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

    /// The same, with limits.
    pub fn new_limited_line(name: &str, access: Access, limits: &Limits) -> Result<String, String> {
        let mut line = Self::new_line(name, access)?;
        if let Some(names) = limits.clusters.names() {
            line += &format!(" clusters={}", Vec::from_iter(names.iter().map(String::as_str)).join(","));
        }
        if let Some(verbs) = &limits.verbs {
            line += &format!(" verbs={}", Vec::from_iter(verbs.iter().map(|verb| verb.as_str())).join(","));
        }
        parse(&line).map(|_| line)
    }

    pub(crate) fn holder(&self, secret: &str) -> Result<Option<Holder>, TokensError> {
        // Hashes have one length, so the time that a comparison takes says nothing about a secret.
        let presented = Sha256::digest(secret);
        let is_presented = |known: &str| bool::from(Sha256::digest(known)[..].ct_eq(&presented[..]));
        Ok(self.entries()?.into_iter().find(|(known, _)| is_presented(known)).map(|(_, holder)| holder))
    }

    fn entries(&self) -> Result<Vec<(String, Holder)>, TokensError> {
        let mut text = String::new();
        let decoded = |file| DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let length = File::open(&self.0)
            .and_then(|file| decoded(file).take(LARGEST_FILE_BYTES + 1).read_to_string(&mut text))
            .map_err(|error| self.error(None, error))?;
        if length as u64 > LARGEST_FILE_BYTES {
            return Err(self.error(None, "a tokens file has at most 1 MiB"));
        }
        let mut entries: Vec<(String, Holder)> = Vec::new();
        for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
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

fn parse(line: &str) -> Result<Option<(String, Holder)>, String> {
    // Files that were joined keep their byte-order marks.
    let words = line.trim_start_matches('\u{feff}').split_whitespace();
    let words: Vec<_> = words.take_while(|word| !word.starts_with('#')).collect();
    let (name, access, secret, limits) = match words[..] {
        [] => return Ok(None),
        [name, "read", secret, ref limits @ ..] => (name, Access::Read, secret, limits),
        [name, "write", secret, ref limits @ ..] => (name, Access::Write, secret, limits),
        _ => return Err("expected NAME, then read or write, then SECRET".into()),
    };
    check_name(name)?;
    if secret.starts_with("clusters=") || secret.starts_with("verbs=") {
        return Err("the secret comes before clusters= and verbs=".into());
    }
    if secret.len() < SHORTEST_SECRET || !secret.is_ascii() {
        return Err("a secret has at least 16 characters, all ASCII".into());
    }
    let limits = parse_limits(limits)?;
    if access == Access::Read && limits.verbs.is_some() {
        return Err("verbs= limits what a token writes, and this one only reads".into());
    }
    Ok(Some((secret.into(), Holder { name: name.into(), access, limits })))
}

/// Anything unclear is an error, since a limit that is passed over would grant more than was meant.
fn parse_limits(words: &[&str]) -> Result<Limits, String> {
    let mut limits = Limits::default();
    for word in words.join(" ").replace(", ", ",").split_whitespace() {
        match word.split_once('=') {
            Some(("clusters", list)) if limits.clusters.is_all() => {
                if list.split(',').any(|name| salve_bus::cluster_name(name) != name) {
                    return Err("clusters= takes whole names of clusters, separated by commas".into());
                }
                limits.clusters = Clusters::named(list.split(',').map(str::to_owned));
            }
            Some(("verbs", list)) if limits.verbs.is_none() => {
                limits.verbs = Some(list.split(',').map(str::parse).collect::<Result<_, _>>()?);
            }
            _ => return Err("only clusters=A,B and verbs=A,B may follow the secret, once each".into()),
        }
    }
    Ok(limits)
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
    use crate::holder::Verb;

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
        let holder = Holder { name: "on-call".into(), access: Access::Read, limits: Limits::default() };
        assert_eq!(tokens.holder(secret).unwrap(), Some(holder));
        assert_eq!(tokens.holder(&secret[1..]).unwrap(), None);
        fs::write(&file, "").unwrap();
        assert_eq!(tokens.holder(secret).unwrap(), None);
    }

    #[test]
    fn limits_read_the_same_however_the_file_was_saved() {
        let clusters = Clusters::named(["eu-1".to_owned(), "eu-2".to_owned()]);
        let limits = Limits { clusters, verbs: Some([Verb::Request, Verb::Forget].into()) };
        let line = Tokens::new_limited_line("bridge", Access::Write, &limits).unwrap();
        let secret = line.split(' ').nth(2).unwrap();
        let typed =
            format!("bridge\twrite {secret}  verbs=forget, request clusters=eu-2, eu-1 # paging \r\n");
        let utf16 = format!("\u{feff}{line}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let returns_only = format!("# the team\r{line}\r");
        for bytes in [line.clone().into_bytes(), typed.into_bytes(), returns_only.into_bytes(), utf16] {
            let file = NamedTempFile::new().unwrap();
            fs::write(&file, bytes).unwrap();
            let holder = Tokens::read(file.path()).unwrap().holder(secret).unwrap().unwrap();
            assert_eq!(holder.limits, limits);
            assert_eq!(Vec::from_iter(holder.verbs().map(Verb::as_str)), ["request", "forget"]);
        }
    }

    #[test]
    fn a_bad_line_is_named_but_not_quoted() {
        let good = "a write hush-0123456789ab";
        let limits =
            ["hush", "clusters=", "clusters=eu-*", "cluster=eu", "verbs=hush", "verbs=deny verbs=reset"];
        let limited = limits.map(|limit| format!("b write hush-0123456789xy {limit}"));
        let others = ["b read hush-0123456789xy verbs=pause", "b write clusters=eu-1,eu-2,eu-3"];
        let unlimited = ["hush-0123456789xy", "b admin hush-0123456789xy", "b write hush", good];
        for bad in limited.iter().map(String::as_str).chain(others).chain(unlimited) {
            let error = read(&format!("{good}\n{bad}\n")).1.err().unwrap().to_string();
            assert!(error.contains(":2: ") && !error.contains("hush"), "{error}");
        }
        assert!(read("# nobody\n").1.is_err());
    }
}
