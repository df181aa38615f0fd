//! Stand-ins for a cluster's watcher and executor, over a simulated cluster.

mod effects;
mod executor;
mod foundation;
mod repairs;
mod watcher;

pub use effects::Impact;
pub use executor::Executor;
pub use watcher::Watcher;
