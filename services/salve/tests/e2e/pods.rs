//! Pod repairs.
