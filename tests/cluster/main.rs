//! Tests on real kubelets. scripts/test-cluster runs them: see docs/cluster-lab.md.

mod host;
mod ladders;
mod nodes;
mod support;
