//! Delivers a message by email, over SMTP.
//!
//! - Each address gets its own SMTP transaction, so a rejected address does not block the others.
//! - An address is added to [`Receipts`] as soon as the server accepts it, and later tries skip it.
//!   A crash between the two sends a duplicate, with the same `Message-ID`.
//! - A try is final only if all its failures were permanent (5xx). Anything else is retried.
//! - A password or a token is never sent unencrypted to another machine, and is masked in errors.

use std::net::IpAddr;
use std::time::{Duration, UNIX_EPOCH};

use lettre::address::Envelope;
use lettre::message::Mailbox;
use lettre::message::header::{ContentTransferEncoding, ContentType, HeaderName, HeaderValue};
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::{Credentials, DEFAULT_MECHANISMS, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::extension::ClientId;
use serde::{Deserialize, Deserializer, Serialize};
use sexton_net::{self as net, Credential, InvalidSetting, Mask};
use sexton_workflow::Projects;
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::client::{TIMEOUT, retry};
use crate::oauth::{Grant, Tokens};
use crate::{Delivery, Message};

const MAX_RECIPIENTS: usize = 50;
const QUIT_TIMEOUT: Duration = Duration::from_secs(2);
const TIMED_OUT: &str = "it did not answer in time";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = EmailTarget)]
pub struct Email {
    /// The SMTP server.
    pub host: String,
    /// By default 587 for `starttls`, 465 for `tls` and 25 for `none`.
    pub port: Option<u16>,
    /// By default `tls` on port 465, `none` on this machine, and otherwise `starttls`.
    pub encryption: Option<Encryption>,
    /// A certificate authority in PEM, to trust besides the system's.
    pub ca_certificate: Option<String>,
    /// With OAuth, the mailbox; by default that of `from`.
    pub username: Option<String>,
    pub password: Option<Credential>,
    pub password_env: Option<String>,
    /// For OAuth with Microsoft 365: the directory's id or domain.
    pub tenant: Option<String>,
    /// For OAuth: the application's id.
    pub client_id: Option<String>,
    pub client_secret: Option<Credential>,
    pub client_secret_env: Option<String>,
    /// In place of `tenant`, for a national cloud.
    pub token_url: Option<String>,
    /// By default `https://outlook.office365.com/.default`.
    pub scope: Option<String>,
    pub from: String,
    #[serde(deserialize_with = "one_or_more")]
    pub to: Vec<String>,
    /// The projects that may use it; by default all.
    #[serde(skip_serializing_if = "Projects::is_all")]
    #[schema(value_type = Option<Vec<String>>)]
    pub projects: Projects,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Encryption {
    /// Nothing is sent to a server that does not offer it.
    Starttls,
    Tls,
    None,
}

fn one_or_more<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected an address or a list of addresses in `to`")]
    enum Given {
        One(String),
        More(Vec<String>),
    }
    Ok(match Given::deserialize(deserializer)? {
        Given::One(address) => vec![address],
        Given::More(addresses) => addresses,
    })
}

/// Records which addresses have received a message, so that later tries skip them.
pub trait Receipts: Sync {
    fn has(&self, address: &str) -> bool;
    /// Called as soon as the server has accepted the message for an address.
    fn add(&self, address: &str) -> impl Future<Output = ()> + Send;
}

/// Records nothing, for a message that is tried only once.
pub(crate) struct NoReceipts;

impl Receipts for NoReceipts {
    fn has(&self, _: &str) -> bool {
        false
    }

    async fn add(&self, _: &str) {}
}

/// A target's settings, read and checked.
struct Resolved {
    from: Mailbox,
    to: Vec<Mailbox>,
    /// The user name, with the password or, once it has been fetched, the access token.
    login: Option<(String, Credential)>,
    grant: Option<Grant>,
    authority: Option<Certificate>,
}

impl Email {
    /// Checks the settings, and returns the SMTP server and the issuer of its tokens.
    pub(crate) fn hosts(&self) -> Result<String, InvalidSetting> {
        let issuer = self.resolve()?.grant.map(|grant| net::host(&grant.url));
        Ok(format!("{} {}", self.host.to_lowercase(), issuer.unwrap_or_default()))
    }

    fn encryption(&self) -> Encryption {
        self.encryption.unwrap_or(match self.port {
            Some(465) => Encryption::Tls,
            _ if net::is_loopback(&self.host) => Encryption::None,
            _ => Encryption::Starttls,
        })
    }

    fn resolve(&self) -> Result<Resolved, InvalidSetting> {
        let invalid = InvalidSetting::new;
        let in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        let is_name = !self.host.is_empty() && self.host.chars().all(in_name);
        if !is_name && self.host.parse::<IpAddr>().is_err() {
            return Err(invalid(
                "host",
                "expected a name such as smtp.example.com, without a port",
            ));
        }
        if !(1..=MAX_RECIPIENTS).contains(&self.to.len()) {
            return Err(InvalidSetting::new(
                "to",
                format!("expected 1 to {MAX_RECIPIENTS} addresses"),
            ));
        }
        let password =
            Credential::resolve("password", self.password.as_ref(), self.password_env.as_deref())?;
        let grant = Grant::of(self)?;
        let login = match (&self.username, password) {
            (_, Some(_)) if grant.is_some() => {
                return Err(invalid("password", "OAuth uses none; remove it"));
            }
            (None, Some(_)) => return Err(invalid("username", "it is missing, beside a password")),
            (Some(_), None) if grant.is_none() => {
                return Err(invalid("password", "it is missing, beside a username"));
            }
            (username, password) => username.clone().zip(password),
        };
        let is_exposed = self.encryption() == Encryption::None && !net::is_loopback(&self.host);
        if is_exposed && (login.is_some() || grant.is_some()) {
            return Err(invalid(
                "encryption",
                "`none` would send the password or the token in the clear",
            ));
        }
        let authority = self.ca_certificate.as_ref().map(|pem| {
            let read =
                Certificate::from_pem(pem.as_bytes()).ok().filter(|_| pem.contains("-----BEGIN"));
            read.ok_or_else(|| invalid("ca_certificate", "expected a certificate's text, in PEM"))
        });
        Ok(Resolved {
            from: mailbox("from", &self.from)?,
            to: self.to.iter().map(|address| mailbox("to", address)).collect::<Result<_, _>>()?,
            login,
            grant,
            authority: authority.transpose()?,
        })
    }

    /// Connects and logs in. A failure here concerns every address alike.
    async fn connect(&self, resolved: &Resolved) -> Result<AsyncSmtpConnection, SmtpError> {
        let tls = || {
            let builder = TlsParameters::builder(self.host.clone());
            let authority = resolved.authority.iter().cloned();
            authority.fold(builder, |builder, it| builder.add_root_certificate(it)).build()
        };
        let (from_the_start, upgrade, usual_port) = match self.encryption() {
            Encryption::Starttls => (None, Some(tls()?), 587),
            Encryption::Tls => (Some(tls()?), None, 465),
            Encryption::None => (None, None, 25),
        };
        // Strict relays turn away the default greeting, `[127.0.0.1]`.
        let domain = Some(resolved.from.email.domain()).filter(|domain| domain.is_ascii());
        let hello = domain.map_or_else(ClientId::default, |it| ClientId::Domain(it.into()));
        let server = (self.host.as_str(), self.port.unwrap_or(usual_port));
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(server, None, &hello, from_the_start, None).await?;
        if let Some(tls) = upgrade {
            connection.starttls(tls, &hello).await?;
        }
        if let Some((username, Credential(password))) = resolved.login.clone() {
            let mechanisms =
                if resolved.grant.is_some() { &[Mechanism::Xoauth2] } else { DEFAULT_MECHANISMS };
            connection.auth(mechanisms, &Credentials::new(username, password)).await?;
        }
        Ok(connection)
    }

    /// Sends the message to each address that has not received it yet.
    pub(crate) async fn deliver(
        &self,
        message: &Message,
        receipts: &impl Receipts,
        tokens: &Tokens,
    ) -> Result<Delivery, InvalidSetting> {
        let (mut resolved, mut has_old_token) = (self.resolve()?, false);
        if let Some(grant) = &resolved.grant {
            let token = match tokens.get(grant).await {
                Ok(token) => token,
                Err(failure) => return Ok(failure),
            };
            let mailbox = self.username.clone().unwrap_or_else(|| resolved.from.email.to_string());
            (resolved.login, has_old_token) = (Some((mailbox, token.text)), token.is_reused);
        }
        let unfit = |error: lettre::error::Error| InvalidSetting::new("to", error.to_string());
        let formatted = compose(&resolved, message).map_err(unfit)?.formatted();
        let mask = Mask::new(resolved.login.iter().map(|(_, password)| password.0.as_str()));
        let failed = |what: &str, is_final: bool| {
            let why = self.explain(what, &mask);
            Ok(if is_final { Delivery::Refused { why } } else { retry(why) })
        };
        let (mut reasons, mut may_retry, mut open) = (Vec::new(), false, None);
        for (index, Mailbox { email: to, .. }) in resolved.to.iter().enumerate() {
            if receipts.has(to.as_ref()) || resolved.to[..index].iter().any(|it| it.email == *to) {
                continue;
            }
            let mut connection = match open.take() {
                Some(connection) => connection,
                None => match timeout(TIMEOUT, self.connect(&resolved)).await {
                    Ok(Ok(connection)) => connection,
                    Ok(Err(error)) => {
                        // The token may have been revoked, or be older than its permissions.
                        if let Some(grant) =
                            resolved.grant.as_ref().filter(|_| error.is_permanent())
                        {
                            tokens.forget(grant);
                        }
                        let is_final = error.is_permanent() && !may_retry && !has_old_token;
                        return failed(&error.to_string(), is_final);
                    }
                    Err(_) => return failed(TIMED_OUT, false),
                },
            };
            let envelope = Envelope::new(Some(resolved.from.email.clone()), vec![to.clone()])
                .map_err(unfit)?;
            match timeout(TIMEOUT, connection.send(&envelope, &formatted)).await {
                Ok(Ok(_)) => {
                    receipts.add(to.as_ref()).await;
                    open = Some(connection);
                }
                // The server rejected this address, and lettre has closed the connection.
                Ok(Err(error)) if error.status().is_some() => {
                    may_retry |= !error.is_permanent();
                    reasons.push(format!("for {to}, {error}"));
                }
                Ok(Err(error)) => return failed(&error.to_string(), false),
                Err(_) => return failed(TIMED_OUT, false),
            }
        }
        if let Some(mut connection) = open {
            let _ = timeout(QUIT_TIMEOUT, connection.abort()).await;
        }
        if reasons.is_empty() {
            return Ok(Delivery::Delivered);
        }
        failed(&reasons.join("; "), !may_retry)
    }

    fn explain(&self, what: &str, mask: &Mask) -> String {
        format!("{}: {}", self.host, net::one_line(&mask.text(what), 600))
    }
}

fn mailbox(field: &str, address: &str) -> Result<Mailbox, InvalidSetting> {
    let parsed = address.trim().parse().ok().filter(|_| !address.trim().contains(char::is_control));
    parsed.ok_or_else(|| {
        InvalidSetting::new(
            field,
            format!("expected one address such as ops@example.com, not {address:?}"),
        )
    })
}

fn compose(
    resolved: &Resolved,
    message: &Message,
) -> Result<lettre::Message, lettre::error::Error> {
    let paragraphs =
        [message.headline(), message.details(), message.web_link().unwrap_or_default()];
    let text: Vec<_> = paragraphs.into_iter().filter(|paragraph| !paragraph.is_empty()).collect();
    // This header prevents out-of-office replies.
    let automatic = HeaderName::new_from_ascii_str("Auto-Submitted");
    let builder = lettre::Message::builder()
        .from(resolved.from.clone())
        .subject(message.headline())
        .date(UNIX_EPOCH + Duration::from_secs(message.at.as_second().try_into().unwrap_or(0)))
        .message_id(Some(format!("<{}@{}>", message.plain_id(), resolved.from.email.domain())))
        .raw_header(HeaderValue::new(automatic, "auto-generated".into()))
        .raw_header(HeaderValue::new(HeaderName::new_from_ascii_str("MIME-Version"), "1.0".into()))
        .header(ContentType::TEXT_PLAIN)
        .header(ContentTransferEncoding::QuotedPrintable);
    resolved
        .to
        .iter()
        .cloned()
        .fold(builder, |builder, to| builder.to(to))
        .body(text.join("\n\n") + "\n")
}
