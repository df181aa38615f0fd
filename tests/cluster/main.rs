//! Tests on real kubelets. scripts/test-cluster runs them: see docs/cluster-lab.md.

mod exec;
mod fencing;
mod fleet;
mod host;
mod ladders;
mod mongodb;
mod nodes;
mod replicated;
mod support;
