//! A Redfish controller: sushy-tools with its fake driver, which changes a system's power 1 to 11 s after it is asked.

use std::net::Ipv4Addr;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::http::{client, execute};
use crate::{Identity, Process, free_port, program, scratch, write_file};

const USER: &str = "salve";

pub struct Bmc {
    process: Process,
    url: String,
    client: reqwest::Client,
    _folder: TempDir,
}

impl Bmc {
    pub const PASSWORD: &str = "a-password-for-the-lab-only";

    /// Each system is On, and is at `/redfish/v1/Systems/<its name>`. `tls` is an identity and its authority's PEM.
    pub fn start(address: Ipv4Addr, systems: &[&str], tls: Option<(&Identity, &str)>) -> Self {
        let (folder, port) = (scratch(), free_port());
        let system = |name: &&str| json!({"uuid": name, "name": format!("host-{name}"), "power_state": "On", "nics": []});
        let settings = format!(
            "import bcrypt
SUSHY_EMULATOR_FAKE_SYSTEMS = {systems}
SUSHY_EMULATOR_STATE_DIR = {folder}
SUSHY_EMULATOR_AUTH_FILE = {folder} + '/users'
with open(SUSHY_EMULATOR_AUTH_FILE, 'w') as users:
    users.write('{USER}:' + bcrypt.hashpw(b'{password}', bcrypt.gensalt(4)).decode())
",
            systems = systems.iter().map(system).collect::<Value>(),
            folder = json!(folder.path()),
            password = Self::PASSWORD,
        );
        let mut command = Command::new(program("sushy-emulator"));
        command.args(["--fake", "--interface", &address.to_string(), "--port", &port.to_string()]);
        command.arg("--config").arg(write_file(&folder, "settings.py", settings));
        if let Some((identity, _)) = tls {
            command.arg("--ssl-certificate").arg(&identity.certificate).arg("--ssl-key").arg(&identity.key);
        }
        let mut process = Process::spawn("sushy-emulator", command);
        crate::wait_until("sushy-emulator to listen", || {
            assert!(process.is_running(), "sushy-emulator has ended");
            process.log().contains("Running on")
        });
        let trusted = tls.map(|(_, pem)| reqwest::Certificate::from_pem(pem.as_bytes()).unwrap());
        let scheme = if tls.is_some() { "https" } else { "http" };
        Self {
            process,
            url: format!("{scheme}://{address}:{port}"),
            client: client(trusted),
            _folder: folder,
        }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The keys of a Secret for all its systems.
    pub fn keys(&self) -> Value {
        json!({"url": format!("{}/redfish/v1/Systems/{{node}}", self.url), "username": USER, "password": Self::PASSWORD})
    }

    #[track_caller]
    pub fn power_state(&self, system: &str) -> String {
        let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{}", Self::PASSWORD)));
        let request = self.client.get(format!("{}/redfish/v1/Systems/{system}", self.url));
        let reply = execute(request.header("authorization", login)).unwrap();
        reply.json()["PowerState"].as_str().unwrap().to_owned()
    }

    /// How many resets it has been sent.
    pub fn resets(&self) -> usize {
        self.process
            .log()
            .lines()
            .filter(|line| line.contains("POST ") && line.contains("ComputerSystem.Reset"))
            .count()
    }
}
