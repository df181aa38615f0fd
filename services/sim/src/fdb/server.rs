//! One fdbserver process.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server {
    pub group: String,
    pub class: String,
    /// `ip:port`
    pub address: String,
    pub zone: String,
    /// The name of the volume that it has mounted.
    pub disk: Option<String>,
    pub started_ms: i64,
    pub arguments: Vec<String>,
}
