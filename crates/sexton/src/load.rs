//! Reads the files that commands are given.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sexton_server::config::Config;
use sexton_time::Calendars;
use sexton_workflow::{Context, Document, Limits, Listing, LocalBundle, Problem, Problems, yaml};

use crate::client::{Call, Refused};
use crate::exit::{WrongUsage, unreadable};

type Decoder = fn(&[u8]) -> Result<String, Problems>;

/// The files that a workflow lists, and the warnings of those that its steps would lack.
pub type CheckedFiles = (Option<LocalBundle>, Vec<Problem>);

/// A file's text.
#[derive(Clone, Debug)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_up_to(path, yaml::MAX_BYTES, yaml::decode)
    }

    /// As [`read`](Self::read), for a calendar, which may be larger.
    pub fn read_calendar(path: &Path) -> Result<Self> {
        Self::read_up_to(
            path,
            sexton_workflow::MAX_CALENDAR_BYTES,
            sexton_workflow::decode_calendar,
        )
    }

    fn read_up_to(path: &Path, most: usize, decode: Decoder) -> Result<Self> {
        let read = match path.to_str() {
            Some("-") => yaml::read_bytes_up_to(io::stdin(), most),
            _ => File::open(path).and_then(|file| yaml::read_bytes_up_to(file, most)),
        };
        Self::decoded(path, &read.map_err(|error| unreadable(path, &error))?, decode)
    }

    fn decoded(path: &Path, bytes: &[u8], decode: Decoder) -> Result<Self> {
        let path = path.to_owned();
        match decode(bytes) {
            Ok(text) => Ok(Self { path, text }),
            Err(problems) => {
                Err(Self { path, text: String::from_utf8_lossy(bytes).into() }.invalid(problems))
            }
        }
    }

    /// Reads the text with `read`. Its problems become an error that shows their lines.
    pub fn parse<T>(&self, read: impl FnOnce(&str) -> Result<T, Problems>) -> Result<T> {
        read(&self.text).map_err(|problems| self.clone().invalid(problems))
    }

    fn invalid(self, problems: Problems) -> anyhow::Error {
        Invalid { file: self, problems }.into()
    }

    /// Sends the text as a call's body. What the server finds wrong is shown with its lines.
    pub fn send<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        call.text(&self.text).send().map_err(|error| match Refused::of(&error) {
            Some(problem) if problem.errors.iter().any(|error| error.line > 0) => {
                self.clone().invalid(Problems(problem.errors.clone()))
            }
            _ => error,
        })
    }

    /// The workflow in this file.
    pub fn workflow(&self, calendars: &Calendars) -> Result<Document> {
        self.parse(|text| sexton_workflow::read(text, &context(&self.stem(), calendars)))
    }

    /// The files that the workflow in this file lists; `None` if it lists none.
    pub fn files(&self) -> Result<Option<LocalBundle>> {
        self.parse(|text| LocalBundle::read(&self.path, text))
    }

    /// As [`files`](Self::files), and checks the workflow's steps against them.
    pub fn checked_files(&self) -> Result<CheckedFiles> {
        self.parse(|text| LocalBundle::read_and_check(&self.path, text))
    }

    /// Returns the file's name without its extension, which is the default name of its workflow.
    pub fn stem(&self) -> String {
        let stem = self.path.file_stem().filter(|stem| *stem != "-");
        stem.map_or("stdin".into(), |stem| stem.to_string_lossy().into())
    }

    /// Writes the file, and the folders above it. It never overwrites.
    pub fn create(&self) -> Result<()> {
        let failure = || format!("cannot write {}", self.path.display());
        self.path.parent().map_or(Ok(()), std::fs::create_dir_all).with_context(failure)?;
        match File::create_new(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                bail!("{} exists, and is left as it is; choose another name", self.path.display())
            }
            file => {
                file.and_then(|mut file| file.write_all(self.text.as_bytes())).with_context(failure)
            }
        }
    }
}

/// Returns the context for reading a workflow without a server: default limits, and the time now.
pub fn context<'a>(name: &'a str, calendars: &'a Calendars) -> Context<'a> {
    Context { name, calendars, limits: Limits::default(), now: Timestamp::now() }
}

/// The server's settings: those in `path`, else in `sexton.toml` if there is one.
pub fn config(path: Option<&Path>) -> Result<Config, WrongUsage> {
    Config::load(path).map_err(|error| WrongUsage(format!("{error:#}")))
}

/// A file with errors. When a command returns this, they are printed with their lines, and it exits
/// with 1.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problems}", file.path.display())]
pub struct Invalid {
    pub file: Source,
    pub problems: Problems,
}

impl Invalid {
    pub fn report(&self) -> Report {
        Report { errors: Finding::all(&self.file, &self.problems), warnings: Vec::new() }
    }
}

/// Problems as `--json` gives them.
#[derive(Default, Serialize)]
pub struct Report {
    pub errors: Vec<Finding>,
    pub warnings: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    file: String,
    #[serde(flatten)]
    problem: Problem,
}

impl Finding {
    pub fn all(source: &Source, problems: &[Problem]) -> Vec<Self> {
        let file = source.path.display().to_string();
        problems.iter().map(|it| Self { file: file.clone(), problem: it.clone() }).collect()
    }
}

/// A file that was named, or found in a folder.
pub struct FoundFile {
    pub path: PathBuf,
    /// Set if it has been read already, to tell whether it is a workflow.
    bytes: Option<Vec<u8>>,
}

impl FoundFile {
    pub fn read(&self) -> Result<Source> {
        match &self.bytes {
            Some(bytes) => Source::decoded(&self.path, bytes, yaml::decode),
            None => Source::read(&self.path),
        }
    }
}

/// The files named, with each folder replaced by the workflow files under it, in order.
pub fn workflow_files(paths: &[PathBuf]) -> Result<Vec<FoundFile>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(FoundFile { path: path.clone(), bytes: None });
            continue;
        }
        let Listing { files: found, unreadable: folders, .. } =
            Listing::of(path, |_| {}).map_err(|error| unreadable(path, &error))?;
        if let Some((folder, error)) = folders.first() {
            return Err(unreadable(folder, error).into());
        }
        if found.is_empty() {
            let message = format!("{} holds no .yaml, .yml or .json file", path.display());
            return Err(WrongUsage(message).into());
        }
        let (mut kept, mut others) = (Vec::new(), Vec::new());
        for path in found {
            let bytes = File::open(&path).and_then(yaml::read_bytes).ok();
            match bytes.as_ref().is_some_and(|bytes| is_data(&path, bytes)) {
                true => others.push(FoundFile { path, bytes: None }),
                false => kept.push(FoundFile { path, bytes }),
            }
        }
        // If no file looks like a workflow, keep them all, so that their errors explain why.
        if kept.is_empty() {
            kept.append(&mut others);
        }
        for FoundFile { path, .. } in others {
            crate::output::note(&format!("{} is no workflow, and is passed over", path.display()));
        }
        files.append(&mut kept);
    }
    Ok(files)
}

/// Whether a file is certainly not a workflow. A blank or malformed file may be a damaged workflow,
/// which a check must not skip.
fn is_data(path: &Path, bytes: &[u8]) -> bool {
    let is_json = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
    let parses = || yaml::decode(bytes).is_ok_and(|text| yaml::read(&text, |_| Some(())).is_ok());
    !bytes.trim_ascii().is_empty()
        && !sexton_workflow::is_meant_as_workflow(path, bytes)
        && (is_json || parses())
}
