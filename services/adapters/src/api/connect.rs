//! Clients from a person's kubeconfig, and from Cluster API's kubeconfig Secrets.

use std::path::Path;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::client::Api;
use super::error::ApiError;
use super::renewal::Renewing;

impl Api {
    /// With no file named: `KUBECONFIG`, then `~/.kube/config`, then the pod's service account.
    pub async fn connect(file: Option<&Path>, context: Option<&str>) -> Result<Self, ApiError> {
        let name = file.map_or("the kubeconfig".to_owned(), |file| file.display().to_string());
        let kubeconfig = match file.map_or_else(Kubeconfig::read, Kubeconfig::read_from) {
            Ok(kubeconfig) => kubeconfig,
            Err(error) if file.is_none() && context.is_none() && std::env::var_os("KUBECONFIG").is_none() => {
                let hint =
                    |_| ApiError::Unusable(format!("{}; name one with --kubeconfig", unusable(&name, error)));
                return Self::from_config(Config::incluster().map_err(hint)?, "in-cluster");
            }
            Err(error) => return Err(unusable(&name, error)),
        };
        Self::from_kubeconfig(&name, kubeconfig, context).await
    }

    /// The workload cluster of the Cluster API Cluster with this name.
    pub async fn workload(&self, namespace: &str, cluster: &str) -> Result<Self, ApiError> {
        let secret = format!("{cluster}-kubeconfig");
        let name = format!("Secret {namespace}/{secret}");
        let mut data = self.secret(namespace, &secret).await;
        // `doctor` runs with a person's credentials, and so does not see this.
        if let Err(ApiError::Status { code: 403, message, .. }) = &mut data {
            message.push_str(&format!("; add {namespace} to the chart's rbac.secretNamespaces"));
        }
        let text = data?.and_then(|mut data| data.remove("value"));
        let text =
            text.ok_or_else(|| ApiError::Unusable(format!("{name} is missing or has no key `value`")))?;
        Self::from_kubeconfig(&name, self_contained(&name, &text)?, None).await
    }

    async fn from_kubeconfig(
        name: &str,
        kubeconfig: Kubeconfig,
        context: Option<&str>,
    ) -> Result<Self, ApiError> {
        let context = context.map(str::to_owned).or_else(|| kubeconfig.current_context.clone());
        let options = KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        Self::from_config(config.map_err(|error| unusable(name, error))?, &context.unwrap_or_default())
    }

    fn from_config(mut config: Config, context: &str) -> Result<Self, ApiError> {
        // A hidden retry could repeat a write after its command has expired.
        config.default_retry = false;
        let client = Renewing::new(config).map_err(|error| match ApiError::from(error) {
            ApiError::NoAnswer(cause) => {
                ApiError::Unusable(format!("context {context} is unusable: {cause}"))
            }
            other => other,
        })?;
        Ok(Self { client: client.into(), context: context.into() })
    }
}

fn unusable(name: &str, error: KubeconfigError) -> ApiError {
    ApiError::Unusable(match error {
        // The parser's message quotes lines of the file.
        KubeconfigError::Parse(_) => format!("{name} is not a valid kubeconfig"),
        KubeconfigError::ReadConfig(cause, path) => format!("cannot read {}: {cause}", path.display()),
        other => format!("{name}: {other}"),
    })
}

/// Whoever can write the Secret must not get to run programs or read files as Salve.
fn self_contained(name: &str, text: &[u8]) -> Result<Kubeconfig, ApiError> {
    let kubeconfig =
        Kubeconfig::from_yaml(&String::from_utf8_lossy(text)).map_err(|error| unusable(name, error))?;
    let users = kubeconfig.auth_infos.iter().filter_map(|user| user.auth_info.as_ref()).flat_map(|user| {
        [
            ("exec", user.exec.is_some()),
            ("auth-provider", user.auth_provider.is_some()),
            ("tokenFile", user.token_file.is_some()),
            ("client-certificate", user.client_certificate.is_some()),
            ("client-key", user.client_key.is_some()),
        ]
    });
    let clusters = kubeconfig.clusters.iter().filter_map(|cluster| cluster.cluster.as_ref());
    let clusters = clusters.map(|cluster| ("certificate-authority", cluster.certificate_authority.is_some()));
    match users.chain(clusters).find(|(_, is_used)| *is_used) {
        None => Ok(kubeconfig),
        Some((field, _)) => Err(ApiError::Unusable(format!(
            "{name} uses `{field}`; Salve runs no program and reads no file that a Secret names, so embed the credentials"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::self_contained;

    fn load(cluster: &str, user: &str) -> Result<(), String> {
        let text = format!(
            "clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{{user}}}}}]"
        );
        self_contained("Secret a/b", text.as_bytes()).map(drop).map_err(|error| error.to_string())
    }

    #[test]
    fn a_secret_may_embed_credentials_but_not_name_programs_or_files() {
        assert_eq!(load("certificate-authority-data: AA==", "token: t"), Ok(()));
        assert!(
            load("certificate-authority: ca.pem", "").unwrap_err().contains("uses `certificate-authority`")
        );
        for user in [
            "exec: {command: x}",
            "auth-provider: {name: x}",
            "tokenFile: x",
            "client-certificate: x",
            "client-key: x",
        ] {
            let field = user.split(':').next().unwrap();
            assert!(load("", user).unwrap_err().contains(&format!("uses `{field}`")), "{user}");
        }
    }

    #[test]
    fn a_broken_kubeconfig_is_not_quoted() {
        assert_eq!(load("", "token: [hunter2").unwrap_err(), "Secret a/b is not a valid kubeconfig");
    }
}
