//! Direct connections to one member, through the official driver.

use std::io::Write;
use std::time::Duration;

use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::error::{Error, ErrorKind};
use mongodb::options::{ClientOptions, Credential, ServerAddress, ServerMonitoringMode, Tls, TlsOptions};
use salve_proto::Name;
use salve_proto::wire::mongodb::Answer;
use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::time::timeout;

use super::credentials::{Certificates, Credentials, Login};
use super::failure::Failure;
use super::reply::{self, Hello, Report};

const DIAL_TIMEOUT: Duration = Duration::from_secs(2);
/// A member is asked twice at most, which leaves the executor half of a command's 15 s.
const ASK_TIMEOUT: Duration = Duration::from_secs(4);
const STEP_DOWN_SECONDS: i32 = 60;
const CATCH_UP_SECONDS: i32 = 10;
const STEP_DOWN_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Connection {
    anonymous: Client,
    /// The anonymous client again, when there is no login.
    monitor: Client,
}

pub(super) type Said = (Answer, Option<Name>, Result<Report, Failure>);

impl Connection {
    pub fn new(address: &str, credentials: &Credentials) -> Result<Self, Failure> {
        let certificates = credentials.certificates.as_ref();
        let anonymous = client(address, certificates, None)?;
        let monitor = match &credentials.monitor {
            Some(login) => client(address, certificates, Some(login))?,
            None => anonymous.clone(),
        };
        Ok(Self { anonymous, monitor })
    }

    /// `hello` goes first and without a login, because a member that never joined has no users.
    pub async fn ask(&self) -> Said {
        match within(ASK_TIMEOUT, self.hello()).await {
            Err(failure) => (Answer::Silent, None, Err(failure)),
            Ok(Hello::Member { host, arbiter: true }) => (Answer::Member, Some(host), Err(Failure::Arbiter)),
            Ok(Hello::Member { host, .. }) => {
                (Answer::Member, Some(host), within(ASK_TIMEOUT, self.report()).await)
            }
            Ok(Hello::WithoutConfig) => match within(ASK_TIMEOUT, self.report()).await {
                Err(Failure::Removed) => (Answer::Removed, None, Err(Failure::Removed)),
                Err(Failure::NotInitiated | Failure::LoginRefused | Failure::NotAuthorized) => {
                    (Answer::Unconfigured, None, Err(Failure::NotInitiated))
                }
                Err(failure) => (Answer::Silent, None, Err(failure)),
                Ok(report) => (Answer::Member, None, Ok(report)),
            },
        }
    }

    async fn hello(&self) -> Result<Hello, Failure> {
        let reply = match query(&self.anonymous, "hello").await {
            // `hello` came with 4.4.2.
            Err(Failure::UnknownCommand) => query(&self.anonymous, "isMaster").await,
            reply => reply,
        };
        reply::hello(&reply?)
    }

    async fn report(&self) -> Result<Report, Failure> {
        let status = query(&self.monitor, "replSetGetStatus").await?;
        let config = query(&self.monitor, "replSetGetConfig").await?;
        reply::report(&status, Some(&config))
    }
}

/// Never forced: without a secondary that has caught up, the primary stays.
pub(super) async fn step_down(address: &str, credentials: &Credentials) -> Result<(), Failure> {
    let admin = client(address, credentials.certificates.as_ref(), credentials.admin.as_ref())?;
    let command = doc! {"replSetStepDown": STEP_DOWN_SECONDS, "secondaryCatchUpPeriodSecs": CATCH_UP_SECONDS};
    within(STEP_DOWN_TIMEOUT, run(&admin, command)).await.map(drop)
}

/// A pooled connection that the member has closed fails once, which says nothing about the member now.
async fn query(client: &Client, name: &str) -> Result<Value, Failure> {
    match run(client, doc! {name: 1}).await {
        Err(Failure::Disconnected) => run(client, doc! {name: 1}).await,
        reply => reply,
    }
}

async fn run(client: &Client, command: Document) -> Result<Value, Failure> {
    let reply = client.database("admin").run_command(command).await?;
    serde_json::to_value(reply).map_err(|_| Failure::UnknownShape("the document"))
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    timeout(limit, work).await.unwrap_or(Err(Failure::Timeout))
}

/// No set name is given: with one, the driver waits for a primary, as the liveness probe does.
fn client(
    address: &str,
    certificates: Option<&Certificates>,
    login: Option<&Login>,
) -> Result<Client, Failure> {
    let mut options = ClientOptions::default();
    options.hosts = vec![ServerAddress::parse(address).map_err(|_| Failure::NoAddress)?];
    options.app_name = Some("salve".to_owned());
    options.direct_connection = Some(true);
    options.connect_timeout = Some(ASK_TIMEOUT);
    options.server_selection_timeout = Some(DIAL_TIMEOUT);
    options.server_monitoring_mode = Some(ServerMonitoringMode::Poll);
    options.max_pool_size = Some(1);
    options.credential = login.map(|Login { user, password }| {
        Credential::builder()
            .username(user.clone())
            .password(password.clone())
            .source("admin".to_owned())
            .build()
    });
    // The driver takes certificates only as files. It reads them at once, and they go when this returns.
    let authority = private_file(certificates.and_then(|given| given.authority.as_deref()))?;
    let identity = private_file(certificates.and_then(|given| given.identity.as_deref()))?;
    options.tls = certificates.map(|given| {
        let mut tls = TlsOptions::default();
        tls.ca_file_path = authority.as_ref().map(|file| file.path().to_owned());
        tls.cert_key_file_path = identity.as_ref().map(|file| file.path().to_owned());
        tls.allow_invalid_certificates = Some(!given.verify);
        Tls::Enabled(tls)
    });
    Ok(Client::with_options(options)?)
}

fn private_file(content: Option<&[u8]>) -> Result<Option<NamedTempFile>, Failure> {
    let write = |content| NamedTempFile::new().and_then(|mut file| file.write_all(content).map(|()| file));
    let unwritable = |error: std::io::Error| {
        Failure::Secret(format!("TLS needs a writable temporary folder: {}", error.kind()))
    };
    content.map(write).transpose().map_err(unwritable)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind.as_ref() {
            ErrorKind::Command(failed) => Self::from_code(failed.code.into()),
            ErrorKind::Authentication { .. } => Self::LoginRefused,
            ErrorKind::IncompatibleServer { .. } => Self::TooOld,
            ErrorKind::InvalidTlsConfig { .. } => {
                Self::Secret("the TLS Secret does not hold a usable certificate and key".to_owned())
            }
            // A failed dial arrives as a server selection error, with its cause only in the text.
            other => {
                let text = other.to_string().to_lowercase();
                let mentions = |words: &[&str]| words.iter().any(|word| text.contains(word));
                if mentions(&["refused"]) {
                    Self::Refused
                } else if mentions(&["certificate", "tls handshake", "fatal alert"]) {
                    Self::Tls
                } else if mentions(&["reset", "end of file", "broken pipe", "close_notify", "lookup"]) {
                    Self::Disconnected
                } else {
                    Self::Timeout
                }
            }
        }
    }
}
