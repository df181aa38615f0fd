use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_nats::{ConnectErrorKind, ConnectOptions, Event, ServerAddr, jetstream};
use tokio::sync::watch;

use super::Nats;
use super::retry::Retry;
use crate::BusError;
use crate::names::{self, Fleet};

/// Short, so that a request lost with a NATS node is tried again well within the lease.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const MIN_PAYLOAD: usize = 1 << 20;

#[derive(Clone)]
pub struct NatsOptions {
    /// One or more, separated by commas.
    pub url: String,
    pub fleet: String,
    /// A `.creds` file, or one that holds an NKey seed.
    pub credentials: Option<PathBuf>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub ca: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    /// For the streams that a planner creates.
    pub replicas: usize,
    /// What those streams may take together.
    pub bytes_max: Option<u64>,
    /// Set for an agent, whose replies come to its cluster's own inbox.
    pub cluster: Option<String>,
}

impl Default for NatsOptions {
    fn default() -> Self {
        Self {
            url: String::new(),
            fleet: "default".into(),
            credentials: None,
            user: None,
            password: None,
            ca: None,
            certificate: None,
            key: None,
            replicas: 1,
            bytes_max: None,
            cluster: None,
        }
    }
}

impl Nats {
    pub async fn connect(options: NatsOptions) -> Result<Self, BusError> {
        let fleet = Fleet(names::checked(&options.fleet)?);
        // The URL may hold a password, so it appears in no message.
        let servers =
            options.url.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>();
        let servers =
            servers.map_err(|cause| BusError::Setup(format!("the NATS URL is unusable: {cause}")))?;
        let (connected, connections) = watch::channel(());
        let mut retry = Retry::new();
        let client = loop {
            let connected = connected.clone();
            let settings = options.settings(&servers[0])?.event_callback(move |event| {
                match event {
                    Event::Connected => connected.send_replace(()),
                    Event::Closed | Event::Draining => {}
                    trouble => tracing::warn!("NATS: {trouble}"),
                }
                std::future::ready(())
            });
            match settings.connect(&servers).await {
                Ok(client) => break client,
                Err(error) if is_passing(&error) => retry.wait(format!("cannot reach NATS: {error}")).await,
                Err(error) => return Err(BusError::Setup(format!("cannot connect to NATS: {error}"))),
            }
        };
        check_server(&client.server_info())?;
        let builder = jetstream::ContextBuilder::new().timeout(REQUEST_TIMEOUT).ack_timeout(REQUEST_TIMEOUT);
        let jetstream = builder.build(client.clone());
        Ok(Self {
            client,
            jetstream,
            fleet,
            replicas: options.replicas,
            bytes_max: options.bytes_max,
            connections,
            windows: Default::default(),
        })
    }
}

impl NatsOptions {
    fn settings(&self, server: &ServerAddr) -> Result<ConnectOptions, BusError> {
        let role = match &self.cluster {
            Some(cluster) => names::agent(&names::checked(cluster)?),
            None => names::PLANNER.to_owned(),
        };
        let mut settings = ConnectOptions::new()
            .name(format!("salve {role}"))
            .custom_inbox_prefix(names::inbox(&role))
            .ping_interval(Duration::from_secs(5));
        if let Some(path) = &self.credentials {
            let text = read(path)?;
            settings = match text.trim() {
                seed if seed.starts_with("SU") => settings.nkey(seed.to_owned()),
                // Its parser wants a line end after the seed's block, which only the files of nsc are sure to have.
                credentials => settings
                    .credentials(&format!("{credentials}\n"))
                    .map_err(|cause| unusable(path, cause))?,
            };
        }
        if let Some(password) = self.password.as_deref().or(server.password()) {
            let user = self.user.as_deref().or(server.username()).unwrap_or(&role);
            settings = settings.user_and_password(user.to_owned(), password.to_owned());
        }
        for path in [&self.ca, &self.certificate, &self.key].into_iter().flatten() {
            if !read(path)?.contains("-----BEGIN") {
                return Err(unusable(path, "it is not in PEM format"));
            }
            settings = settings.require_tls(true);
        }
        if let Some(ca) = &self.ca {
            settings = settings.add_root_certificates(ca.clone());
        }
        match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                Ok(settings.add_client_certificate(certificate.clone(), key.clone()))
            }
            (None, None) => Ok(settings),
            _ => Err(BusError::Setup("a NATS client certificate and its key are given together".into())),
        }
    }
}

fn read(path: &Path) -> Result<String, BusError> {
    std::fs::read_to_string(path).map_err(|cause| unusable(path, cause))
}

fn unusable(path: &Path, cause: impl Display) -> BusError {
    BusError::Setup(format!("cannot use {}: {cause}", path.display()))
}

fn is_passing(error: &async_nats::ConnectError) -> bool {
    // A failed TLS handshake is reported as I/O, with the kind InvalidData.
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    matches!(error.kind(), ConnectErrorKind::Dns | ConnectErrorKind::TimedOut | ConnectErrorKind::Io)
        && cause.is_none_or(|cause| cause.kind() != std::io::ErrorKind::InvalidData)
}

fn check_server(server: &async_nats::ServerInfo) -> Result<(), BusError> {
    let release: Vec<u32> = server.version.split('.').take(2).map_while(|part| part.parse().ok()).collect();
    if release < vec![2, 10] {
        return Err(BusError::Setup(format!(
            "the NATS server is version {}, and Salve needs 2.10 or newer (2.11 or newer is advised): \
             older servers let two planners append to the journal at once",
            server.version
        )));
    }
    if server.max_payload < MIN_PAYLOAD {
        let limit = server.max_payload;
        return Err(BusError::Setup(format!(
            "the NATS server's max_payload is {limit}; Salve needs {MIN_PAYLOAD}"
        )));
    }
    Ok(())
}
