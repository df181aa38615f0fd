//! Tests on real kubelets. scripts/test-cluster runs them: see docs/cluster-lab.md.

mod campaign;
mod exec;
mod fencing;
mod fleet;
mod gate_hub_away;
mod gate_mongodb;
mod gate_patroni;
mod gate_two_clusters;
mod host;
mod ladders;
mod mongodb;
mod nodes;
mod replicated;
mod support;
