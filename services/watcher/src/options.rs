use salve_adapters::input::Document;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Policy files, for the databases and remediation kinds that they name.
    pub policies: Vec<Document>,
    /// Where the ConfigMap that pauses the cluster is. By default, the client's own namespace.
    pub namespace: Option<String>,
}
