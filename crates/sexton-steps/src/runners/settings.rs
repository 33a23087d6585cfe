//! A runner's settings, as `sexton.toml` and the API have them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sexton_net::{Credential, InvalidSetting};
use sexton_workflow::{Named, Placement, Projects};
use utoipa::ToSchema;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunnerKind {
    /// Docker or Podman.
    #[default]
    Docker,
    Kubernetes,
    Ssh,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Runner {
    pub kind: RunnerKind,
    /// The projects that may use it; by default all.
    #[serde(default)]
    #[schema(value_type = Option<Vec<String>>)]
    pub projects: Projects,
    /// Where its commands reach Sexton, for steps with `models`; by default `public_url`.
    pub server_url: Option<String>,
    /// Docker: the engine, as `unix:///PATH` or `tcp://HOST:PORT`. SSH: the host.
    pub host: Option<String>,
    /// Docker and SSH: who commands run as.
    pub user: Option<String>,
    /// Docker: `SOURCE:TARGET` or `SOURCE:TARGET:ro`.
    pub mounts: Option<Vec<String>>,
    /// Docker.
    pub network: Option<String>,
    /// Kubernetes.
    pub namespace: Option<String>,
    /// Kubernetes: a file on the server. By default the pod's own account, else `KUBECONFIG`.
    pub kubeconfig: Option<String>,
    /// Kubernetes: a context in that file.
    pub context: Option<String>,
    /// Kubernetes: merged into each pod's spec.
    #[schema(value_type = Option<Object>)]
    pub pod: Option<Map<String, Value>>,
    /// Kubernetes: how long a pod may take to start; by default 10m.
    pub start_within: Option<String>,
    /// SSH.
    pub port: Option<u16>,
    /// SSH: a private key with no passphrase. It is never shown.
    pub key: Option<Credential>,
    /// SSH: a file on the server with that key.
    pub key_file: Option<String>,
    /// SSH: the host's public key. By default it must be in `known_hosts`.
    pub host_key: Option<String>,
    /// SSH: where commands' folders are made; by default the user's home.
    pub folder: Option<String>,
}

impl RunnerKind {
    fn fields(self) -> &'static [&'static str] {
        match self {
            Self::Docker => &["host", "user", "mounts", "network"],
            Self::Kubernetes => &["namespace", "kubeconfig", "context", "pod", "start_within"],
            Self::Ssh => &["host", "port", "user", "key", "key_file", "host_key", "folder"],
        }
    }
}

impl Runner {
    /// Adds `docker`, which exists without being declared.
    pub fn with_built_in(mut declared: BTreeMap<String, Self>) -> BTreeMap<String, Self> {
        declared.entry(Placement::DOCKER.into()).or_default();
        declared
    }

    /// Says why a step of this project cannot be placed so, given the runner that it names.
    pub fn admit(
        named: Option<&Self>,
        placement: &Placement,
        project: &str,
    ) -> Result<RunnerKind, String> {
        let name = &placement.runner;
        // Another project's runner is not told from one that does not exist.
        let runner = named.filter(|it| it.projects.contains(project)).ok_or_else(|| {
            format!(
                "there is no runner `{name}` that the project `{project}` may use; \
                 `sexton runners set {name}` adds it, or sets its `projects`"
            )
        })?;
        match runner.kind {
            RunnerKind::Ssh if placement.needs_container => Err(format!(
                "the runner `{name}` is a host over SSH, where `image`, `cpu` and `memory` do not apply"
            )),
            RunnerKind::Docker | RunnerKind::Kubernetes if placement.image.is_none() => {
                Err(format!("the runner `{name}` runs containers, so the step needs an `image`"))
            }
            kind => Ok(kind),
        }
    }

    /// What says where its commands are. A command cannot be found again if this changes.
    pub fn address(&self) -> String {
        let Self { kind, host, port, namespace, kubeconfig, context, folder, .. } = self;
        let user = self.user.as_ref().filter(|_| *kind == RunnerKind::Ssh);
        format!("{:?}", (kind, host, port, user, namespace, kubeconfig, context, folder))
    }

    pub fn validate(&self, name: &str) -> Result<(), InvalidSetting> {
        let invalid = |field: &str, why: &str| Err(InvalidSetting::new(field, why));
        Named::Runner.check(name).map_err(|it| InvalidSetting::new("name", it.message))?;
        if name == Placement::LOCAL {
            return invalid("name", "`local` is the server's own machine");
        }
        let server_url = self.server_url.as_deref().map(sexton_net::parse_url).transpose();
        server_url.map_err(|why| InvalidSetting::new("server_url", why))?;
        let Ok(Value::Object(given)) = serde_json::to_value(self) else { return Ok(()) };
        for (field, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            if ![self.kind.fields(), &["kind", "projects", "server_url"]]
                .concat()
                .contains(&field.as_str())
            {
                return invalid(
                    field,
                    &format!("a runner of the kind `{}` has no such setting", self.kind),
                );
            }
            if value.as_str().is_some_and(|text| text.trim().is_empty()) {
                return invalid(field, "it is empty");
            }
        }
        match self.kind {
            RunnerKind::Docker => {
                self.host.iter().try_for_each(|host| {
                    super::docker::engine(host).map(drop).or_else(|why| invalid("host", &why))
                })?;
                let is_mount = |mount: &String| {
                    mount.split(':').nth(1).is_some_and(|to| to.starts_with('/') && to != "/sexton")
                };
                match self.mounts.iter().flatten().all(is_mount) {
                    true => Ok(()),
                    false => {
                        invalid("mounts", "expected `SOURCE:/TARGET`, such as `/srv/in:/in:ro`")
                    }
                }
            }
            RunnerKind::Kubernetes => {
                let is_part =
                    |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-';
                match self.namespace.iter().all(|name| name.chars().all(is_part)) {
                    true => self.start_within().map(drop),
                    false => invalid("namespace", "expected small letters, digits and `-`"),
                }
            }
            RunnerKind::Ssh => self.validate_ssh(),
        }
    }

    fn validate_ssh(&self) -> Result<(), InvalidSetting> {
        let invalid = |field: &str, why: &str| Err(InvalidSetting::new(field, why));
        let is_word = |text: &str, also: &str| {
            !text.starts_with('-')
                && text.chars().all(|it| it.is_alphanumeric() || also.contains(it))
        };
        let is_of_another_user =
            |path: &str| path.starts_with('~') && path.split('/').next() != Some("~");
        let is_address = |host: &str| host.parse::<std::net::IpAddr>().is_ok();
        match self {
            Self { host: None, .. } => invalid("host", "it is needed"),
            Self { host: Some(host), .. } if !is_word(host, "._-") && !is_address(host) => invalid(
                "host",
                "expected only a name or an address; there are `user` and `port` too",
            ),
            Self { user: Some(user), .. } if !is_word(user, "._-@") => {
                invalid("user", "expected a user's name")
            }
            Self { key: Some(_), key_file: Some(_), .. } => {
                invalid("key_file", "give it or `key`, not both")
            }
            Self { key: Some(key), .. } if !key.0.contains("PRIVATE KEY") => {
                invalid("key", "expected the text of a private key; its path goes in `key_file`")
            }
            Self { host_key: Some(_), .. } if self.host_keys().is_empty() => {
                invalid("host_key", "expected a public key, such as `ssh-ed25519 AAAA...`")
            }
            Self { folder: Some(folder), .. } if is_of_another_user(folder) => {
                invalid("folder", "give the whole path of another user's home")
            }
            _ => Ok(()),
        }
    }

    /// Each key's type and data, from lines as a `.pub` file or `ssh-keyscan` has them.
    pub(super) fn host_keys(&self) -> Vec<String> {
        let words = Vec::from_iter(self.host_key.iter().flat_map(|it| it.split_whitespace()));
        words.windows(2).filter(|it| it[1].starts_with("AAAA")).map(|it| it.join(" ")).collect()
    }

    pub(super) fn start_within(&self) -> Result<Duration, InvalidSetting> {
        let parsed = sexton_time::parse_duration(self.start_within.as_deref().unwrap_or("10m"));
        let invalid = |error| InvalidSetting::new("start_within", format!("{error}"));
        Ok(parsed.map_err(invalid)?.unsigned_abs())
    }
}
