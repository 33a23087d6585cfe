//! The server's settings, as `sexton.toml` has them. Flags and variables are laid over these.

pub mod bucket;
pub mod oidc;
mod public_url;

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::SignedDuration;
use serde::{Deserialize, Deserializer};
use sexton_steps::{Providers, Runner};
use sexton_store::LeaseTerms;
use sexton_targets::Target;
use sexton_workflow::{Limits, Named, yaml};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The file that these settings were read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// The watched folder.
    pub workflows: Option<PathBuf>,
    pub listen: SocketAddr,
    /// Where people's browsers reach the server, for links and cookies.
    pub public_url: Option<url::Url>,
    /// How long a client may be idle, or take over one request.
    #[serde(deserialize_with = "duration")]
    pub client_timeout: SignedDuration,
    pub oidc: Option<oidc::OidcConfig>,
    /// Holds the SQLite database, the keys and the folders of runs.
    pub data: PathBuf,
    /// A PostgreSQL URL.
    pub database: Option<String>,
    /// How many steps run at once.
    pub slots: usize,
    pub labels: Vec<String>,
    pub pass_env: Vec<String>,
    pub run_as: Option<String>,
    /// How long running steps get to finish when the server is told to stop.
    #[serde(deserialize_with = "some_duration")]
    pub grace: Option<SignedDuration>,
    /// How long a stopping node still answers, while load balancers notice.
    #[serde(deserialize_with = "duration")]
    pub linger: SignedDuration,
    /// How long a node may go on without reaching a database that it shares.
    #[serde(deserialize_with = "duration")]
    pub lease: SignedDuration,
    /// How long commands go on without a server that reaches the database.
    #[serde(deserialize_with = "duration")]
    pub lost_after: SignedDuration,
    /// Whether commands go on when the server stops. By default they do wherever that can work.
    pub outlive: Option<bool>,
    pub role: NodeRole,
    /// Called while the node is healthy, so that an outside service notices when it is not.
    pub heartbeat_url: Option<url::Url>,
    #[serde(deserialize_with = "duration")]
    pub heartbeat_every: SignedDuration,
    /// Set only for a demo: the secret in its sign-in link.
    #[serde(skip)]
    pub demo_key: Option<String>,
    /// Whether all that the server prints must be log records.
    #[serde(skip)]
    pub json_log: bool,
    pub retention: Retention,
    /// Without it, artifacts go into the database.
    pub artifacts: Option<bucket::BucketConfig>,
    pub limits: LimitsConfig,
    pub providers: std::sync::Arc<Providers>,
    pub runners: BTreeMap<String, Runner>,
    pub targets: BTreeMap<String, Target>,
    /// The default targets.
    pub notify: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NodeRole {
    All,
    /// Executes no steps.
    Api,
    /// Serves only its health and its metrics.
    Worker,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsConfig {
    #[serde(deserialize_with = "duration")]
    pub min_interval: SignedDuration,
    pub max_per_hour: Option<u32>,
    pub max_per_day: Option<u32>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            file: None,
            workflows: None,
            listen: (Ipv4Addr::LOCALHOST, 7370).into(),
            public_url: None,
            // Longer than load balancers keep an idle connection, which is usually a minute.
            client_timeout: SignedDuration::from_secs(75),
            oidc: None,
            data: ".sexton".into(),
            database: None,
            slots: 256,
            labels: Vec::new(),
            pass_env: Vec::new(),
            run_as: None,
            grace: None,
            linger: SignedDuration::from_secs(5),
            lease: LeaseTerms::LEASE.try_into().unwrap_or_default(),
            lost_after: LeaseTerms::LOST_AFTER.try_into().unwrap_or_default(),
            outlive: None,
            role: NodeRole::All,
            heartbeat_url: None,
            heartbeat_every: SignedDuration::from_mins(1),
            demo_key: None,
            json_log: false,
            retention: Retention::default(),
            artifacts: None,
            limits: LimitsConfig::default(),
            providers: Default::default(),
            runners: BTreeMap::new(),
            targets: BTreeMap::new(),
            notify: BTreeSet::new(),
        }
    }
}

/// How long history is kept.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// How long to keep ended runs with their logs, read notifications, and replaced drafts.
    #[serde(deserialize_with = "kept_for")]
    pub runs: SignedDuration,
    /// How many of each trigger's latest runs stay, however old.
    pub keep_latest: u32,
    /// The audit log, and the tallies behind the charts.
    #[serde(deserialize_with = "kept_for")]
    pub audit: SignedDuration,
}

impl Default for Retention {
    fn default() -> Self {
        let days = |days: i64| SignedDuration::from_hours(24 * days);
        Self { runs: days(30), keep_latest: 25, audit: days(731) }
    }
}

impl Retention {
    /// A duration, or `forever`.
    pub fn parse(text: &str) -> Result<SignedDuration, String> {
        match sexton_time::parse_duration(text) {
            _ if text.trim().eq_ignore_ascii_case("forever") => {
                Ok(SignedDuration::from_hours(24 * 366 * 200))
            }
            // Elsewhere zero often means no limit; here it would delete everything.
            Ok(length) if length.is_zero() => Err("it cannot be zero; `forever` keeps all".into()),
            length => length.map_err(|error| format!("{error}, or `forever`")),
        }
    }
}

fn kept_for<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SignedDuration, D::Error> {
    Retention::parse(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

impl Default for LimitsConfig {
    fn default() -> Self {
        let Limits { min_interval, max_per_hour, max_per_day } = Limits::default();
        Self { min_interval, max_per_hour, max_per_day }
    }
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SignedDuration, D::Error> {
    sexton_time::parse_duration(&String::deserialize(deserializer)?)
        .map_err(serde::de::Error::custom)
}

fn some_duration<'de, D: Deserializer<'de>>(from: D) -> Result<Option<SignedDuration>, D::Error> {
    duration(from).map(Some)
}

impl Config {
    const MAX_SLOTS: usize = 100_000;

    /// Reads the named file, or else `sexton.toml` if it exists.
    pub fn load(named: Option<&Path>) -> Result<Self> {
        let usual = Some(Path::new("sexton.toml")).filter(|path| path.exists());
        let Some(path) = named.or(usual) else { return Ok(Self::default()) };
        let read = || -> Result<String> { Ok(yaml::decode(&std::fs::read(path)?)?) };
        let text = read().with_context(|| format!("cannot read {}", path.display()))?;
        // The error's `Display` is not used, as it quotes the line, which may hold a key.
        let mut config: Self = toml::from_str(&text).map_err(|error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            anyhow::anyhow!(
                "{}:{}: {}",
                path.display(),
                before.matches('\n').count() + 1,
                error.message()
            )
        })?;
        // A path in a file is relative to that file, wherever the server is started.
        let folder = path.parent().unwrap_or(Path::new(""));
        config.workflows = config.workflows.map(|workflows| folder.join(workflows));
        config.data = folder.join(config.data);
        let files =
            config.runners.values_mut().flat_map(|it| [&mut it.key_file, &mut it.kubeconfig]);
        files.flatten().for_each(|file| *file = folder.join(&file).to_string_lossy().into());
        config.file = Some(std::path::absolute(path)?);
        Ok(config)
    }

    pub fn validate(&self) -> Result<()> {
        ensure!(
            self.slots <= Self::MAX_SLOTS,
            "`slots` is {}, and may be {} at most",
            self.slots,
            Self::MAX_SLOTS
        );
        let is_http = |url: &url::Url| matches!(url.scheme(), "http" | "https");
        ensure!(
            self.heartbeat_url.iter().all(is_http),
            "`heartbeat_url` must start with http:// or https://"
        );
        ensure!(self.heartbeat_every.as_secs() >= 1, "`heartbeat_every` must be a second or more");
        if let Some(url) = &self.database {
            let known =
                ["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme));
            ensure!(
                known,
                "`database` must be a URL that starts with postgres://; leave it out to use SQLite"
            );
        }
        self.public_url.as_ref().map_or(Ok(()), public_url::validate)?;
        ensure!(
            (1..=86_400).contains(&self.client_timeout.as_secs()),
            "`client_timeout` must be from 1s to 24h"
        );
        if let Some(oidc) = &self.oidc {
            ensure!(
                self.public_url.is_some(),
                "[oidc] needs `public_url`, where the provider sends people back to"
            );
            oidc.validate().context("[oidc]")?;
        }
        ensure!(
            self.role == NodeRole::All || self.database.is_some(),
            "`role` needs other nodes, and so a `database`; on SQLite one server does everything"
        );
        ensure!((3..=600).contains(&self.lease.as_secs()), "`lease` must be from 3s to 10m");
        ensure!(
            self.lost_after.as_secs() >= 3 && self.lost_after.as_hours() <= 7 * 24,
            "`lost_after` must be from 3s to 7d"
        );
        for (name, runner) in &self.runners {
            runner.validate(name).with_context(|| format!("[runners.{name}]"))?;
        }
        self.artifacts.iter().try_for_each(|bucket| bucket.validate().context("[artifacts]"))?;
        for label in &self.labels {
            Named::Label
                .check(label)
                .map_err(|problem| anyhow::anyhow!("`labels`: {}", problem.message))?;
        }
        for (name, provider) in self.providers.declared() {
            provider.validate(name).with_context(|| format!("[providers.{name}]"))?;
        }
        for name in self.targets.keys().chain(&self.notify) {
            Named::Target.check(name).map_err(|problem| anyhow::anyhow!(problem.message))?;
        }
        for (name, target) in &self.targets {
            target.validate().with_context(|| format!("[targets.{name}]"))?;
        }
        Ok(())
    }

    /// How long running steps get to finish at a stop. The default is short on SQLite, where
    /// nothing else starts meanwhile, and long on PostgreSQL, where other nodes take over.
    pub fn grace(&self) -> std::time::Duration {
        let usual = if self.database.is_some() { 24 * 60 * 60 } else { 30 };
        self.grace.unwrap_or(SignedDuration::from_secs(usual)).unsigned_abs()
    }

    /// It is never shorter than the lease, which the scheduler renews only that often.
    pub fn lost_after(&self) -> std::time::Duration {
        self.lost_after.max(self.lease).unsigned_abs()
    }

    /// Whether commands go on when the server stops. A container takes them along, and so does
    /// systemd, unless the unit says otherwise.
    pub fn outlives(&self) -> bool {
        self.outlive.unwrap_or_else(|| {
            let is_set = |name| std::env::var_os(name).is_some();
            let is_container =
                ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists());
            let parent = std::os::unix::process::parent_id();
            // A desktop's terminal is a unit too, and passes its variables on.
            let is_unit =
                is_set("INVOCATION_ID") && !std::io::IsTerminal::is_terminal(&std::io::stdin());
            !(std::process::id() == 1
                || (is_container && parent == 1)
                || is_set("KUBERNETES_SERVICE_HOST")
                || is_unit)
        })
    }

    pub fn limits(&self) -> Limits {
        let LimitsConfig { min_interval, max_per_hour, max_per_day } = self.limits;
        Limits { min_interval, max_per_hour, max_per_day }
    }
}
