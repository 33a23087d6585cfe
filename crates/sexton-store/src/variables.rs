//! The plain settings that templates read as `vars.NAME`. Each change advances the epoch, which
//! makes every node read them again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Db, Result, params};

#[derive(Clone, Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Variable {
    pub name: String,
    /// Null for one that every project can read.
    pub project: Option<String>,
    pub value: String,
    #[schema(value_type = String, format = DateTime)]
    pub updated_at: Timestamp,
    pub updated_by: String,
}

impl Db {
    /// In order of name, and the installation's before the projects'.
    pub fn variables(&mut self) -> Result<Vec<Variable>> {
        let sql = "SELECT name, project, value, updated_at, updated_by FROM variables ORDER BY name, project";
        self.all(sql, &[], |row| {
            Ok(Variable {
                name: row.get(0)?,
                project: row.optional_text(1)?,
                value: row.get(2)?,
                updated_at: row.get(3)?,
                updated_by: row.get(4)?,
            })
        })
    }

    pub fn set_variable(&mut self, variable: &Variable) -> Result<()> {
        self.advance_epoch()?;
        let sql = "INSERT INTO variables VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name, project) DO UPDATE
            SET value = excluded.value, updated_at = excluded.updated_at, updated_by = excluded.updated_by";
        let Variable { name, project, value, updated_at, updated_by } = variable;
        let project = project.as_deref().unwrap_or_default();
        self.execute(sql, &params![project, name, value, *updated_at, updated_by]).map(drop)
    }

    /// Returns whether it was there.
    pub fn delete_variable(&mut self, name: &str, project: Option<&str>) -> Result<bool> {
        self.advance_epoch()?;
        let sql = "DELETE FROM variables WHERE name = $1 AND project = $2";
        Ok(self.execute(sql, &params![name, project.unwrap_or_default()])? > 0)
    }
}
