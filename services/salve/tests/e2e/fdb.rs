//! FoundationDB incidents.
