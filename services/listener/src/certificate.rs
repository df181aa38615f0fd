//! A server's certificate. Its files are read for each connection, so a renewed one is served at once.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

type Result<T> = std::result::Result<T, String>;

const FILE_BYTES_MAX: u64 = 1 << 20;

#[derive(Clone)]
pub struct Certificate {
    /// The chain's, and the key's.
    paths: [PathBuf; 2],
    /// As they were last read, whether or not they could be used.
    texts: Option<[String; 2]>,
    acceptor: TlsAcceptor,
}

impl Certificate {
    pub fn read(chain: &Path, key: &Path) -> Result<Self> {
        let (paths, texts) = ([chain, key].map(Path::to_owned), [pem(chain)?, pem(key)?]);
        Ok(Self { acceptor: acceptor(&paths, &texts)?, paths, texts: Some(texts) })
    }

    /// The last good pair stays, since a renewal may write one file before the other.
    pub(crate) fn current(&mut self) -> TlsAcceptor {
        let texts = pem(&self.paths[0]).and_then(|chain| Ok([chain, pem(&self.paths[1])?]));
        if texts.as_ref().ok() != self.texts.as_ref() {
            self.texts = texts.as_ref().ok().cloned();
            match texts.and_then(|texts| acceptor(&self.paths, &texts)) {
                Ok(renewed) => self.acceptor = renewed,
                Err(cause) => tracing::warn!("the server keeps its last certificate: {cause}"),
            }
        }
        self.acceptor.clone()
    }
}

fn acceptor([chain_path, key_path]: &[PathBuf; 2], [chain, key]: &[String; 2]) -> Result<TlsAcceptor> {
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| format!("{}: it holds no unencrypted private key in PEM", key_path.display()))?;
    let provider = CryptoProvider::get_default().ok_or("no provider of cryptography is installed")?;
    let builder = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let config = builder
        .map_err(|error| error.to_string())?
        .with_no_client_auth()
        .with_single_cert(certificates(chain_path, chain)?, key);
    let pair = format!("{} and {} are no certificate and its key", chain_path.display(), key_path.display());
    Ok(Arc::new(config.map_err(|error| format!("{pair}: {error}"))?).into())
}

pub fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    certificates(path, &pem(path)?)
}

fn certificates(path: &Path, text: &str) -> Result<Vec<CertificateDer<'static>>> {
    let found: Option<Vec<_>> =
        CertificateDer::pem_slice_iter(text.as_bytes()).map(|found| found.ok()).collect();
    let none = || format!("{}: it holds no certificate in PEM", path.display());
    found.filter(|found| !found.is_empty()).ok_or_else(none)
}

/// Without the spaces that a paste leaves around its lines.
fn pem(path: &Path) -> Result<String> {
    let file =
        std::fs::File::open(path).map(|file| salve_adapters::input::as_utf8(file.take(FILE_BYTES_MAX)));
    let text = file.and_then(std::io::read_to_string);
    let text = text.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(text.lines().flat_map(|line| [line.trim(), "\n"]).collect())
}
