//! Keeps a second writer out of a journal folder.

use std::fs::{File, TryLockError};
use std::path::Path;

use crate::error::{Doing, Error};

pub(crate) struct Lock(File);

impl Lock {
    pub fn take(dir: &Path) -> Result<Self, Error> {
        let file = File::create(dir.join("lock")).doing("write to", dir)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Locked(dir.to_owned()),
            TryLockError::Error(cause) => Error::Io { action: "lock", path: dir.to_owned(), cause },
        })?;
        Ok(Self(file))
    }
}

impl Drop for Lock {
    /// Closing is not enough: a child process that is just starting shares the open file, and with it the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

#[test]
fn the_lock_ends_with_its_owner_though_the_file_is_still_open() {
    let dir = tempfile::tempdir().unwrap();
    let lock = Lock::take(dir.path()).unwrap();
    let _inherited = lock.0.try_clone().unwrap();
    assert!(matches!(Lock::take(dir.path()), Err(Error::Locked(_))));
    drop(lock);
    assert!(Lock::take(dir.path()).is_ok());
}
