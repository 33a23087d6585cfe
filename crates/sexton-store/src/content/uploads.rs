//! Which contents a caller has a right to. Equal files are stored once, so knowing the digest of
//! another project's file must not be enough to get it.

use std::collections::HashSet;

use jiff::Timestamp;
use sexton_workflow::Projects;

use super::{HELD_FOR, from_now};
use crate::db::Filter;
use crate::{Db, Result, params};

impl Db {
    /// Records that a caller has sent a content, or a bundle's list.
    pub fn note_upload(&mut self, sender: &str, content: i64) -> Result<()> {
        self.execute("DELETE FROM uploads WHERE expires_at < $1", &params![Timestamp::now()])?;
        let sql = "INSERT INTO uploads (sender, digest, expires_at) VALUES ($1, (SELECT digest FROM contents WHERE id = $2), $3)
            ON CONFLICT (sender, digest) DO UPDATE SET expires_at = excluded.expires_at";
        self.execute(sql, &params![sender, content, from_now(HELD_FOR)]).map(drop)
    }

    /// Those of these contents and bundles that the caller has lately sent, or that a revision in
    /// these projects has.
    pub fn contents_known_to(
        &mut self,
        sender: &str,
        projects: &Projects,
        digests: &[&str],
    ) -> Result<HashSet<String>> {
        let mut own = Filter::default();
        own.and_in("w.project", projects);
        let (sender, digests, now) =
            (own.param(sender), own.param(digests), own.param(Timestamp::now()));
        let bundles = format!(
            "SELECT d.bundle FROM workflows w CROSS JOIN definitions d WHERE d.workflow_id = w.id AND w.name IS NOT NULL AND {own}"
        );
        let sql = format!(
            "SELECT digest FROM uploads WHERE sender = {sender} AND digest = ANY({digests}) AND expires_at >= {now}
             UNION SELECT c.digest FROM contents c WHERE c.digest = ANY({digests}) AND (c.digest IN ({bundles}) OR EXISTS
                (SELECT 1 FROM bundle_files f CROSS JOIN contents b WHERE f.content_id = c.id AND b.id = f.bundle_id AND b.digest IN ({bundles})))"
        );
        Ok(self.all(&sql, &own.params, |row| row.get(0))?.into_iter().collect())
    }
}
