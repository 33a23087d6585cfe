//! Reads `$SEXTON_USAGE`, the file to which a command appends the tokens and cost that it spends.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use serde_json::{Deserializer, Value};
use sexton_workflow::Usage;

use super::folders::StepFile;
use crate::{Job, Providers, descriptors, offload};

/// The most bytes that the file may grow by between two reads. This bounds a record's size too.
const MOST_UNREAD: u64 = 16 << 20;

pub struct UsageReader {
    pub file: StepFile,
    counted: u64,
    providers: Arc<Providers>,
    caps_cost: bool,
    /// What was wrong with the first record that could not be counted.
    pub problem: Option<String>,
}

impl UsageReader {
    pub fn new(file: StepFile, job: &Job) -> Self {
        let (providers, caps_cost) = (job.providers.clone(), job.caps_cost);
        Self { file, counted: 0, providers, caps_cost, problem: None }
    }

    /// Returns the usage added since the last read. An unfinished record is left for the next read.
    pub fn read(&mut self) -> Usage {
        match self.file.open(false) {
            Err(error) if descriptors::ran_out(&error) => Usage::default(),
            opened => self.count(opened, false),
        }
    }

    /// As [`Self::read`], once the step has ended. An unfinished record is now an error.
    pub async fn read_last(&mut self) -> Usage {
        let opened = descriptors::retry_open(|| self.file.open(true)).await;
        self.count(opened, true)
    }

    fn count(&mut self, opened: io::Result<Option<(File, u64)>>, ended: bool) -> Usage {
        let unread = opened.and_then(|file| self.unread(file)).unwrap_or_else(|error| {
            self.problem.get_or_insert(error.to_string());
            Vec::new()
        });
        offload::if_large(unread.len(), || self.add_up(&unread, ended))
    }

    fn add_up(&mut self, unread: &[u8], ended: bool) -> Usage {
        let mut rest = unread;
        if self.counted == 0 {
            rest = rest.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(rest);
        }
        let mut total = Usage::default();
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
                Ok(usage) => total += usage,
                Err(why) => drop(self.problem.get_or_insert(why)),
            }
            rest = &rest[length..];
        }
        self.counted += (unread.len() - rest.len()) as u64;
        total
    }

    fn unread(&self, file: Option<(File, u64)>) -> io::Result<Vec<u8>> {
        let mut unread = Vec::new();
        if let Some((mut file, size)) = file {
            if size < self.counted {
                return Err(io::Error::other("it was overwritten; append to it with `>>`"));
            }
            if size - self.counted > MOST_UNREAD {
                return Err(io::Error::other("it grew by more than 16 MiB at once"));
            }
            file.seek(SeekFrom::Start(self.counted))?;
            file.take(MOST_UNREAD).read_to_end(&mut unread)?;
        }
        Ok(unread)
    }
}
