//! A host's management controller, through Redfish.

use std::time::Duration;

use reqwest::{Client, Method, Response};
use serde_json::{Value, json};
use url::Url;

use super::client::{CallError, client, send};
use super::secret::Secret;
use crate::json::Json;

const CALL_TIMEOUT: Duration = Duration::from_secs(15);
/// A system's document takes some tens of KiB.
const ANSWER_BYTES_MAX: usize = 1 << 20;
const POWER_STATES: [&str; 5] = ["On", "Off", "PoweringOn", "PoweringOff", "Paused"];

pub struct Controller {
    client: Client,
    /// Of a system, or of a collection that holds only one.
    url: Url,
    login: Option<(String, String)>,
}

pub struct System {
    /// One of Redfish's names, or `unknown`.
    pub power_state: &'static str,
    reset_target: Option<String>,
}

impl Controller {
    pub fn of(node: &str, secret: &Secret, skips_verification: bool) -> Result<Self, String> {
        let mut url = secret.controller_address(node)?;
        if ["", "/redfish/v1"].contains(&url.path().trim_end_matches('/')) {
            url.set_path("/redfish/v1/Systems");
        }
        Ok(Self {
            client: client(&url, secret.node_text(node, "ca.crt")?, skips_verification)?,
            login: secret
                .controller_login(node)?
                .map(|(user, password)| (user.to_owned(), password.to_owned())),
            url,
        })
    }

    pub async fn system(&self) -> Result<System, CallError> {
        let mut document = self.get(self.url.clone()).await?;
        if let Some(members) = document["Members"].as_array() {
            // A collection may come in pages.
            let count = document["Members@odata.count"].as_u64().unwrap_or(members.len() as u64);
            let ([only], 1) = (members.as_slice(), count) else {
                return Err(CallError::Unusable(format!(
                    "lists {count} systems; the url must name one of them"
                )));
            };
            document = self.get(self.link(only["@odata.id"].as_str())?).await?;
        }
        let power_state = POWER_STATES.into_iter().find(|state| *state == document.text("PowerState"));
        match document["Actions"]["#ComputerSystem.Reset"]["target"].as_str() {
            // A chassis or a manager has a PowerState too, which says nothing of this host.
            None if !document["@odata.type"]
                .as_str()
                .is_some_and(|name| name.starts_with("#ComputerSystem.")) =>
            {
                Err(CallError::Unusable("has no ComputerSystem at that url".to_owned()))
            }
            target => Ok(System {
                power_state: power_state.unwrap_or("unknown"),
                reset_target: target.map(str::to_owned),
            }),
        }
    }

    /// An answer only says that the controller will try.
    pub async fn reset(&self, system: &System, reset_type: &str) -> Result<(), CallError> {
        let target = self.link(system.reset_target.as_deref())?;
        self.call(Method::POST, target, Some(json!({"ResetType": reset_type}))).await?;
        Ok(())
    }

    /// The login goes to no other server than the one that the Secret names.
    fn link(&self, link: Option<&str>) -> Result<Url, CallError> {
        match link.and_then(|link| self.url.join(link).ok()) {
            Some(url) if url.origin() == self.url.origin() => Ok(url),
            Some(_) => Err(CallError::Unusable("gave a link to another server".to_owned())),
            None => Err(CallError::Unusable("gave no link to the system or its reset action".to_owned())),
        }
    }

    async fn get(&self, url: Url) -> Result<Value, CallError> {
        let (mut response, mut body) = (self.call(Method::GET, url, None).await?, Vec::new());
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > ANSWER_BYTES_MAX {
                return Err(CallError::Unusable("answered with more than 1 MiB".to_owned()));
            }
        }
        serde_json::from_slice(&body).map_err(|_| CallError::Unusable("did not answer in JSON".to_owned()))
    }

    async fn call(&self, method: Method, url: Url, body: Option<Value>) -> Result<Response, CallError> {
        let mut request = self.client.request(method, url).header("accept", "application/json");
        if let Some((user, password)) = &self.login {
            request = request.basic_auth(user, Some(password));
        }
        if let Some(body) = body {
            request = request.json(&body);
        }
        send(request, CALL_TIMEOUT).await
    }
}
