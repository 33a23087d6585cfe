//! A connection's parameters, as libpq gathers them: from the URL, else from the service file, else
//! from the environment. The driver reads only URLs, and knows only some of the parameters.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use postgres::Config;

use super::wrong;
use crate::Result;

enum Handling {
    /// Passed to the driver as it is.
    Driver,
    /// Read in this module or those beside it.
    Own,
    /// It makes no difference here.
    Ignored,
    /// Only these values can be honoured, and they need nothing done.
    Only(&'static [&'static str]),
}
use Handling::*;

/// Each parameter, with the variable that stands in for it.
const KNOWN: &[(&str, &str, Handling)] = &[
    ("host", "PGHOST", Own),
    ("hostaddr", "PGHOSTADDR", Own),
    ("port", "PGPORT", Own),
    ("dbname", "PGDATABASE", Driver),
    ("user", "PGUSER", Driver),
    ("password", "PGPASSWORD", Own),
    ("passfile", "PGPASSFILE", Own),
    ("service", "PGSERVICE", Own),
    ("options", "PGOPTIONS", Driver),
    ("application_name", "PGAPPNAME", Driver),
    ("fallback_application_name", "", Own),
    ("channel_binding", "PGCHANNELBINDING", Driver),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Driver),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS", Driver),
    ("tcp_user_timeout", "", Driver),
    ("keepalives", "", Driver),
    ("keepalives_idle", "", Driver),
    ("keepalives_interval", "", Driver),
    ("keepalives_retries", "", Driver),
    ("keepalives_count", "", Own),
    ("sslmode", "PGSSLMODE", Own),
    ("sslrootcert", "PGSSLROOTCERT", Own),
    ("sslcert", "PGSSLCERT", Own),
    ("sslkey", "PGSSLKEY", Own),
    ("sslsni", "PGSSLSNI", Own),
    ("sslnegotiation", "PGSSLNEGOTIATION", Driver),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Own),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", Own),
    // Sexton always speaks UTF-8, and always needs the primary.
    ("client_encoding", "", Ignored),
    ("target_session_attrs", "", Only(SESSION_KINDS)),
    ("sslcompression", "", Ignored),
    ("krbsrvname", "", Ignored),
    ("gsslib", "", Ignored),
    ("gssdelegation", "", Ignored),
    ("gssencmode", "", Only(&["disable", "prefer"])),
    ("sslcertmode", "", Only(&["allow"])),
    ("sslpassword", "", Only(&[])),
    ("sslcrl", "", Only(&[])),
    ("sslcrldir", "", Only(&[])),
    ("requirepeer", "", Only(&[])),
    ("require_auth", "", Only(&[])),
];
const SESSION_KINDS: &[&str] =
    &["any", "read-write", "read-only", "primary", "standby", "prefer-standby"];
const SSL_MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/// A connection that is silent for five seconds counts as cut.
const DEFAULTS: [(&str, &str); 6] = [
    ("fallback_application_name", "sexton"),
    ("connect_timeout", "5"),
    ("tcp_user_timeout", "5000"),
    ("keepalives_idle", "5"),
    ("keepalives_interval", "1"),
    ("port", "5432"),
];

fn handling(key: &str) -> Option<&'static Handling> {
    KNOWN.iter().find(|(known, ..)| *known == key).map(|(.., handling)| handling)
}

pub struct Parameters(BTreeMap<String, String>);

/// One of the servers to try.
pub struct Address {
    /// A name, an IP address, or the folder of a Unix socket.
    pub host: String,
    /// Connected to in place of looking up `host`.
    ip: Option<String>,
    pub port: u16,
}

impl Address {
    pub fn is_socket(&self) -> bool {
        self.ip.is_none() && self.host.starts_with('/')
    }
}

/// Where psql looks when no host is given: Debian's and Red Hat's place, else PostgreSQL's own.
pub fn usual_socket_folder() -> &'static str {
    Some("/var/run/postgresql").filter(|folder| Path::new(folder).is_dir()).unwrap_or("/tmp")
}

pub fn in_home(name: &str) -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(name))
}

impl Parameters {
    pub fn read(url: &str) -> Result<Self> {
        let variable = |(key, name, _): &(&str, &str, Handling)| {
            Some((key.to_string(), std::env::var(name).ok()?))
        };
        let mut all: BTreeMap<_, _> = KNOWN.iter().filter_map(variable).collect();
        let given = from_url(url)?;
        let service = given.get("service").or(all.get("service")).filter(|name| !name.is_empty());
        all.extend(service.map(|name| from_service(name)).transpose()?.unwrap_or_default());
        all.extend(given);
        all.retain(|_, value| !value.is_empty());
        for (key, value) in &all {
            match handling(key) {
                None => return Err(wrong(format!("`{key}` is not a PostgreSQL parameter"))),
                Some(Only([])) => return Err(wrong(format!("Sexton does not support `{key}`"))),
                Some(Only(values)) if !values.contains(&value.as_str()) => {
                    let values = values.join(", ");
                    return Err(wrong(format!("{key} is `{value}`, and must be one of {values}")));
                }
                Some(_) => {}
            }
        }
        for (key, value) in DEFAULTS {
            all.entry(key.into()).or_insert(value.into());
        }
        for (key, other) in [
            ("application_name", "fallback_application_name"),
            ("keepalives_retries", "keepalives_count"),
        ] {
            if let Some(value) = all.remove(other) {
                all.entry(key.into()).or_insert(value);
            }
        }
        Ok(Self(all))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn ssl_mode(&self) -> Result<&str> {
        let system_roots = self.get("sslrootcert") == Some("system");
        match self.get("sslmode").unwrap_or(if system_roots { "verify-full" } else { "prefer" }) {
            mode if !SSL_MODES.contains(&mode) => Err(wrong(format!(
                "sslmode is `{mode}`, and must be disable, allow, prefer, require, verify-ca or verify-full"
            ))),
            mode if system_roots && mode != "verify-full" => {
                Err(wrong("sslrootcert=system needs sslmode=verify-full"))
            }
            mode => Ok(mode),
        }
    }

    pub fn addresses(&self) -> Result<Vec<Address>> {
        let [hosts, ips, ports] = ["host", "hostaddr", "port"]
            .map(|key| Vec::from_iter(self.get(key).into_iter().flat_map(|list| list.split(','))));
        let count = hosts.len().max(ips.len()).max(1);
        let fits = |list: &[&str], unset| list.len() == count || list.len() == unset;
        if !(fits(&hosts, 0) && fits(&ips, 0) && fits(&ports, 1)) {
            return Err(wrong("the lists in `host`, `hostaddr` and `port` differ in length"));
        }
        let address = |index: usize| {
            let [host, ip, port] =
                [hosts.get(index), ips.get(index), ports.get(index % ports.len())]
                    .map(|item| item.map(|item| item.trim()).filter(|item| !item.is_empty()));
            // Not quoted: in a mistyped URL, it may be a piece of the password.
            let port = port
                .map_or(Ok(5432), str::parse)
                .map_err(|_| wrong("the database's port is not a number from 1 to 65535"))?;
            let host = host.or(ip).unwrap_or_else(|| usual_socket_folder()).into();
            Ok(Address { host, ip: ip.map(Into::into), port })
        };
        let mut addresses = (0..count).map(address).collect::<Result<Vec<_>>>()?;
        if self.get("load_balance_hosts") == Some("random") {
            addresses.rotate_left(getrandom::u32().unwrap_or(0) as usize % count);
        }
        Ok(addresses)
    }

    /// Everything but the password and TLS.
    pub fn driver_config(&self, address: &Address) -> Result<Config> {
        let passed = self.0.iter().filter(|(key, _)| matches!(handling(key), Some(Driver)));
        let passed = passed.map(|(key, value)| (key.as_str(), value));
        let ip = address.ip.as_ref().map(|ip| ("hostaddr", ip));
        let mut text = String::from("target_session_attrs=read-write");
        for (key, value) in passed.chain(ip) {
            text += &format!(" {key}='{}'", value.replace('\\', r"\\").replace('\'', r"\'"));
        }
        let mut config: Config = text.parse()?;
        config.host(&address.host).port(address.port);
        Ok(config)
    }
}

/// Reads `postgres://user:password@host:port,host:port/dbname?key=value`. Every part is optional.
fn from_url(url: &str) -> Result<BTreeMap<String, String>> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let rest = url.trim().split_once("://").map_or("", |(_, rest)| rest);
    let (login, rest) = split_login(rest);
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses
        .split(',')
        .map(|address| match address.rsplit_once(':') {
            Some((host, port)) if !address.ends_with(']') => (host.trim_matches(['[', ']']), port),
            _ => (address.trim_matches(['[', ']']), ""),
        })
        .unzip();
    let (host, port) = (&*hosts.join(","), &*ports.join(","));
    let parts = [
        ("user", user),
        ("password", password),
        ("host", host),
        ("port", port),
        ("dbname", dbname),
    ];
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty());
    let mut all: BTreeMap<_, _> = given.map(|(key, value)| (key.into(), decoded(value))).collect();
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        let (key, value) = match pair.split_once('=') {
            // JDBC's spelling, which libpq takes too.
            Some(("ssl", "true") | ("requiressl", "1")) => ("sslmode", "require"),
            Some(pair) => pair,
            None => return Err(wrong("a parameter in the database's URL has no `=`")),
        };
        all.insert(decoded(key), decoded(value));
    }
    Ok(all)
}

/// Splits off `user:password@`. People leave `/`, `?` and `@` unescaped in a password, and `@` in a
/// parameter, so only a known parameter's name shows that an `@` is part of the query.
fn split_login(text: &str) -> (&str, &str) {
    let Some(first) = text.find('@') else { return ("", text) };
    let mut pairs = text[..first].split(['?', '&']).skip(1).filter_map(|pair| pair.split_once('='));
    if pairs.any(|(key, _)| handling(key).is_some()) {
        return ("", text);
    }
    let hosts_end = text[first..].find(['/', '?']).map_or(text.len(), |at| first + at);
    let last = text[..hosts_end].rfind('@').unwrap_or(first);
    (&text[..last], &text[last + 1..])
}

/// The section `[name]` of the user's service file, else of the system's.
fn from_service(name: &str) -> Result<BTreeMap<String, String>> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let own = variable("PGSERVICEFILE").or_else(|| in_home(".pg_service.conf"));
    let shared = variable("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into());
    let heading = format!("[{name}]");
    for path in own.into_iter().chain([shared.join("pg_service.conf")]) {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        let lines = text.trim_start_matches('\u{FEFF}').lines().map(str::trim);
        let mut lines = lines.filter(|line| !line.starts_with('#'));
        if lines.any(|line| line == heading) {
            let section = lines.take_while(|line| !line.starts_with('['));
            let pairs = section.filter_map(|line| line.split_once('='));
            return Ok(pairs
                .map(|(key, value)| (key.trim().into(), value.trim().into()))
                .collect());
        }
    }
    Err(wrong(format!("no PostgreSQL service file has a section {heading}")))
}
