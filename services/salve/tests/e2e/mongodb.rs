//! MongoDB incidents.
