//! mongod processes that require a login, as one replica set.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::options::{ClientOptions, Credential, ServerAddress, Tls, TlsOptions};
use tempfile::TempDir;

use crate::{Authority, Process, block_on, free_port, program, scratch, wait_for, wait_until, write_file};

pub const MONITOR: &str = "lab-monitor";
pub const ADMIN: &str = "lab-admin";
/// Every user's. Tests look for it in what Salve writes.
pub const PASSWORD: &str = "pa55:w0rd/of@the-lab";
const ROOT: &str = "lab-root";
pub(super) const SET_KEY: &str = "theKeyOfTheSet";

#[derive(Clone, Copy)]
pub struct Setup {
    pub name: &'static str,
    pub members: usize,
    /// The last member holds no data.
    pub arbiter: bool,
    pub tls: bool,
    /// `--configsvr` or `--shardsvr`.
    pub role: Option<&'static str>,
}

impl Default for Setup {
    fn default() -> Self {
        Self { name: "rs0", members: 3, arbiter: false, tls: false, role: None }
    }
}

/// A handle; the processes end with its last clone.
#[derive(Clone)]
pub struct ReplicaSet(Arc<Shared>);

struct Shared {
    setup: Setup,
    ports: Vec<u16>,
    processes: Vec<Mutex<Process>>,
    /// The paths of the CA, a certificate and its key.
    tls: Option<[PathBuf; 3]>,
    folder: TempDir,
}

impl ReplicaSet {
    /// A healthy set, with users.
    pub fn start(setup: Setup) -> Self {
        let set = Self::uninitiated(setup);
        set.initiate(setup.members);
        set
    }

    /// Members that have no configuration and no users.
    pub fn uninitiated(setup: Setup) -> Self {
        let folder = scratch();
        let tls = setup.tls.then(|| issue_certificates(folder.path()));
        let ports: Vec<u16> = (0..setup.members).map(|_| free_port()).collect();
        let spawn = |(index, port): (usize, &u16)| {
            write_key(folder.path(), index, SET_KEY);
            Process::spawn(
                &format!("mongod-{}-{index}", setup.name),
                mongod(setup, folder.path(), index, *port),
            )
        };
        let mut processes: Vec<Process> = ports.iter().enumerate().map(spawn).collect();
        processes.iter_mut().zip(&ports).for_each(|(process, port)| process.wait_for_port(*port));
        let processes = processes.into_iter().map(Mutex::new).collect();
        Self(Arc::new(Shared { setup, ports, processes, tls, folder }))
    }

    /// Makes a set of the first `count` members.
    pub fn initiate(&self, count: usize) {
        let Setup { name, arbiter, role, .. } = self.0.setup;
        let entry = |index| doc! {"_id": index as i32, "host": self.host(index), "arbiterOnly": arbiter && index + 1 == count};
        let config = doc! {
            "_id": name,
            "configsvr": role == Some("--configsvr"),
            "members": (0..count).map(entry).collect::<Vec<_>>(),
            "settings": {"heartbeatIntervalMillis": 500},
        };
        self.run_as(None, 0, doc! {"replSetInitiate": config}).expect("the set is initiated");
        // Only the first user can be created without a login.
        let user = |name: &str, role: &str| doc! {"createUser": name, "pwd": PASSWORD, "roles": [role]};
        let primary = wait_for("the first user", || {
            (0..count).find(|index| self.run_as(None, *index, user(ROOT, "root")).is_ok())
        });
        for (name, role) in [(MONITOR, "clusterMonitor"), (ADMIN, "clusterAdmin")] {
            self.run(primary, user(name, role)).expect("a user is created");
        }
        self.wait_for_serving(count);
    }

    /// Adds a member to the configuration, as `rs.add` does.
    pub fn add(&self, index: usize) {
        self.reconfigure(|members| members.push(doc! {"_id": index as i32, "host": self.host(index)}.into()));
    }

    pub fn remove(&self, index: usize) {
        let is_other = |member: &Document| member.get_str("host").is_ok_and(|host| host != self.host(index));
        self.reconfigure(|members| members.retain(|member| member.as_document().is_some_and(is_other)));
    }

    fn reconfigure(&self, change: impl Fn(&mut Vec<mongodb::bson::Bson>)) {
        wait_for("a new configuration", || {
            let primary = self.primary();
            let mut config =
                self.run(primary, doc! {"replSetGetConfig": 1}).ok()?.get_document("config").ok()?.clone();
            change(config.get_array_mut("members").ok()?);
            config.insert("version", config.get_i32("version").ok()? + 1);
            self.run(primary, doc! {"replSetReconfig": config}).ok()
        });
    }

    pub fn setup(&self) -> Setup {
        self.0.setup
    }

    pub fn port(&self, index: usize) -> u16 {
        self.0.ports[index]
    }

    pub fn host(&self, index: usize) -> String {
        format!("127.0.0.1:{}", self.port(index))
    }

    pub fn process(&self, index: usize) -> MutexGuard<'_, Process> {
        self.0.processes[index].lock().expect("no thread panicked with the process")
    }

    /// Starts a member again on its data, ending it first if it runs.
    pub fn restart(&self, index: usize) {
        let mut process = self.process(index);
        process.restart();
        process.wait_for_port(self.port(index));
    }

    /// Restarts a member with the set's key file, or with another.
    pub fn restart_with_key(&self, index: usize, matching: bool) {
        write_key(self.0.folder.path(), index, if matching { SET_KEY } else { "anotherKey" });
        self.restart(index);
    }

    pub fn primary(&self) -> usize {
        let is_primary = |index: &usize| {
            let hello = self.run_as(None, *index, doc! {"hello": 1});
            hello.is_ok_and(|hello| hello.get_bool("isWritablePrimary").unwrap_or(false))
        };
        wait_for("a primary", || (0..self.0.ports.len()).find(is_primary))
    }

    /// Waits until the primary counts `count` members as primary, secondary or arbiter, and as voters.
    pub fn wait_for_serving(&self, count: usize) {
        wait_until(&format!("{count} members serve"), || {
            let Ok(status) = self.run(self.primary(), doc! {"replSetGetStatus": 1}) else { return false };
            let members = status.get_array("members").into_iter().flatten();
            let states = members.filter_map(|member| member.as_document()?.get_i32("state").ok());
            states.filter(|state| [1, 2, 7].contains(state)).count() == count
                && status.get_i32("votingMembersCount").is_ok_and(|voters| voters >= count as i32)
        });
    }

    /// Runs a command on one member's `admin` database, with every right.
    pub fn run(&self, index: usize, command: Document) -> mongodb::error::Result<Document> {
        self.run_as(Some(ROOT), index, command)
    }

    fn run_as(
        &self,
        user: Option<&str>,
        index: usize,
        command: Document,
    ) -> mongodb::error::Result<Document> {
        let mut options = self.options(user, index..=index);
        options.direct_connection = Some(true);
        block_on(async { Client::with_options(options)?.database("admin").run_command(command).await })
    }

    /// For a client that follows the primary, as an application's does.
    pub(super) fn application_options(&self) -> ClientOptions {
        let mut options = self.options(Some(ROOT), 0..self.0.ports.len());
        options.repl_set_name = Some(self.0.setup.name.to_owned());
        options
    }

    fn options(&self, user: Option<&str>, members: impl Iterator<Item = usize>) -> ClientOptions {
        let mut options = ClientOptions::default();
        options.hosts =
            members.map(|index| ServerAddress::parse(self.host(index)).expect("an address")).collect();
        options.server_selection_timeout = Some(Duration::from_secs(3));
        options.credential = user.map(|user| {
            Credential::builder().username(user.to_owned()).password(PASSWORD.to_owned()).build()
        });
        options.tls = self.0.tls.as_ref().map(|[authority, ..]| {
            let identity = self.0.folder.path().join("identity.pem");
            Tls::Enabled(
                TlsOptions::builder().ca_file_path(authority.clone()).cert_key_file_path(identity).build(),
            )
        });
        options
    }

    /// The PEM text of the CA, a client certificate and its key.
    pub(super) fn certificates(&self) -> Option<[String; 3]> {
        self.0.tls.clone().map(|paths| paths.map(|path| fs::read_to_string(path).expect("a PEM file")))
    }
}

fn issue_certificates(folder: &Path) -> [PathBuf; 3] {
    let authority = Authority::new();
    let identity = authority.issue("mongod");
    let read = |path: &Path| fs::read_to_string(path).expect("a PEM file");
    let (certificate, key) = (read(&identity.certificate), read(&identity.key));
    write_file(folder, "identity.pem", format!("{certificate}{key}"));
    [
        write_file(folder, "ca.crt", read(&authority.certificate())),
        write_file(folder, "tls.crt", &certificate),
        write_file(folder, "tls.key", &key),
    ]
}

fn write_key(folder: &Path, index: usize, key: &str) {
    let path = write_file(folder, &format!("key-{index}"), key);
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).expect("the key file is made private");
}

fn mongod(setup: Setup, folder: &Path, index: usize, port: u16) -> Command {
    let data = folder.join(format!("data-{index}"));
    fs::create_dir(&data).expect("a data folder");
    let mut command = Command::new(program("mongod"));
    command
        .args(["--replSet", setup.name, "--bind_ip", "127.0.0.1", "--port", &port.to_string()])
        .args(["--auth", "--nounixsocket", "--quiet", "--oplogSize", "16", "--wiredTigerCacheSizeGB", "0.25"])
        // Preallocated journal files would take 200 MB a member.
        .args(["--wiredTigerEngineConfigString", "log=(prealloc=false,file_max=8MB)"])
        .args(["--setParameter", "diagnosticDataCollectionEnabled=false"])
        .args(["--setParameter", "shutdownTimeoutMillisForSignaledShutdown=100"])
        .args(setup.role)
        .arg("--dbpath")
        .arg(data)
        .arg("--keyFile")
        .arg(folder.join(format!("key-{index}")));
    if setup.tls {
        command.args(["--tlsMode", "requireTLS", "--tlsCAFile"]).arg(folder.join("ca.crt"));
        command.arg("--tlsCertificateKeyFile").arg(folder.join("identity.pem"));
    }
    command
}
