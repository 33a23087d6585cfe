//! Commands on runners. A row is stored before its container, Job or folder is made, and deleted
//! after that has been removed, so nothing is left behind and nothing else is ever touched.

use jiff::Timestamp;
use sexton_core::{CommandId, Item, NodeId};

use crate::{Db, Result, params};

#[derive(Clone, Debug)]
pub struct Launch {
    pub command: CommandId,
    pub runner: String,
    /// The data folder of the only node that can reach it.
    pub folder: Option<String>,
    pub created_at: Timestamp,
}

impl Db {
    /// The node of a command that its run counts as running.
    pub fn node_of_command(&mut self, command: CommandId) -> Result<Option<NodeId>> {
        let CommandId { run: id, task, .. } = command;
        let Some((_, run)) = self.bare_runs(&[id])?.pop() else { return Ok(None) };
        let sql = "SELECT body FROM items WHERE run_id = $1 AND step = $2 AND item = $3";
        let state = match task.item {
            Some(_) => {
                let item =
                    self.one(sql, &params![id, task.step, task.item], |row| row.json::<Item>(0))?;
                item.and_then(|item| item.state.command)
            }
            None => run.task(task).and_then(|state| state.command.clone()),
        };
        Ok(run.node.filter(|_| state.is_some_and(|it| CommandId::new(id, task, &it) == command)))
    }

    pub fn add_launch(&mut self, launch: &Launch) -> Result<()> {
        let Launch { command, runner, folder, created_at } = launch;
        let sql =
            "INSERT INTO launches (command, runner, folder, created_at) VALUES ($1, $2, $3, $4)
            ON CONFLICT (command) DO NOTHING";
        self.execute(sql, &params![command.to_string(), runner, folder.as_ref(), *created_at])
            .map(drop)
    }

    /// Notes that a command may begin. Returns false if its run no longer wants it.
    pub fn begin_launch(&mut self, command: CommandId, memo: &[u8]) -> Result<bool> {
        let sql = "UPDATE launches SET memo = $2 WHERE command = $1";
        Ok(self.node_of_command(command)?.is_some()
            && self.execute(sql, &params![command.to_string(), memo])? > 0)
    }

    /// `None` if the command has certainly not begun.
    pub fn launch_memo(&mut self, command: CommandId) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT memo FROM launches WHERE command = $1 AND memo IS NOT NULL";
        self.one(sql, &params![command.to_string()], |row| row.get(0))
    }

    pub fn remove_launch(&mut self, command: CommandId) -> Result<()> {
        self.execute("DELETE FROM launches WHERE command = $1", &params![command.to_string()])
            .map(drop)
    }

    pub fn launches(&mut self) -> Result<Vec<Launch>> {
        let all =
            self.all("SELECT command, runner, folder, created_at FROM launches", &[], |row| {
                let (runner, folder, created_at) = (row.get(1)?, row.get(2)?, row.get(3)?);
                let command = CommandId::parse(&row.get::<String>(0)?);
                Ok(command.map(|command| Launch { command, runner, folder, created_at }))
            })?;
        Ok(all.into_iter().flatten().collect())
    }
}
