//! Where the planner sends its alerts.

use std::path::PathBuf;

use clap::Args;
use reqwest::Url;
use salve_console::Alertmanager;

use crate::failure::{Failure, Result};
use crate::flags::values;

#[derive(Args)]
pub struct AlertFlags {
    /// Send escalations and pending approvals here; repeat it for each Alertmanager of a cluster
    #[arg(long, value_name = "URL", value_parser = values::base_url)]
    alertmanager: Vec<Url>,
    /// A bearer token for them; the file is read for each call
    #[arg(long, value_name = "FILE", requires = "alertmanager")]
    alertmanager_token_file: Option<PathBuf>,
    /// The authority that signed their certificates (PEM)
    #[arg(long, value_name = "FILE", requires = "alertmanager")]
    alertmanager_ca: Option<PathBuf>,
}

impl AlertFlags {
    pub fn prepare(&self) -> Result<Vec<Alertmanager>> {
        let (token, ca) = (self.alertmanager_token_file.as_deref(), self.alertmanager_ca.as_deref());
        let prepared: anyhow::Result<_> =
            self.alertmanager.iter().map(|url| Alertmanager::new(url, token, ca)).collect();
        prepared.map_err(|error| Failure::unusable(format!("{error:#}")).about("--alertmanager"))
    }
}
