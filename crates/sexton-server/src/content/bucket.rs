//! The parts of contents as objects in an S3-compatible bucket.

use std::time::Duration;

use bytes::Bytes;
use rusty_s3::{Credentials, S3Action};
use sexton_net::{Client, Method, Request, StatusCode, Url};

use crate::config::bucket::BucketConfig;
use crate::error::{Error, ErrorKind};

/// Large enough that a request's round trip is a small part of its time.
pub const PART_BYTES: usize = 4 << 20;
const SIGNED_FOR: Duration = Duration::from_mins(30);
const TIMEOUT: Duration = Duration::from_mins(2);
/// The waits before the further tries of a request. Each kind of request is safe to repeat.
const RETRY_WAITS: [Duration; 3] =
    [Duration::from_millis(100), Duration::from_millis(500), Duration::from_secs(2)];

pub struct Bucket {
    bucket: rusty_s3::Bucket,
    credentials: Credentials,
    prefix: String,
    client: Client,
}

impl Bucket {
    pub fn new(config: &BucketConfig) -> anyhow::Result<Self> {
        let (bucket, credentials) = (config.bucket()?, config.credentials()?);
        Ok(Self { bucket, credentials, prefix: config.prefix()?, client: Client::default() })
    }

    /// The key for a new content. It is random, since a restored database gives out ids again.
    pub fn new_key(&self) -> Result<String, Error> {
        Ok(self.prefix.clone() + &crate::data::random_hex().map_err(Error::internal)?[..32])
    }

    pub async fn put(&self, key: &str, part: u64, bytes: Bytes) -> Result<(), Error> {
        let object = format!("{key}/{part}");
        let url = self.bucket.put_object(Some(&self.credentials), &object).sign(SIGNED_FOR);
        self.send(Method::PUT, url, bytes).await.map(drop)
    }

    pub async fn get(&self, key: &str, part: u64) -> Result<Vec<u8>, Error> {
        let object = format!("{key}/{part}");
        let url = self.bucket.get_object(Some(&self.credentials), &object).sign(SIGNED_FOR);
        self.send(Method::GET, url, Bytes::new()).await
    }

    pub async fn delete(&self, key: &str, part: u64) -> Result<(), Error> {
        let object = format!("{key}/{part}");
        let url = self.bucket.delete_object(Some(&self.credentials), &object).sign(SIGNED_FOR);
        match self.send(Method::DELETE, url, Bytes::new()).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(()),
            sent => sent.map(drop),
        }
    }

    async fn send(&self, method: Method, url: Url, body: Bytes) -> Result<Vec<u8>, Error> {
        let request = Request { method, url, headers: Default::default(), body };
        for wait in RETRY_WAITS {
            match self.send_once(&request).await {
                Err(error) if error.is_unavailable() => tokio::time::sleep(wait).await,
                sent => return sent,
            }
        }
        self.send_once(&request).await
    }

    async fn send_once(&self, request: &Request) -> Result<Vec<u8>, Error> {
        let name = self.bucket.name();
        let lost = |error| Error::unavailable(format!("cannot reach the bucket `{name}`: {error}"));
        let reply = self.client.send(request, PART_BYTES, Some(TIMEOUT)).await.map_err(lost)?;
        if reply.status.is_success() {
            return reply.has_more.map(|_| reply.body).map_err(lost);
        }
        // Only the code is shown, since the rest of a reply can quote the signed request.
        let said = String::from_utf8_lossy(&reply.body);
        let code = said.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
        let code = sexton_net::one_line(code.unwrap_or_default().0, 60);
        let kind = match reply.status {
            StatusCode::NOT_FOUND => ErrorKind::NotFound,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => ErrorKind::Unavailable,
            status if status.is_server_error() || code == "RequestTimeout" => {
                ErrorKind::Unavailable
            }
            _ => ErrorKind::Internal,
        };
        let (host, status) = (sexton_net::host(&request.url), reply.status.as_u16());
        let detail = format!("the bucket `{name}` at {host} answered {status} {code}");
        Err(Error::new(kind, detail.trim_end()))
    }
}
