//! The replies to requests that had an idempotency key, kept so that a repeat does not act again.

use jiff::Timestamp;

use crate::{Db, Result, json, params};

#[derive(Clone, Debug)]
pub struct KeptReply {
    pub status: u32,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

/// The first request that used a key.
#[derive(Clone, Debug)]
pub struct KeyedRequest {
    pub fingerprint: String,
    pub at: Timestamp,
    /// `None` while it is under way, and for good if its node died meanwhile.
    pub reply: Option<KeptReply>,
}

impl Db {
    /// Reserves a key for a request. Returns false if the key is taken.
    pub fn claim_key(&mut self, key: &str, fingerprint: &str, now: Timestamp) -> Result<bool> {
        let sql = "INSERT INTO replies (key, fingerprint, at) VALUES ($1, $2, $3) ON CONFLICT (key) DO NOTHING";
        Ok(self.execute(sql, &params![key, fingerprint, now])? > 0)
    }

    pub fn keyed_request(&mut self, key: &str) -> Result<Option<KeyedRequest>> {
        let sql = "SELECT fingerprint, at, status, headers, body FROM replies WHERE key = $1";
        self.one(sql, &params![key], |row| {
            let reply = match row.get(2)? {
                Some(status) => {
                    Some(KeptReply { status, headers: row.json(3)?, body: row.get(4)? })
                }
                None => None,
            };
            Ok(KeyedRequest { fingerprint: row.get(0)?, at: row.get(1)?, reply })
        })
    }

    pub fn keep_reply(&mut self, key: &str, reply: &KeptReply) -> Result<()> {
        let sql = "UPDATE replies SET status = $2, body = $3, headers = $4 WHERE key = $1";
        let [key, status, body] = params![key, reply.status, &reply.body[..]];
        self.execute(sql, &[key, status, body, json(&reply.headers)?]).map(drop)
    }

    /// Frees the key of a request that was refused, so that it may be sent again.
    pub fn release_key(&mut self, key: &str) -> Result<()> {
        self.execute("DELETE FROM replies WHERE key = $1", &params![key]).map(drop)
    }

    /// Deletes some of the replies from before `before`. Returns whether there may be more.
    pub fn expire_replies(&mut self, before: Timestamp) -> Result<bool> {
        let sql =
            "DELETE FROM replies WHERE key IN (SELECT key FROM replies WHERE at < $1 LIMIT 200)";
        Ok(self.execute(sql, &params![before])? > 0)
    }
}
