//! Lists of runs, whose cost follows the page and not the history.
//!
//! Each status and each workflow has its own range of an index, so there is one query for each, and
//! the results are merged. A filter that many workflows match is first tried on the newest runs, and
//! then on each workflow's newest run.

use jiff::Timestamp;
use jiff::civil::Date;
use sexton_core::{RunId, WorkflowId};
use sexton_workflow::{Projects, Status};

use super::dates::OfDate;
use super::{QUEUED, STARTED};
use crate::db::{Filter, Row};
use crate::workflows::bracketed;
use crate::{Db, Page, Result, StoredRun};

/// A filter that matches up to this many workflows gets one query for each straight away.
const FEW: usize = 32;
/// Projects with up to this many workflows in all are scanned for by their workflows' ids, which
/// saves reading the workflow of every other run.
const SOME: usize = 2000;
/// The same for a search, which reads every name until it has found as many.
const SOME_NAMES: usize = 256;
/// How many of the newest runs are scanned for each run that the page needs: one for every so many
/// workflows that match, as asking each of those would take about as long, and at most `SCAN`.
const WORKFLOWS_PER_SCAN: usize = 10;
const SCAN: usize = 100;

/// The condition of the indexes by status.
const INDEXED: &str = "r.status <> 'succeeded' AND r.status <> 'running'";
const NEWEST_FIRST: &str = "ORDER BY r.scheduled_for DESC, r.id DESC";

#[derive(Clone, Debug, Default)]
pub struct RunFilter {
    pub workflow: Option<String>,
    pub projects: Projects,
    pub trigger: Option<String>,
    /// Runs with any of these statuses. Empty means all.
    pub statuses: Vec<Status>,
    /// Bounds on `scheduled_for`; `until` is exclusive.
    pub from: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// The date that they are for.
    pub date: Option<Date>,
    /// Part of the workflow's name.
    pub search: Option<String>,
    /// Also the probes that worked.
    pub probes: bool,
}

/// A run's place in a list, which is in order of `scheduled_for`, newest first.
pub type RunCursor = (Timestamp, RunId);

/// The part of a list that has one status, or any.
#[derive(Clone, Copy)]
struct Part<'a> {
    wanted: &'a RunFilter,
    status: Option<Status>,
    date: Option<OfDate>,
    after: Option<RunCursor>,
    /// The oldest place that is of interest.
    through: Option<RunCursor>,
    /// All the workflows that match, if they are known.
    among: Option<&'a [WorkflowId]>,
    most: usize,
}

impl<'a> Part<'a> {
    /// The conditions on a workflow `w` that may have any of these runs.
    fn on_workflows(&self, filter: &mut Filter<'a>) {
        filter.and_if("w.name = ?", self.wanted.workflow.as_ref());
        filter.and_in("w.project", &self.wanted.projects);
        filter.and_contains("w.name", self.wanted.search.as_deref());
        filter.and_contains("w.triggers", self.wanted.trigger.as_deref().map(bracketed).as_deref());
    }

    /// The conditions on the runs `r` that select their range of an index.
    fn stretch(&self) -> Filter<'a> {
        let mut filter = Filter::default();
        self.date.into_iter().for_each(|date| date.narrow(&mut filter));
        // Given several bounds on one side, a database may begin at the loosest.
        let (from, until) = self.date.map(OfDate::span).unwrap_or_default();
        let place = |at: Option<Timestamp>| at.map(|at| (at, 0));
        let after =
            [self.after, place(self.wanted.until), place(until)].into_iter().flatten().min();
        let through = self.through.max(place(self.wanted.from.max(from)));
        for (place, order) in [(after, "<"), (through, ">=")] {
            if let Some((at, id)) = place {
                let (at, id) = (filter.param(at), filter.param(id));
                filter.and(format!("(r.scheduled_for, r.id) {order} ({at}, {id})"));
            }
        }
        match self.status {
            None | Some(Status::Succeeded) => {}
            // The list is small, and is best sorted afterwards.
            Some(Status::Running) => filter.and(format!(
                "r.id IN (SELECT id FROM runs WHERE phase >= {STARTED} AND status = 'running')"
            )),
            Some(status) => {
                let stored = if status == Status::Paused { Status::Queued } else { status };
                filter.and_if(&format!("{INDEXED} AND r.status = ?"), Some(<&str>::from(stored)))
            }
        }
        filter
    }

    /// All the conditions on the runs `r`, given their workflow `w`.
    fn on_runs(&self) -> Filter<'a> {
        let mut filter = self.stretch();
        filter.and_if("r.trigger_id = ?", self.wanted.trigger.as_ref());
        if !self.wanted.probes {
            filter.and("r.listed = 1");
        }
        match self.status {
            Some(Status::Succeeded) => filter.and("r.status = 'succeeded'"),
            Some(Status::Paused) => filter.and(held()),
            Some(Status::Queued) => filter.and(format!("NOT {}", held())),
            _ => {}
        }
        filter
    }

    /// The places of one workflow's runs, or of all.
    fn places(&self, db: &mut Db, workflow: Option<WorkflowId>) -> Result<Vec<RunCursor>> {
        let mut filter = self.on_runs();
        match (workflow, self.among) {
            (Some(_), _) => filter.and_if("r.workflow_id = ?", workflow),
            // The sum keeps the database to the index by time.
            (None, Some(ids)) => filter.and_if("r.workflow_id + 0 = ANY(?)", Some(ids)),
            (None, None) => self.on_workflows(&mut filter),
        }
        let most = filter.param(self.most);
        let sql = format!(
            "SELECT r.scheduled_for, r.id FROM runs r CROSS JOIN workflows w
             WHERE w.id = r.workflow_id AND w.name IS NOT NULL AND {filter}
             {NEWEST_FIRST} LIMIT {most}"
        );
        db.all(&sql, &filter.params, |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Takes from each workflow the run that follows its `skipped` newest. Returns the places of the
    /// newest of those, and their workflows.
    fn one_of_each(
        &self,
        db: &mut Db,
        workflows: &[WorkflowId],
        skipped: usize,
    ) -> Result<(Vec<RunCursor>, Vec<WorkflowId>)> {
        let mut filter = self.on_runs();
        filter.and("r.workflow_id = w.id");
        let (workflows, most) = (filter.param(workflows), filter.param(self.most));
        // The sum keeps the database from the index by time.
        let sql = format!(
            "SELECT one.scheduled_for, one.id, w.id FROM workflows w CROSS JOIN runs one
             WHERE w.id = ANY({workflows}) AND w.name IS NOT NULL AND one.id =
                 (SELECT r.id FROM runs r WHERE {filter} {NEWEST_FIRST} LIMIT 1 OFFSET {skipped})
             ORDER BY one.scheduled_for + 0 DESC, one.id DESC LIMIT {most}"
        );
        let read = |row: &Row<'_>| Ok(((row.get(0)?, row.get(1)?), row.get::<WorkflowId>(2)?));
        Ok(db.all(&sql, &filter.params, read)?.into_iter().unzip())
    }

    /// The place of the run of any workflow that follows the `skipped` newest. It reads only an index.
    fn place_after(&self, db: &mut Db, skipped: usize) -> Result<Option<RunCursor>> {
        let mut filter = self.stretch();
        let skipped = filter.param(skipped);
        // If PostgreSQL saw the offset, it might expect fewer runs than that, and sort them all.
        let sql = format!(
            "SELECT r.scheduled_for, r.id FROM runs r WHERE {filter}
             {NEWEST_FIRST} LIMIT 1 OFFSET (SELECT {skipped})"
        );
        db.one(&sql, &filter.params, |row| Ok((row.get(0)?, row.get(1)?)))
    }

    fn find(self, db: &mut Db) -> Result<Vec<RunCursor>> {
        let mut filter = Filter::default();
        self.on_workflows(&mut filter);
        if filter.params.is_empty() {
            return self.past_later_dates(db)?.map_or(Ok(Vec::new()), |part| part.places(db, None));
        }
        let matching = |db: &mut Db, limit: &str| -> Result<Vec<WorkflowId>> {
            let sql = format!("SELECT w.id FROM workflows w WHERE {filter} {limit}");
            db.all(&sql, &filter.params, |row| row.get(0))
        };
        let is_search = self.wanted.search.is_some() || self.wanted.trigger.is_some();
        let most = if is_search { SOME_NAMES } else { SOME };
        let workflows = matching(db, &format!("LIMIT {}", most + 1))?;
        if workflows.len() <= FEW {
            return self.merge(db, Vec::new(), &workflows);
        }
        let among = Some(&workflows[..]).filter(|ids| ids.len() <= most);
        if let Some(newest) = (Part { among, ..self }).among_the_newest(db)? {
            return Ok(newest);
        }
        let workflows = if among.is_some() { workflows } else { matching(db, "")? };
        let (places, workflows) = self.one_of_each(db, &workflows, 0)?;
        // Only those with a second run that is as new have more to add.
        let (_, workflows) = self.no_older_than(&places).one_of_each(db, &workflows, 1)?;
        self.merge(db, places, &workflows)
    }

    /// Scans the newest runs. Returns `None` if too few of them match, and there are older ones.
    fn among_the_newest(self, db: &mut Db) -> Result<Option<Vec<RunCursor>>> {
        let Some(part) = self.past_later_dates(db)? else { return Ok(Some(Vec::new())) };
        let scan = self.among.map_or(SCAN, |ids| SCAN.min(ids.len() / WORKFLOWS_PER_SCAN));
        let through = part.place_after(db, self.most * scan)?;
        let newest = Part { through, ..part }.places(db, None)?;
        Ok((newest.len() == self.most || through.is_none()).then_some(newest))
    }

    /// Moves on to a date's newest run, as hours of the next date's may come first. Returns `None`
    /// if it has no run.
    fn past_later_dates(self, db: &mut Db) -> Result<Option<Self>> {
        let Some(OfDate::Near(_)) = self.date else { return Ok(Some(self)) };
        Ok(self.place_after(db, 0)?.map(|(at, id)| Self { after: Some((at, id + 1)), ..self }))
    }

    /// Adds each workflow's runs to the places that have been found so far.
    fn merge(
        self,
        db: &mut Db,
        mut places: Vec<RunCursor>,
        workflows: &[WorkflowId],
    ) -> Result<Vec<RunCursor>> {
        for workflow in workflows {
            let more = self.no_older_than(&places).places(db, Some(*workflow))?;
            places.extend(more);
            places.sort_unstable_by(|a, b| b.cmp(a));
            places.dedup();
            places.truncate(self.most);
        }
        Ok(places)
    }

    /// Once these places fill the page, no older run is of interest.
    fn no_older_than(self, places: &[RunCursor]) -> Self {
        Self { through: places.get(self.most - 1).copied(), ..self }
    }
}

impl Db {
    pub fn runs(
        &mut self,
        wanted: &RunFilter,
        after: Option<RunCursor>,
        limit: usize,
    ) -> Result<Page<StoredRun, RunCursor>> {
        let statuses = wanted.statuses.iter().copied().map(Some);
        let mut places = Vec::new();
        for status in statuses.chain(wanted.statuses.is_empty().then_some(None)) {
            let dates = wanted.date.into_iter().flat_map(OfDate::both).map(Some);
            for date in dates.chain(wanted.date.is_none().then_some(None)) {
                let (through, among, most) = (None, None, limit + 1);
                let part = Part { wanted, status, date, after, through, among, most };
                places.extend(part.find(self)?);
            }
        }
        places.sort_unstable_by(|a, b| b.cmp(a));
        places.dedup();
        let Page { items, next } = Page::of(places, limit, |last| *last);
        let ids: Vec<_> = items.into_iter().map(|(_, id)| id).collect();
        Ok(Page { items: self.runs_by_id(&ids)?, next })
    }
}

/// The condition that a run `r` is queued while its workflow `w` is held, which lists show as `paused`.
fn held() -> String {
    format!("(r.phase = {QUEUED} AND w.hold IS NOT NULL)")
}
