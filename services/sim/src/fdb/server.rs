//! One fdbserver process, and what runs them.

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

/// The model of a database, or real processes.
pub trait Servers {
    /// In place of any that its group has.
    fn start(&mut self, server: Server);
    fn stop(&mut self, group: &str);
    fn destroy_disk(&mut self, disk: &str);
    /// The arguments that a process gets when it next starts.
    fn configured(&self) -> Vec<String>;
}
