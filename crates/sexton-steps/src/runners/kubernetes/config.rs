//! Where the cluster is, and who Sexton is there: the pod's own account, or a kubeconfig's context.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
use reqwest::{Certificate, ClientBuilder, Identity};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::runners::{Runner, Trouble, variable};

const OWN_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Access {
    pub server: String,
    pub namespace: String,
    cluster: Entry,
    user: Entry,
    /// The token that `exec` last gave, and until when it is good.
    token: Mutex<Option<(String, Timestamp)>>,
}

/// What a kubeconfig says of one context, cluster or user.
#[derive(Default)]
struct Entry {
    fields: Value,
    /// The folder of the file that has it, where its relative paths start.
    folder: PathBuf,
}

impl Entry {
    /// A PEM text that is given in a field, or in the file that its twin names.
    fn pem(&self, field: &str) -> Result<Option<Vec<u8>>, Trouble> {
        let invalid = |_| Trouble::refused(format!("the kubeconfig's {field}-data is not Base64"));
        match (self.fields[format!("{field}-data")].as_str(), self.fields[field].as_str()) {
            (Some(data), _) => BASE64_STANDARD.decode(data.trim()).map(Some).map_err(invalid),
            (None, path) => path.map(|path| read(&self.folder.join(path))).transpose(),
        }
    }
}

fn read(path: &Path) -> Result<Vec<u8>, Trouble> {
    fs::read(path)
        .map_err(|error| Trouble::refused(format!("cannot read {}: {error}", path.display())))
}

impl Access {
    pub fn new(settings: &Runner) -> Result<Self, Trouble> {
        let is_named = settings.kubeconfig.is_some() || settings.context.is_some();
        let own = variable("KUBERNETES_SERVICE_HOST").zip(variable("KUBERNETES_SERVICE_PORT"));
        let mut access = match own.filter(|_| !is_named && Path::new(OWN_ACCOUNT).exists()) {
            Some((host, port)) => Self::of_pod(&host, &port)?,
            None => {
                let paths = settings.kubeconfig.clone().or_else(|| variable("KUBECONFIG"));
                let usual = || variable("HOME").unwrap_or_default() + "/.kube/config";
                Self::of_files(&paths.unwrap_or_else(usual), settings.context.as_deref())?
            }
        };
        access.namespace = settings.namespace.clone().unwrap_or(access.namespace);
        Ok(access)
    }

    fn of_pod(host: &str, port: &str) -> Result<Self, Trouble> {
        let (folder, host) = (PathBuf::from(OWN_ACCOUNT), host.to_owned());
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        Ok(Self {
            server: format!("https://{host}:{port}"),
            namespace: String::from_utf8_lossy(&read(&folder.join("namespace"))?).trim().into(),
            cluster: Entry {
                fields: json!({ "certificate-authority": "ca.crt" }),
                folder: folder.clone(),
            },
            user: Entry { fields: json!({ "tokenFile": "token" }), folder },
            token: Mutex::default(),
        })
    }

    /// Of several files, the first that has a thing decides it.
    fn of_files(paths: &str, context: Option<&str>) -> Result<Self, Trouble> {
        let mut files = Vec::new();
        for path in std::env::split_paths(paths).filter(|it| it.exists() || !paths.contains(':')) {
            // The parser's message is left out, as it could quote a key.
            let invalid = || Trouble::refused(format!("{} is not a kubeconfig", path.display()));
            let text = sexton_workflow::yaml::decode(&read(&path)?).map_err(|_| invalid())?;
            files.push((serde_saphyr::from_str::<Value>(&text).map_err(|_| invalid())?, path));
        }
        let find = |kind: &str, name: Option<&str>| {
            let found = files.iter().find_map(|(file, path)| {
                let mut listed = file[format!("{kind}s")].as_array()?.iter();
                let fields = listed.find(|it| it["name"].as_str() == name)?[kind].clone();
                Some(Entry { fields, folder: path.parent().unwrap_or(Path::new("")).into() })
            });
            let name = name.unwrap_or_default();
            found.ok_or_else(|| Trouble::refused(format!("{paths} has no {kind} `{name}`")))
        };
        let current = files.iter().filter_map(|(file, _)| file["current-context"].as_str());
        let context =
            find("context", context.into_iter().chain(current).find(|it| !it.is_empty()))?.fields;
        let cluster = find("cluster", context["cluster"].as_str())?;
        Ok(Self {
            server: cluster.fields["server"]
                .as_str()
                .unwrap_or_default()
                .trim_end_matches('/')
                .into(),
            namespace: context["namespace"].as_str().unwrap_or("default").into(),
            user: find("user", context["user"].as_str()).unwrap_or_default(),
            cluster,
            token: Mutex::default(),
        })
    }

    pub fn secure(&self, mut builder: ClientBuilder) -> Result<ClientBuilder, Trouble> {
        let invalid =
            |error| Trouble::refused(format!("a certificate or key is unusable: {error}"));
        if let Some(pem) = self.cluster.pem("certificate-authority")? {
            builder = builder.tls_certs_only(Certificate::from_pem_bundle(&pem).map_err(invalid)?);
        }
        let certificate = self.user.pem("client-certificate")?;
        if let Some(pems) = certificate.zip(self.user.pem("client-key")?) {
            let pem = <[_; 2]>::from(pems).join(&b'\n');
            builder = builder.identity(Identity::from_pem(&pem).map_err(invalid)?);
        }
        Ok(builder.tls_danger_accept_invalid_certs(
            self.cluster.fields["insecure-skip-tls-verify"] == true,
        ))
    }

    pub async fn token(&self) -> Result<Option<String>, Trouble> {
        // It is read each time, as the kubelet replaces it.
        if let Some(path) = self.user.fields["tokenFile"].as_str() {
            return Ok(Some(
                String::from_utf8_lossy(&read(&self.user.folder.join(path))?).trim().into(),
            ));
        }
        if self.user.fields["exec"].is_null() {
            return Ok(self.user.fields["token"].as_str().map(Into::into));
        }
        let mut kept = self.token.lock().await;
        if kept.as_ref().is_none_or(|(_, until)| *until <= Timestamp::now()) {
            *kept = Some(self.ask_plugin(&self.user.fields["exec"]).await?);
        }
        Ok(kept.clone().map(|(token, _)| token))
    }

    /// Runs a credential plugin, as the clouds' clusters have.
    async fn ask_plugin(&self, exec: &Value) -> Result<(String, Timestamp), Trouble> {
        const MARGIN: SignedDuration = SignedDuration::from_secs(30);
        let program = exec["command"].as_str().unwrap_or_default();
        let path =
            if program.contains('/') { self.user.folder.join(program) } else { program.into() };
        let list = |field: &str| exec[field].as_array().into_iter().flatten();
        let info = json!({
            "apiVersion": exec["apiVersion"],
            "kind": "ExecCredential",
            "spec": { "interactive": false },
        });
        let mut command = Command::new(path);
        command.args(list("args").filter_map(Value::as_str)).kill_on_drop(true);
        command.envs(list("env").filter_map(|it| it["name"].as_str().zip(it["value"].as_str())));
        command.env("KUBERNETES_EXEC_INFO", info.to_string()).stdin(std::process::Stdio::null());
        let failed = |why: &str| Trouble::passing(format!("`{program}` gave no token: {why}"));
        let output = tokio::time::timeout(MARGIN.unsigned_abs(), command.output()).await;
        let output =
            output.map_err(|_| failed("it hangs"))?.map_err(|it| failed(&it.to_string()))?;
        let status = &serde_json::from_slice::<Value>(&output.stdout).unwrap_or_default()["status"];
        let token = status["token"].as_str();
        let token = token.ok_or_else(|| failed(String::from_utf8_lossy(&output.stderr).trim()))?;
        let until = status["expirationTimestamp"].as_str().and_then(|at| at.parse().ok());
        Ok((token.into(), until.unwrap_or(Timestamp::now() + MARGIN * 10) - MARGIN))
    }
}
