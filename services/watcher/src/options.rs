use salve_adapters::input::Document;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Policy files, for the databases and remediation kinds that they name.
    pub policies: Vec<Document>,
    /// The planner is elsewhere and may not have those files, so they are sent as this cluster's policies.
    pub sends_policies: bool,
    /// Where the ConfigMap that pauses the cluster is. By default, the client's own namespace.
    pub namespace: Option<String>,
}
