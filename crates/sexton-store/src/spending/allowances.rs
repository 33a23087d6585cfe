//! Setting and removing allowances. Decisions keep their accounts up to date.

use jiff::Timestamp;
use sexton_core::{Account, Allowance};
use sexton_workflow::Projects;

use crate::db::{Filter, Lock, Row, json};
use crate::{Concerned, Db, LedgerFilter, Result, params};

fn read_account(row: &Row<'_>) -> Result<Account> {
    Ok(Account { id: row.get(0)?, ..row.json(1)? })
}

impl Db {
    /// The installation's first, and then by project.
    pub fn accounts(&mut self) -> Result<Vec<Account>> {
        self.all("SELECT id, body FROM accounts ORDER BY project", &[], read_account)
    }

    /// A project's account, or with the empty name the installation's.
    pub(crate) fn account(&mut self, project: &str) -> Result<Option<Account>> {
        self.one(
            "SELECT id, body FROM accounts WHERE project = $1",
            &params![project],
            read_account,
        )
    }

    /// Sets or replaces an allowance. The period's spending so far counts at once, and reservations stay.
    pub fn set_allowance(
        &mut self,
        project: Option<&str>,
        allowance: Allowance,
        now: Timestamp,
    ) -> Result<Account> {
        self.begin_allowance_change(project, now)?;
        let project = project.map(str::to_owned);
        let old = self.accounts()?.into_iter().find(|account| account.project == project);
        let old = old.unwrap_or_default();
        let is_raised = allowance.is_raised_from(old.allowance);
        let mut account = Account { project, allowance, ..old };
        let (from, until) = allowance.period.around(now);
        let period = LedgerFilter {
            from,
            until,
            projects: Projects::named(account.project.as_deref()),
            ..LedgerFilter::default()
        };
        account.spent = self.total_spent(&period)?;
        let is_new_period = account.period_start.replace(from) != Some(from);
        if is_new_period || is_raised {
            account.reopen();
        }
        // A share that is no longer reached is notified again when it is.
        if is_new_period
            || (!account.exhausted && account.percent_spent() < account.notified.into())
        {
            account.notified = 0;
        }
        let sql = "INSERT INTO accounts (project, body) VALUES ($1, $2) ON CONFLICT (project) DO UPDATE SET body = excluded.body";
        self.execute(sql, &[account.project.clone().unwrap_or_default().into(), json(&account)?])?;
        Ok(account)
    }

    /// Returns whether there was one.
    pub fn remove_allowance(&mut self, project: Option<&str>, now: Timestamp) -> Result<bool> {
        self.begin_allowance_change(project, now)?;
        let sql = "DELETE FROM accounts WHERE project = $1";
        Ok(self.execute(sql, &params![project.unwrap_or_default()])? > 0)
    }

    /// Takes locks in the order in which passes do. Locking the workflows waits for any pass that is
    /// charging them without this allowance. A later pass sees that the epoch has moved.
    fn begin_allowance_change(&mut self, project: Option<&str>, now: Timestamp) -> Result<()> {
        self.advance_epoch()?;
        let mut filter = Filter::default();
        filter.and_if("project = ?", project);
        let sql = format!(
            "SELECT id FROM states WHERE id IN (SELECT id FROM workflows WHERE {filter}) ORDER BY id FOR UPDATE"
        );
        self.each(&sql, &filter.params, |_| Ok(()))?;
        self.wake_workflows(project.map_or(Concerned::Waiting, Concerned::Project), now)?;
        self.lock(Lock::Shared)
    }
}
