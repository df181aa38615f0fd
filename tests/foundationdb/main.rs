//! Salve on a real fdbserver and fdbcli. scripts/test-foundationdb runs these: see docs/foundationdb.md.

#[path = "../e2e/fdb/api.rs"]
mod api;
#[path = "../e2e/fdb/decisions.rs"]
pub mod decisions;
mod fdbcli;
mod lost_hosts;
mod processes;
mod removal;
mod restarts;
#[path = "../e2e/support/mod.rs"]
pub mod support;
mod world;
