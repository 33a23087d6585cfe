//! API tokens, sessions and one-time links. Only their digests are stored.

use std::sync::Arc;

use jiff::Timestamp;
use sexton_workflow::{Grants, Rights};

use crate::db::{Filter, Row, json};
use crate::{Db, Page, Result, params};

/// The most credentials of one kind that a person may have. A new one deletes the oldest.
const MAX_OF_A_PERSON: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum CredentialKind {
    /// An API token, which belongs to no person.
    Token,
    Session,
    /// A one-time link. A link that belongs to no person sets up the first admin.
    Link,
    /// Marks a browser in which a person has signed in before. It grants nothing.
    Browser,
}

#[derive(Clone, Debug)]
pub struct Credential {
    pub id: i64,
    pub person: Option<i64>,
    /// Its person's name, or else its own.
    pub name: String,
    /// Its person's rights, or else its own.
    pub rights: Arc<Rights>,
    pub created_at: Timestamp,
    pub created_by: String,
    pub expires_at: Option<Timestamp>,
    pub used_at: Option<Timestamp>,
}

pub struct NewCredential<'a> {
    pub kind: CredentialKind,
    pub owner: Owner<'a>,
    pub created_by: &'a str,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Person(i64),
    Nobody { name: &'a str, rights: &'a Rights },
}

const SELECT: &str = "SELECT c.id, c.person_id, coalesce(p.name, c.name), coalesce(p.role, c.role),
    c.created_at, c.created_by, c.expires_at, c.used_at, coalesce(p.grants, c.grants)
    FROM credentials c LEFT JOIN people p ON p.id = c.person_id";

fn credential(row: &Row<'_>) -> Result<Credential> {
    Ok(Credential {
        id: row.get(0)?,
        person: row.get(1)?,
        name: row.get(2)?,
        rights: Arc::new(Rights { role: row.parse(3)?, grants: row.json(8)? }),
        created_at: row.get(4)?,
        created_by: row.get(5)?,
        expires_at: row.get(6)?,
        used_at: row.get(7)?,
    })
}

impl Db {
    /// The credential with this digest, if it is in force.
    pub fn credential(
        &mut self,
        kind: CredentialKind,
        digest: &[u8],
        now: Timestamp,
    ) -> Result<Option<Credential>> {
        let sql = format!(
            "{SELECT} WHERE c.digest = $1 AND c.kind = $2 AND (c.expires_at IS NULL OR c.expires_at > $3)
             AND (c.person_id IS NULL OR p.disabled = 0)"
        );
        self.one(&sql, &params![digest, kind.to_string(), now], credential)
    }

    pub fn add_credential(
        &mut self,
        new: &NewCredential<'_>,
        digest: &[u8],
        now: Timestamp,
    ) -> Result<i64> {
        let (person, name, rights) = match new.owner {
            Owner::Person(id) => (Some(id), None, None),
            Owner::Nobody { name, rights } => (None, Some(name), Some(rights)),
        };
        let role = rights.map(|rights| rights.role.to_string());
        let grants = serde_json::to_string(&rights.cloned().unwrap_or_default().grants)?;
        let kind = new.kind.to_string();
        // An expired token stays in the list, to explain why its user has stopped working.
        let sql = "DELETE FROM credentials WHERE expires_at < $1 AND kind <> 'token'";
        self.execute(sql, &params![now])?;
        let sql = "DELETE FROM credentials WHERE person_id = $1 AND kind = $2 AND id NOT IN
            (SELECT id FROM credentials WHERE person_id = $1 AND kind = $2 ORDER BY id DESC LIMIT $3)";
        self.execute(sql, &params![person, &kind, MAX_OF_A_PERSON - 1])?;
        let sql = "INSERT INTO credentials (digest, kind, person_id, name, role, created_at, created_by, expires_at, grants)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING id";
        let values =
            params![digest, kind, person, name, role, now, new.created_by, new.expires_at, grants];
        Ok(self.one(sql, &values, |row| row.get(0))?.unwrap_or_default())
    }

    pub fn use_credential(&mut self, credential: &Credential, now: Timestamp) -> Result<()> {
        credential.person.map_or(Ok(()), |person| self.see_person(person, now))?;
        let sql = "UPDATE credentials SET used_at = $2 WHERE id = $1";
        self.execute(sql, &params![credential.id, now]).map(drop)
    }

    pub fn end_credential(&mut self, id: i64) -> Result<()> {
        self.execute("DELETE FROM credentials WHERE id = $1", &params![id]).map(drop)
    }

    /// Deletes the credentials of a person, or those of no person. It can be limited to one kind,
    /// and can spare one credential.
    pub fn end_credentials(
        &mut self,
        person: Option<i64>,
        kind: Option<CredentialKind>,
        except: Option<i64>,
    ) -> Result<()> {
        let mut filter = Filter::default();
        match person {
            Some(_) => filter.and_if("person_id = ?", person),
            None => filter.and("person_id IS NULL"),
        }
        filter.and_if("kind = ?", kind.map(|kind| kind.to_string()));
        filter.and_if("id <> ?", except);
        self.execute(&format!("DELETE FROM credentials WHERE {filter}"), &filter.params).map(drop)
    }

    /// Oldest first, the expired ones too.
    pub fn tokens(&mut self, after: i64, limit: usize) -> Result<Page<Credential, i64>> {
        let sql = format!("{SELECT} WHERE c.kind = 'token' AND c.id > $1 ORDER BY c.id LIMIT $2");
        let tokens = self.all(&sql, &params![after, limit + 1], credential)?;
        Ok(Page::of(tokens, limit, |token| token.id))
    }

    pub fn token(&mut self, id: i64) -> Result<Option<Credential>> {
        let sql = format!("{SELECT} WHERE c.kind = 'token' AND c.id = $1");
        self.one(&sql, &params![id], credential)
    }

    pub fn token_named(&mut self, name: &str) -> Result<Option<Credential>> {
        let sql = format!("{SELECT} WHERE c.kind = 'token' AND c.name = $1");
        self.one(&sql, &params![name], credential)
    }

    pub fn set_token_grants(&mut self, id: i64, grants: &Grants) -> Result<()> {
        let sql = "UPDATE credentials SET grants = $2 WHERE id = $1";
        self.execute(sql, &[id.into(), json(grants)?]).map(drop)
    }

    /// The name and the grants of each person and token that has any. A token's begins with `token:`.
    pub fn grant_holders(&mut self) -> Result<Vec<(String, Grants)>> {
        let sql = "SELECT name, grants FROM people WHERE grants <> '{}'
            UNION ALL SELECT 'token:' || name, grants FROM credentials WHERE grants <> '{}' AND kind = 'token'";
        self.all(sql, &[], |row| Ok((row.get(0)?, row.json(1)?)))
    }
}
