//! Workloads and their pods.
