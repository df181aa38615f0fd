//! The planner on NATS.
