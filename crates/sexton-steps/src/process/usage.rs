//! Reads `$SEXTON_USAGE`, the file to which a command appends the tokens and cost that it spends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use serde_json::{Deserializer, Value};
use sexton_workflow::Usage;

use super::command_files::StepFile;
use crate::{Job, Providers, descriptors, offload};

/// The most bytes that the file may grow by between two reads. This bounds a record's size too.
const MAX_UNREAD: u64 = 16 << 20;

#[derive(Default)]
pub struct Meter {
    /// How much of the file has been added up, and what has been read after that.
    counted: u64,
    unfinished: Vec<u8>,
    total: Usage,
    reported: Usage,
    providers: Arc<Providers>,
    caps_cost: bool,
    /// What was wrong with the first record that could not be counted.
    pub problem: Option<String>,
}

impl Meter {
    /// `reported` is what earlier servers have charged for the same file.
    pub fn new(job: &Job, reported: Usage) -> Self {
        let (providers, caps_cost) = (job.providers.clone(), job.caps_cost);
        Self { reported, providers, caps_cost, ..Self::default() }
    }

    /// Gets ready to be given the file from its start again.
    pub fn restart(&mut self) {
        (self.counted, self.unfinished, self.total) = Default::default();
    }

    /// Returns the usage that has been added since the last call.
    pub fn unreported(&mut self) -> Usage {
        let news = self.total.zip(self.reported, u64::saturating_sub);
        self.reported += news;
        news
    }

    /// Counts the file's next bytes. An unfinished record is left for later, unless it has `ended`.
    pub fn push(&mut self, bytes: &[u8], ended: bool) {
        let mut unread = std::mem::take(&mut self.unfinished);
        unread.extend(bytes);
        if unread.len() as u64 > MAX_UNREAD {
            self.problem.get_or_insert("it grew by more than 16 MiB at once".into());
            return;
        }
        offload::if_large(unread.len(), || self.add_up(&unread, ended));
    }

    /// Counts what has been added to the file.
    pub fn read(&mut self, file: &StepFile) {
        match file.open() {
            Err(error) if descriptors::ran_out(&error) => {}
            opened => self.count(opened, false),
        }
    }

    /// As [`Self::read`], once the step has ended.
    pub async fn read_last(&mut self, file: &StepFile) {
        self.count(descriptors::retry_open(|| file.open()).await, true);
    }

    fn count(&mut self, opened: io::Result<Option<(File, u64)>>, ended: bool) {
        match opened.and_then(|file| self.unread(file)) {
            Ok(unread) => {
                self.unfinished.clear();
                self.push(&unread, ended);
            }
            Err(error) => drop(self.problem.get_or_insert(error.to_string())),
        }
    }

    fn add_up(&mut self, unread: &[u8], ended: bool) {
        let mut rest = unread;
        if self.counted == 0 {
            rest = rest.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(rest);
        }
        loop {
            // Split by JSON value and not by line, because `jq` spreads a record over several
            // lines.
            let mut records = Deserializer::from_slice(rest).into_iter::<Value>();
            let (record, length) = match records.next() {
                None => break,
                Some(Ok(record)) => {
                    (self.providers.usage_of(&record, self.caps_cost), records.byte_offset())
                }
                Some(Err(error)) if error.is_eof() && !ended => break,
                Some(Err(_)) => {
                    let line = rest.trim_ascii_start();
                    let after = line.iter().position(|&byte| byte == b'\n').unwrap_or(line.len());
                    let shown = String::from_utf8_lossy(&line[..after]);
                    (Err(format!("this is not JSON: {shown}")), rest.len() - line.len() + after)
                }
            };
            match record {
                Ok(usage) => self.total += usage,
                Err(why) => drop(self.problem.get_or_insert(why)),
            }
            rest = &rest[length..];
        }
        self.counted += (unread.len() - rest.len()) as u64;
        self.unfinished = rest.to_vec();
    }

    fn unread(&self, file: Option<(File, u64)>) -> io::Result<Vec<u8>> {
        let mut unread = Vec::new();
        if let Some((mut file, size)) = file {
            if size < self.counted {
                return Err(io::Error::other("it was overwritten; append to it with `>>`"));
            }
            file.seek(SeekFrom::Start(self.counted))?;
            file.take(MAX_UNREAD + 1).read_to_end(&mut unread)?;
        }
        Ok(unread)
    }
}
