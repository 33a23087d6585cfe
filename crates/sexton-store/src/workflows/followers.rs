//! The `after` triggers of all workflows, by the workflow that each follows.

use sexton_core::WorkflowId;
use sexton_workflow::{After, Projects, Status};

use crate::db::Row;
use crate::{Db, Result, params};

pub struct Follower {
    pub workflow: WorkflowId,
    pub trigger: String,
    pub after: After,
}

impl Db {
    /// The triggers that follow any of the workflows with these names.
    pub fn followers_of(&mut self, names: &[&str]) -> Result<Vec<Follower>> {
        let sql =
            "SELECT DISTINCT workflow_id, trigger_id, body FROM followers WHERE upstream = ANY($1)";
        self.all(sql, &params![names], |row| {
            Ok(Follower { workflow: row.get(0)?, trigger: row.get(1)?, after: row.json(2)? })
        })
    }

    /// The names of each follower and the workflow that it follows, for all followers but one.
    pub fn follower_pairs(&mut self, except: WorkflowId) -> Result<Vec<(String, String)>> {
        let sql = "SELECT w.name, f.upstream FROM followers f JOIN workflows w ON w.id = f.workflow_id WHERE w.id <> $1";
        self.all(sql, &params![except], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// The workflows that a success of this one starts, directly or not, nearest first. It
    /// follows none outside `projects`.
    pub fn downstream(&mut self, name: &str, projects: &Projects) -> Result<Vec<String>> {
        let sql = "SELECT w.name, f.body, w.project FROM followers f JOIN workflows w ON w.id = f.workflow_id
            WHERE f.upstream = $1 ORDER BY w.name";
        let (mut found, mut next) = (vec![name.to_owned()], 0);
        while let Some(name) = found.get(next) {
            let read = |row: &Row<'_>| {
                Ok((row.get(0)?, row.json::<After>(1)?, projects.contains(row.get(2)?)))
            };
            for (follower, after, is_within) in self.all(sql, &params![name], read)? {
                if is_within
                    && after.status.contains(&Status::Succeeded)
                    && !found.contains(&follower)
                {
                    found.push(follower);
                }
            }
            next += 1;
        }
        Ok(found.split_off(1))
    }
}
