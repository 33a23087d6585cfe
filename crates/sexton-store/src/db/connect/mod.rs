//! Reaching PostgreSQL with the settings that psql would use.

mod parameters;
mod password_file;
mod tls;

use postgres::config::SslMode;
use postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};
use parameters::{Address, Parameters};

/// Files are read for each connection, so that renewed certificates and passwords need no restart.
pub(super) fn connect(url: &str) -> Result<Client> {
    let parameters = Parameters::read(url)?;
    let mut failure = wrong("the database's URL names no host");
    // Of several hosts, only the primary accepts, as the driver asks for one that takes writes.
    for (tried, address) in parameters.addresses()?.iter().enumerate() {
        match connect_to(address, &parameters) {
            Ok(client) => return Ok(client),
            // A refusal says more than another host's silence.
            Err(error) if tried == 0 || failure.is_unreachable() => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

fn connect_to(address: &Address, parameters: &Parameters) -> Result<Client> {
    let mut config = parameters.driver_config(address)?;
    let found = match parameters.get("password") {
        Some(password) => Ok(password.into()),
        None => password_file::find(address, parameters),
    };
    if let Ok(password) = &found {
        config.password::<&String>(password);
    }
    let mode = parameters.ssl_mode()?;
    let connected = if mode == "disable" || address.is_socket() {
        config.ssl_mode(SslMode::Disable).connect(postgres::NoTls).map_err(Error::from)
    } else {
        negotiate(&mut config, mode, parameters)
    };
    connected.map_err(|error| match found {
        // The driver has no other sign of this.
        Err(why) if error.to_string().ends_with("password missing") => wrong(format!(
            "PostgreSQL wants a password, and neither the URL nor PGPASSWORD has one; {why}"
        )),
        _ => error,
    })
}

fn negotiate(config: &mut Config, mode: &str, parameters: &Parameters) -> Result<Client> {
    let connector = MakeRustlsConnect::new(tls::config(mode, parameters)?);
    let mut attempt = |mode| Ok::<_, Error>(config.ssl_mode(mode).connect(connector.clone())?);
    let (first, second) = match mode {
        "allow" => (SslMode::Disable, SslMode::Require),
        "prefer" => (SslMode::Prefer, SslMode::Disable),
        _ => return attempt(SslMode::Require),
    };
    match attempt(first) {
        // Its `pg_hba.conf`, or a pooler's rules, may admit only the other kind of connection.
        Err(error)
            if state(&error) == "28000" || (mode == "allow" && !state(&error).is_empty()) =>
        {
            attempt(second).map_err(|_| error)
        }
        // Unlike libpq, never in plaintext: the fault may be in what our TLS library supports.
        Err(error) if mode == "prefer" && is_tls_failure(&error) => Err(wrong(format!(
            "{error}. The server offers TLS, so Sexton does not fall back to plaintext; \
             to connect without encryption, set sslmode=disable"
        ))),
        connected => connected,
    }
}

/// The SQLSTATE that the server answered with, or nothing.
fn state(error: &Error) -> &str {
    let Error::Postgres(error) = error else { return "" };
    error.code().map_or("", |state| state.code())
}

fn is_tls_failure(error: &Error) -> bool {
    let Error::Postgres(error) = error else { return false };
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    cause.and_then(std::io::Error::get_ref).is_some_and(|cause| cause.is::<rustls::Error>())
}

fn wrong(problem: impl Into<String>) -> Error {
    Error::Setup(problem.into())
}
