//! The `[artifacts]` table: the S3-compatible bucket that artifacts go to.

use anyhow::{Context, Result, bail, ensure};
use rusty_s3::{Bucket, Credentials, UrlStyle};
use serde::Deserialize;
use sexton_net::Credential;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BucketConfig {
    /// The service's URL, without the bucket's name.
    endpoint: String,
    bucket: String,
    region: Option<String>,
    /// The folder within the bucket.
    prefix: Option<String>,
    /// Whether the bucket's name goes in the URL's path, and not in its host.
    path_style: Option<bool>,
    access_key_id: Option<Credential>,
    access_key_id_env: Option<String>,
    secret_access_key: Option<Credential>,
    secret_access_key_env: Option<String>,
}

impl BucketConfig {
    pub fn validate(&self) -> Result<()> {
        self.bucket().and(self.prefix()).and(self.credentials()).map(drop)
    }

    pub fn bucket(&self) -> Result<Bucket> {
        let endpoint = sexton_net::parse_url(self.endpoint.trim());
        let endpoint = endpoint.map_err(anyhow::Error::msg).context("`endpoint`")?;
        let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-._".contains(letter);
        ensure!(
            self.bucket.len() >= 3 && self.bucket.chars().all(is_allowed),
            "`bucket` must be a bucket's name, with no `s3://` or `/`; a folder goes in `prefix`"
        );
        let amazon = endpoint.host_str().and_then(|host| host.strip_suffix(".amazonaws.com"));
        // Amazon's certificates do not cover a host with a dot in the bucket's name.
        let in_path = self.path_style.unwrap_or(amazon.is_none() || self.bucket.contains('.'));
        let style = if in_path { UrlStyle::Path } else { UrlStyle::VirtualHost };
        let named = amazon.and_then(|host| Some(host.rsplit_once('.')?.1));
        let region = self.region.as_deref().or(named).unwrap_or("us-east-1").to_owned();
        Bucket::new(endpoint, style, self.bucket.clone(), region).context("`endpoint`")
    }

    /// What each object's key starts with: nothing, or a path that ends with `/`.
    pub fn prefix(&self) -> Result<String> {
        let prefix = self.prefix.as_deref().unwrap_or("sexton").trim_matches('/');
        if prefix.is_empty() {
            return Ok(String::new());
        }
        ensure!(sexton_workflow::is_inner_path(prefix), "`prefix` must be a path such as `a/b`");
        Ok(format!("{prefix}/"))
    }

    pub fn credentials(&self) -> Result<Credentials> {
        let (key, secret) = (self.access_key_id.as_ref(), self.secret_access_key.as_ref());
        let key = Credential::resolve("access_key_id", key, self.access_key_id_env.as_deref())?;
        let secret = Credential::resolve(
            "secret_access_key",
            secret,
            self.secret_access_key_env.as_deref(),
        )?;
        match (key, secret) {
            (Some(key), Some(secret)) => Ok(Credentials::new(key.0, secret.0)),
            (None, None) => Credentials::from_env().context(
                "give `access_key_id` and `secret_access_key`, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            ),
            _ => bail!("give both `access_key_id` and `secret_access_key`"),
        }
    }
}
