//! A client that is made again before the certificate from its exec plugin runs out.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use kube::{Client, Config};

const RENEW_AHEAD: jiff::SignedDuration = jiff::SignedDuration::from_secs(60);
/// A plugin may give the certificate that it has cached until that has run out.
const TRY_EVERY: Duration = Duration::from_secs(2);

pub(super) struct Renewing {
    config: Config,
    /// With when it was last tried to make one.
    current: Mutex<(Client, Instant)>,
}

impl Renewing {
    pub fn new(config: Config) -> Result<Self, kube::Error> {
        Ok(Self { current: Mutex::new((Client::try_from(config.clone())?, Instant::now())), config })
    }

    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// If the plugin fails, the old certificate is tried, and the API server's refusal is what is reported.
    pub fn get(&self) -> Client {
        let (client, tried) = &mut *self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let runs_out = client
            .valid_until()
            .is_some_and(|until| jiff::Timestamp::now().duration_until(until) < RENEW_AHEAD);
        if runs_out && tried.elapsed() >= TRY_EVERY {
            if let Some(renewed) =
                Client::try_from(self.config.clone()).ok().filter(|it| it.valid_until().is_some())
            {
                *client = renewed;
            }
            *tried = Instant::now();
        }
        client.clone()
    }
}

#[cfg(test)]
mod tests {
    use kube::config::{KubeConfigOptions, Kubeconfig};
    use salve_lab::{Authority, json, scratch, write_file};

    use super::*;

    #[tokio::test]
    async fn a_certificate_that_runs_out_is_asked_for_again() {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let (folder, authority) = (scratch(), Authority::new());
        let (issued, read) = (authority.issue("salve"), |path| std::fs::read_to_string(path).unwrap());
        let (certificate, key) = (read(issued.certificate), read(issued.key));
        let issue = |until: &str| {
            let status = json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": until});
            write_file(&folder, "credential", json!({"kind": "ExecCredential", "status": status}).to_string())
        };
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "cat", "args": [issue("2020-01-01T00:00:00Z")]});
        let kubeconfig = json!({
            "clusters": [{"name": "c", "cluster": {"server": "https://cluster.test", "certificate-authority": authority.certificate()}}],
            "users": [{"name": "u", "user": {"exec": exec}}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        });
        let kubeconfig = Kubeconfig::from_yaml(&kubeconfig.to_string()).unwrap();
        let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
        let renewing = Renewing::new(config).unwrap();
        let until = || renewing.get().valid_until().unwrap().to_string();
        assert_eq!(until(), "2020-01-01T00:00:00Z");

        issue("2199-01-01T00:00:00Z");
        salve_lab::wait_until("the new certificate", || until() == "2199-01-01T00:00:00Z");
    }
}
