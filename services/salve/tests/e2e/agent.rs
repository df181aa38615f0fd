//! The watcher and the executor.
