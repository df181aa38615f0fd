use std::collections::BTreeSet;

#[derive(Clone, Debug)]
pub struct Options {
    /// The actions that it may take; all by default.
    pub verbs: Option<BTreeSet<String>>,
    /// The most disruptive commands in any one minute; zero lifts the ceiling.
    pub per_minute: u32,
    /// Where the ConfigMap that pauses the cluster is. By default, the client's own namespace.
    pub namespace: Option<String>,
    /// It keeps every health check adopted.
    pub adopts: bool,
    /// The pod that it runs in, in that namespace.
    pub pod: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { verbs: None, per_minute: 60, namespace: None, adopts: false, pod: None }
    }
}
