//! The people who may sign in.
//!
//! A transaction that changes a person, or acts on what it has read about one, must hold [`Lock::People`].
//!
//! [`Lock::People`]: crate::db::Lock::People

use jiff::Timestamp;
use sexton_workflow::Rights;

use crate::db::Row;
use crate::{Db, Page, Result, params};

#[derive(Clone)]
pub struct StoredPerson {
    pub id: i64,
    pub name: String,
    pub rights: Rights,
    /// From the OpenID provider at their last sign-in, or else as an admin has set them.
    pub groups: Vec<String>,
    pub disabled: bool,
    /// In the PHC string format.
    pub password_hash: Option<String>,
    /// Whether an OpenID provider vouches for them.
    pub federated: bool,
    pub created_at: Timestamp,
    pub last_seen_at: Option<Timestamp>,
}

/// A person's identity at an OpenID provider.
#[derive(Clone, Debug)]
pub struct Federation {
    pub issuer: String,
    pub subject: String,
}

const COLUMNS: &str = "id, name, role, disabled, password_hash, issuer, created_at, last_seen_at, group_names, grants";

fn person(row: &Row<'_>) -> Result<StoredPerson> {
    Ok(StoredPerson {
        id: row.get(0)?,
        name: row.get(1)?,
        rights: Rights { role: row.parse(2)?, grants: row.json(9)? },
        disabled: row.get(3)?,
        password_hash: row.get(4)?,
        federated: row.get::<Option<&str>>(5)?.is_some(),
        created_at: row.get(6)?,
        last_seen_at: row.get(7)?,
        groups: row.json(8)?,
    })
}

impl Db {
    pub fn person(&mut self, id: i64) -> Result<Option<StoredPerson>> {
        self.one(&format!("SELECT {COLUMNS} FROM people WHERE id = $1"), &params![id], person)
    }

    /// Finds a person by name, in any letter case.
    pub fn person_named(&mut self, name: &str) -> Result<Option<StoredPerson>> {
        let sql = format!("SELECT {COLUMNS} FROM people WHERE folded_name = $1");
        self.one(&sql, &params![name.to_lowercase()], person)
    }

    pub fn person_federated(&mut self, as_: &Federation) -> Result<Option<StoredPerson>> {
        let sql = format!("SELECT {COLUMNS} FROM people WHERE issuer = $1 AND subject = $2");
        self.one(&sql, &params![&as_.issuer, &as_.subject], person)
    }

    /// Sorted by name.
    pub fn people(&mut self, after: &str, limit: usize) -> Result<Page<StoredPerson, String>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM people WHERE folded_name > $1 ORDER BY folded_name LIMIT $2"
        );
        let people = self.all(&sql, &params![after, limit + 1], person)?;
        Ok(Page::of(people, limit, |person| person.name.to_lowercase()))
    }

    /// The admins that count: those who are not disabled, and have signed in.
    pub fn admins(&mut self) -> Result<Vec<i64>> {
        let sql = "SELECT id FROM people WHERE role = 'admin' AND disabled = 0 AND last_seen_at IS NOT NULL";
        self.all(sql, &[], |row| row.get(0))
    }

    /// `None` if the name is taken.
    pub fn add_person(
        &mut self,
        name: &str,
        rights: &Rights,
        federation: Option<&Federation>,
        now: Timestamp,
    ) -> Result<Option<StoredPerson>> {
        let sql = format!(
            "INSERT INTO people (name, folded_name, role, issuer, subject, created_at, grants) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (folded_name) DO NOTHING RETURNING {COLUMNS}"
        );
        let (issuer, subject) = federation.map(|it| (&it.issuer, &it.subject)).unzip();
        let (role, grants) = (rights.role.to_string(), serde_json::to_string(&rights.grants)?);
        let values = params![name, name.to_lowercase(), role, issuer, subject, now, grants];
        self.one(&sql, &values, person)
    }

    /// Stores their rights, groups and password, and whether they are disabled.
    pub fn update_person(&mut self, person: &StoredPerson) -> Result<()> {
        let StoredPerson {
            id,
            rights: Rights { role, grants },
            disabled,
            password_hash,
            groups,
            ..
        } = person;
        let sql = "UPDATE people SET role = $2, disabled = $3, password_hash = $4, group_names = $5, grants = $6 WHERE id = $1";
        let (groups, grants) = (serde_json::to_string(groups)?, serde_json::to_string(grants)?);
        let values =
            params![*id, role.to_string(), *disabled, password_hash.as_ref(), groups, grants];
        self.execute(sql, &values).map(drop)
    }

    pub fn see_person(&mut self, id: i64, now: Timestamp) -> Result<()> {
        let sql = "UPDATE people SET last_seen_at = $2 WHERE id = $1";
        self.execute(sql, &params![id, now]).map(drop)
    }

    pub fn delete_person(&mut self, id: i64) -> Result<()> {
        self.end_credentials(Some(id), None, None)?;
        self.execute("DELETE FROM people WHERE id = $1", &params![id]).map(drop)
    }
}
