//! A client of a running planner's HTTP API.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use clap::Args;
use reqwest::blocking::{ClientBuilder, RequestBuilder, Response};
use reqwest::{Certificate, StatusCode, Url};
use salve_console::Refusal;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::{Exit, Failure, Result, with_causes};
use crate::flags::values;

/// For each read. The feed sends a comment far more often than this.
const TIMEOUT: Duration = Duration::from_secs(120);
/// A planner that is starting answers 503, as a standby does that finds no leader. Nothing was recorded then.
const TRIES: u32 = 12;
const BETWEEN_TRIES: Duration = Duration::from_millis(250);
/// What to do, by the words of the TLS and HTTP libraries.
const REMEDIES: [(&str, &str); 2] = [
    ("UnknownIssuer", "; name its authority with --server-ca"),
    ("invalid HTTP version", "; if the planner serves TLS, use https://"),
];

#[derive(Args)]
pub struct ServerFlags {
    /// A running planner, such as http://127.0.0.1:7258
    #[arg(long, env = "SALVE_SERVER", value_name = "URL", value_parser = values::base_url)]
    server: Option<Url>,
    /// A secret from the planner's --tokens file; prefer the variable
    #[arg(long, env = "SALVE_TOKEN", value_name = "SECRET", hide_env_values = true)]
    token: Option<String>,
    /// The authority that signed the planner's certificate (PEM) [default: the system's]
    #[arg(long, env = "SALVE_SERVER_CA", value_name = "FILE")]
    server_ca: Option<PathBuf>,
}

pub struct Client {
    http: reqwest::blocking::Client,
    server: Url,
    token: Option<String>,
}

impl ServerFlags {
    pub fn is_given(&self) -> bool {
        self.server.is_some()
    }

    pub fn client(&self) -> Result<Client> {
        let server =
            self.server.clone().ok_or_else(|| Failure::unusable("give --server URL, or set SALVE_SERVER"))?;
        let mut http = ClientBuilder::from(salve_console::http_client(&server))
            .timeout(TIMEOUT)
            .pool_max_idle_per_host(0);
        if let Some(path) = &self.server_ca {
            let trusted = salve_listener::read_certificates(path).map_err(Failure::unusable)?;
            let trusted: reqwest::Result<Vec<_>> =
                trusted.iter().map(|der| Certificate::from_der(der)).collect();
            http =
                http.tls_certs_only(trusted.map_err(|error| Failure::unusable(error).about(path.display()))?);
        }
        let http = http.build().map_err(|error| Failure::failed(with_causes(error)))?;
        let token = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty()).map(str::to_owned);
        Ok(Client { http, server, token })
    }
}

impl Client {
    pub fn get<T: DeserializeOwned>(&self, route: &str, query: &impl Serialize) -> Result<T> {
        self.open(route, query)?.json().map_err(|error| self.unreadable(with_causes(error)))
    }

    /// The body, to be read as it arrives.
    pub fn open(&self, route: &str, query: &impl Serialize) -> Result<Response> {
        self.insist(|| self.http.get(self.url(route)).query(query))
    }

    /// The outer error is a refusal, which asking again would not mend.
    pub fn feed(&self, after: u64) -> Result<Result<Response>> {
        match self.send(self.http.get(self.url("feed")).query(&[("after", after)])) {
            Ok(response)
                if response.status().is_client_error()
                    && response.status() != StatusCode::TOO_MANY_REQUESTS =>
            {
                accepted(response).map(Ok)
            }
            sent => Ok(sent.and_then(accepted)),
        }
    }

    pub fn lines(&self, response: Response) -> impl Iterator<Item = Result<String>> {
        BufReader::new(response).lines().map(|line| line.map_err(|error| self.broke_off(error)))
    }

    pub fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        let response = self.insist(|| self.http.post(self.url(route)).json(body))?;
        response.json().map_err(|error| self.unreadable(with_causes(error)))
    }

    /// The inner error says that the request makes no sense now, and may later.
    pub fn propose<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<Result<T>> {
        let response = self.reach_leader(|| self.http.post(self.url(route)).json(body))?;
        let is_conflict = response.status() == StatusCode::CONFLICT;
        match accepted(response) {
            Ok(response) => response.json().map(Ok).map_err(|error| self.unreadable(with_causes(error))),
            Err(refusal) if is_conflict => Ok(Err(refusal)),
            Err(failure) => Err(failure),
        }
    }

    fn insist(&self, request: impl Fn() -> RequestBuilder) -> Result<Response> {
        accepted(self.reach_leader(request)?)
    }

    fn reach_leader(&self, request: impl Fn() -> RequestBuilder) -> Result<Response> {
        let mut response = self.send(request())?;
        for _ in 1..TRIES {
            if response.status() != StatusCode::SERVICE_UNAVAILABLE {
                break;
            }
            thread::sleep(BETWEEN_TRIES);
            response = self.send(request())?;
        }
        Ok(response)
    }

    pub fn unreadable(&self, cause: impl ToString) -> Failure {
        Failure::failed(cause).about(format!("cannot read the answer of {}", self.server))
    }

    pub fn broke_off(&self, error: io::Error) -> Failure {
        Failure::failed(with_causes(error)).about(format!("{} broke off; its log may say why", self.server))
    }

    fn url(&self, route: &str) -> String {
        format!("{}api/v1/{route}", self.server)
    }

    fn send(&self, mut request: RequestBuilder) -> Result<Response> {
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        request.send().map_err(|error| {
            let cause = with_causes(error.without_url());
            let remedy =
                REMEDIES.iter().find(|(sign, _)| cause.contains(sign)).map_or("", |(_, remedy)| remedy);
            Failure::failed(format!("{cause}{remedy}")).about(format!("no answer from {}", self.server))
        })
    }
}

fn accepted(response: Response) -> Result<Response> {
    let (status, url) = (response.status(), response.url().clone());
    if status.is_success() {
        return Ok(response);
    }
    let message = response
        .json::<Refusal>()
        .map_or_else(|_| format!("{url} answered {status}"), |refusal| refusal.error);
    Err(Failure { exit: exit_for(status), message })
}

pub fn exit_for(status: StatusCode) -> Exit {
    match status {
        StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::GONE => Exit::Unusable,
        _ => Exit::Failed,
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { exit: exit_for(refusal.status), message: refusal.error }
    }
}
