//! The four places where a command can run, each of them real: this machine, Podman behind Docker's
//! API, Kubernetes, and OpenSSH's server.

use std::net::{IpAddr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use crate::machine::{is_root, skip};
use crate::server::{eventually, processes};
use crate::{Done, Folder};

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// The address of the node that `scripts/with-kubernetes` starts.
const NODE: &str = "192.0.2.1";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Local,
    Docker,
    Kubernetes,
    Ssh,
}

pub struct Place {
    pub kind: Kind,
    /// Commands see it at the same path, so that they can tell the test what they do.
    pub shared: Folder,
    pub own: Folder,
    /// The runner's settings, in TOML.
    pub settings: String,
    pub namespace: String,
    pub port: u16,
    daemon: Option<Child>,
    relay: Option<Relay>,
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let done = Done::of(command);
    assert_eq!(done.code, 0, "{command:?}: {done:?}");
    done.stdout
}

impl Place {
    /// Returns `None`, and says so, if this machine cannot host it.
    pub fn start(kind: Kind) -> Option<Self> {
        let has = |path: &str| Path::new(path).exists();
        let lacking = match kind {
            Kind::Docker if !(has("/usr/bin/podman") && has("/bin/busybox") && is_root()) => {
                "it needs root, Podman and BusyBox"
            }
            Kind::Kubernetes if std::env::var_os("SEXTON_TEST_CLUSTER").is_none() => {
                "run it under scripts/with-kubernetes"
            }
            Kind::Ssh if !has("/usr/sbin/sshd") => "it needs OpenSSH's server",
            _ => "",
        };
        if !lacking.is_empty() {
            skip(lacking);
            return None;
        }
        let (shared, own) = (Folder::with(&[]), Folder::with(&[]));
        std::fs::set_permissions(shared.path(), PermissionsExt::from_mode(0o777)).unwrap();
        let (settings, namespace, port, daemon, relay) = Default::default();
        let mut place = Self { kind, shared, own, settings, namespace, port, daemon, relay };
        match kind {
            Kind::Local => {}
            Kind::Docker => place.start_podman(),
            Kind::Kubernetes => place.make_namespace(),
            Kind::Ssh => place.start_sshd(),
        }
        Some(place)
    }

    /// A `sexton.toml` that names it `there`.
    pub fn config(&self) -> String {
        if self.kind == Kind::Local {
            String::new()
        } else {
            format!("[runners.there]\n{}", self.settings)
        }
    }

    /// The keys that put a workflow's steps there.
    pub fn keys(&self) -> &'static str {
        match self.kind {
            Kind::Local => "",
            Kind::Ssh => "runner: there\n",
            Kind::Docker | Kind::Kubernetes => "runner: there\nimage: localhost/tiny:1\n",
        }
    }

    pub fn path(&self, name: &str) -> String {
        self.own.path().join(name).to_str().unwrap().into()
    }

    fn storage(&self) -> [String; 3] {
        let (root, run) = (self.path("root"), self.path("run"));
        [
            format!("--root={root}"),
            format!("--runroot={run}"),
            format!("--tmpdir={}", self.path("tmp")),
        ]
    }

    pub fn podman(&self) -> Command {
        let mut command = Command::new("podman");
        command.args(self.storage()).env("CONTAINERS_CONF", self.path("containers.conf"));
        // It leaves a file where it works when a container runs out of memory.
        command.current_dir(self.own.path());
        command
    }

    fn start_podman(&mut self) {
        let settings = "[containers]\n\
            default_ulimits = ['nofile=1024:1024', 'nproc=4096:4096']\n\
            [engine]\nruntime = 'runc'\ncgroup_manager = 'cgroupfs'\nevents_logger = 'none'\n";
        self.own.write("containers.conf", settings);
        for image in ["tiny", "bare"] {
            let mut make = Command::new(format!("{REPOSITORY}/scripts/make-test-image"));
            succeed(
                make.arg(image)
                    .args(self.storage())
                    .env("CONTAINERS_CONF", self.path("containers.conf")),
            );
        }
        let (socket, shared) = (self.path("socket"), self.shared.path().display());
        self.settings = format!(
            "kind = 'docker'\nhost = 'unix://{socket}'\nnetwork = 'none'\nmounts = ['{shared}:{shared}']\n"
        );
        self.mend();
    }

    fn start_sshd(&mut self) {
        for key in ["host", "user"] {
            succeed(Command::new("ssh-keygen").args([
                "-qt",
                "ed25519",
                "-N",
                "",
                "-f",
                &self.path(key),
            ]));
        }
        // Root's server wants this folder, which only Debian's service makes.
        let _ = std::fs::create_dir_all("/run/sshd");
        let (host, user) = (self.path("host"), self.path("user"));
        // Login scripts often print something, and may set a variable that a step sets too.
        self.own.write(".bashrc", "echo Hello; echo from bashrc >&2; export name=lost\n");
        let home = self.own.path().display();
        let settings = format!(
            "HostKey {host}\nAuthorizedKeysFile {user}.pub\nStrictModes no\nPidFile none\nSetEnv HOME={home}\n\
             ListenAddress 127.0.0.1\nForceCommand echo Welcome; echo to db1 >&2; eval \"$SSH_ORIGINAL_COMMAND\"\n"
        );
        self.own.write("sshd_config", &settings);
        self.port = eventually("sshd to listen", || {
            let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            let mut sshd = Command::new("/usr/sbin/sshd");
            sshd.args(["-De", "-f", &self.path("sshd_config"), "-p", &address.port().to_string()]);
            let log = std::fs::File::create(self.path("sshd.log")).unwrap();
            let daemon = self.daemon.insert(sshd.stderr(log).spawn().unwrap());
            // Another test may have taken the port meanwhile.
            eventually("sshd to start", || match daemon.try_wait().unwrap() {
                Some(_) => Some(None),
                None => {
                    self.own.read("sshd.log").contains("listening").then_some(Some(address.port()))
                }
            })
        });
        let relay = self.relay.insert(Relay::to(([127, 0, 0, 1], self.port).into())).port;
        self.settings = format!(
            "kind = 'ssh'\nhost = '127.0.0.1'\nport = {relay}\nkey_file = '{user}'\nhost_key = '{}'\nfolder = '{}'\n",
            self.own.read("host.pub").trim(),
            self.path("folders"),
        );
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        succeed(Command::new("kubectl").args(["--namespace", &self.namespace]).args(arguments))
    }

    /// The runner gets only the role that the manifests give it.
    fn make_namespace(&mut self) {
        self.namespace = format!("test-{:x}", fastrand::u64(..));
        let role =
            std::fs::read_to_string(format!("{REPOSITORY}/packaging/kubernetes/runner.yaml"));
        let role =
            role.unwrap().replace("sexton-jobs", &self.namespace).replace("baseline", "privileged");
        self.own.write(
            "role.yaml",
            &role.replace("namespace: sexton ", &format!("namespace: {} ", self.namespace)),
        );
        self.kubectl(&["apply", "--filename", &self.path("role.yaml")]);
        self.kubectl(&["create", "serviceaccount", "sexton"]);
        let token = self.kubectl(&["create", "token", "sexton", "--duration=2h"]);
        let port = self.relay.insert(Relay::to(format!("{NODE}:443").parse().unwrap())).port;
        let (cluster, namespace) = (std::env::var("SEXTON_TEST_CLUSTER").unwrap(), &self.namespace);
        let config = format!(
            "current-context: a\n\
             clusters: [{{ name: a, cluster: {{ server: 'https://{NODE}:{port}', certificate-authority: {cluster}/tls/apiserver.crt }} }}]\n\
             users: [{{ name: a, user: {{ token: '{}' }} }}]\n\
             contexts: [{{ name: a, context: {{ cluster: a, user: a, namespace: {namespace} }} }}]\n",
            token.trim()
        );
        self.own.write("kubeconfig", &config);
        let shared = self.shared.path().display();
        self.settings = format!(
            "kind = 'kubernetes'\nkubeconfig = '{}'\n\
             pod.serviceAccountName = 'sexton'\n\
             pod.volumes = [{{ name = 'shared', hostPath.path = '{shared}' }}]\n\
             pod.containers = [{{ volumeMounts = [{{ name = 'shared', mountPath = '{shared}' }}] }}]\n",
            self.path("kubeconfig")
        );
    }

    /// The runner's settings, changed so that its commands reach a server on loopback.
    pub fn settings_that_reach(&self, server_url: &str) -> serde_json::Value {
        let mut settings: serde_json::Value = toml::from_str(&self.settings).unwrap();
        settings["server_url"] = server_url.into();
        match self.kind {
            Kind::Docker => settings["network"] = "host".into(),
            Kind::Kubernetes => {
                let server = server_url.trim_start_matches("http://").parse().unwrap();
                let port = Relay::from(NODE.parse().unwrap(), server).port;
                settings["server_url"] = format!("http://{NODE}:{port}").into();
            }
            Kind::Local | Kind::Ssh => {}
        }
        settings
    }

    /// Cuts every connection to it, and takes no new one.
    pub fn cut(&mut self) {
        match &self.relay {
            Some(relay) => relay.set_open(false),
            None => self.end_daemon(),
        }
    }

    pub fn mend(&mut self) {
        if let Some(relay) = &self.relay {
            return relay.set_open(true);
        }
        let (mut serve, socket) = (self.podman(), self.path("socket"));
        let _ = std::fs::remove_file(&socket);
        serve.args(["system", "service", "--time=0", &format!("unix://{socket}")]);
        self.daemon = Some(serve.stderr(Stdio::null()).spawn().unwrap());
        eventually("Podman to listen", || UnixStream::connect(&socket).ok());
    }

    fn end_daemon(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            daemon.kill().unwrap();
            daemon.wait().unwrap();
        }
    }

    /// How many connections to it are open.
    pub fn connections(&self) -> usize {
        self.relay.iter().flat_map(|it| it.open.lock().unwrap().as_ref().map(Vec::len)).sum()
    }

    /// The containers, Kubernetes objects or folders that are there.
    pub fn contents(&self) -> String {
        match self.kind {
            Kind::Local => String::new(),
            Kind::Docker => succeed(self.podman().args(["ps", "--all", "--quiet"])),
            Kind::Kubernetes => self.kubectl(&["get", "jobs,pods,secrets", "--output=name"]),
            Kind::Ssh => {
                let folders = std::fs::read_dir(self.path("folders")).into_iter().flatten();
                folders.map(|it| format!("{}\n", it.unwrap().path().display())).collect()
            }
        }
    }

    /// All that somebody who may look, and not enter, can learn of what runs there.
    pub fn descriptions(&self) -> String {
        let objects = match self.kind {
            Kind::Docker => succeed(self.podman().arg("inspect").args(self.contents().lines())),
            Kind::Kubernetes => {
                self.kubectl(&["get", "jobs,pods,secrets,configmaps", "--output=yaml"])
            }
            Kind::Local | Kind::Ssh => String::new(),
        };
        objects + &processes("").join("\n")
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.end_daemon();
        let _ = match self.kind {
            Kind::Docker => self.podman().args(["rm", "--all", "--force", "--time=0"]).output(),
            Kind::Kubernetes => Command::new("kubectl")
                .args(["delete", "--wait=false", "namespace", &self.namespace])
                .output(),
            Kind::Local | Kind::Ssh => return,
        };
        // Podman leaves its storage mounted.
        let _ = Command::new("umount").arg(self.path("root/overlay")).output();
    }
}

/// Passes connections on to an address, until it is closed.
struct Relay {
    port: u16,
    /// `None` while it is closed.
    open: Arc<Mutex<Option<Vec<Arc<TcpStream>>>>>,
}

impl Relay {
    fn to(address: SocketAddr) -> Self {
        Self::from(address.ip(), address)
    }

    fn from(own: IpAddr, address: SocketAddr) -> Self {
        let listener = TcpListener::bind((own, 0)).unwrap();
        let relay = Self {
            port: listener.local_addr().unwrap().port(),
            open: Arc::new(Some(Vec::new()).into()),
        };
        let open = relay.open.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten().map(Arc::new) {
                let mut listed = open.lock().unwrap();
                let (Some(listed), Ok(server)) = (&mut *listed, TcpStream::connect(address)) else {
                    continue;
                };
                listed.push(client.clone());
                let server = Arc::new(server);
                for (from, to) in [(client.clone(), server.clone()), (server, client)] {
                    let open = open.clone();
                    std::thread::spawn(move || {
                        let _ = to
                            .set_nodelay(true)
                            .and_then(|()| std::io::copy(&mut &*from, &mut &*to));
                        let _ = to.shutdown(Shutdown::Both);
                        open.lock()
                            .unwrap()
                            .iter_mut()
                            .for_each(|it| it.retain(|it| !Arc::ptr_eq(it, &from)));
                    });
                }
            }
        });
        relay
    }

    fn set_open(&self, is_open: bool) {
        let before = std::mem::replace(&mut *self.open.lock().unwrap(), is_open.then(Vec::new));
        before.iter().flatten().for_each(|client| drop(client.shutdown(Shutdown::Both)));
    }
}
