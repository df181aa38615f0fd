use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no journal in {}", .0.display())]
    Missing(PathBuf),
    #[error("the journal in {} is in use by another process", .0.display())]
    Locked(PathBuf),
    #[error("the journal is damaged: {0}")]
    Damaged(String),
    #[error("the journal is damaged or from a newer release: {what} has format {found}")]
    UnknownFormat { what: String, found: u8 },
    #[error("record {seq} is no longer kept: the journal begins at record {first}")]
    Trimmed { seq: u64, first: u64 },
    #[error("the disk is full: {} has {free} bytes free and the journal needs {needed}", path.display())]
    DiskFull { path: PathBuf, free: u64, needed: u64 },
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("the journal takes no more entries after a failed write")]
    Failed,
}

pub(crate) trait Doing<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { action, path: path.to_owned(), cause })
    }
}

impl<T> Doing<T> for sled::Result<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|error| match error {
            sled::Error::Io(cause) => Error::Io { action, path: path.to_owned(), cause },
            other => Error::Damaged(format!("cannot {action} {}: {other}", path.display())),
        })
    }
}
