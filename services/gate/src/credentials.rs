//! The gate's certificate, and the secret by which it knows the API server. Both are read again as they are renewed.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use salve_listener::Certificate;
use subtle::ConstantTimeEq;
use tokio::sync::watch;

const READ_EVERY: Duration = Duration::from_secs(10);
const SECRET_LENGTHS: std::ops::RangeInclusive<usize> = 16..=256;
const FILE_BYTES_MAX: u64 = 1 << 20;

pub struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub secret: Option<PathBuf>,
}

pub(crate) struct Credentials {
    files: Files,
    pub certificate: Certificate,
    secret: watch::Sender<String>,
}

impl Credentials {
    pub fn read(files: Files) -> Result<Self, String> {
        let (certificate, secret) = (Certificate::read(&files.certificate, &files.key)?, files.secret()?);
        Ok(Self { files, certificate, secret: watch::Sender::new(secret) })
    }

    /// `given` is what follows `/evictions/`, or empty.
    pub fn admits(&self, given: &str) -> bool {
        self.secret.borrow().as_bytes().ct_eq(given.as_bytes()).into()
    }

    pub async fn keep_current(&self) {
        loop {
            tokio::time::sleep(READ_EVERY).await;
            match self.files.secret() {
                Ok(secret) => _ = self.secret.send_replace(secret),
                Err(cause) => tracing::warn!("the gate keeps its last secret: {cause}"),
            }
        }
    }
}

impl Files {
    fn secret(&self) -> Result<String, String> {
        let Some(path) = &self.secret else { return Ok(String::new()) };
        let secret = text(path)?.trim().to_owned();
        if SECRET_LENGTHS.contains(&secret.len())
            && secret.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
        {
            return Ok(secret);
        }
        let (fewest, most) = SECRET_LENGTHS.into_inner();
        Err(format!(
            "{}: the secret becomes part of a URL, so give {fewest} to {most} letters, digits and hyphens",
            path.display()
        ))
    }
}

fn text(path: &Path) -> Result<String, String> {
    let file =
        std::fs::File::open(path).map(|file| salve_adapters::input::as_utf8(file.take(FILE_BYTES_MAX)));
    file.and_then(std::io::read_to_string).map_err(|error| format!("cannot read {}: {error}", path.display()))
}
