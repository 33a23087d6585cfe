//! Warns of files that a workflow's steps start, and would not find or could not run.
//!
//! A script is not parsed as a shell would. Wherever it is unclear what a command starts, or from
//! which folder, there is no warning.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::Bundle;
use crate::problem::quote;
use crate::read::paths;
use crate::yaml::{self, Node};
use crate::{Problem, inner_path, is_under};

const SHELLS: [&str; 5] = ["bash", "sh", "dash", "ksh", "zsh"];
/// Programs whose first argument is the script that they run.
const INTERPRETERS: [&str; 7] = ["python", "python3", "node", "ruby", "perl", "php", "Rscript"];
/// Words that may stand before a command's program.
const OPENERS: [&str; 12] =
    ["if", "then", "elif", "else", "while", "until", "do", "!", "{", "exec", "time", "env"];

/// Checks a valid workflow's text against the files that its runs will get.
pub fn file_warnings(text: &str, bundle: Option<&Bundle>) -> Vec<Problem> {
    check(text, Files::sent(bundle))
}

/// As [`file_warnings`], for a text that is being read.
pub(super) fn warn_of_files(root: Node, bundle: Option<&Bundle>) {
    check_root(root, Files::sent(bundle));
}

/// Checks the text of a workflow with no `files` against the folder of its file, at `path`, where
/// its commands will work. It blocks.
pub fn folder_warnings(text: &str, path: &Path) -> Vec<Problem> {
    check(text, Files::Beside(path))
}

fn check(text: &str, files: Files) -> Vec<Problem> {
    let checked = yaml::read(text, |root| {
        check_root(root, files);
        Some(())
    });
    checked.map(|((), warnings)| warnings).unwrap_or_default()
}

fn check_root(root: Node, files: Files) {
    let mut checker = Checker { files, mentioned: HashSet::new(), may_chmod: false };
    root.child("files").into_iter().for_each(|list| checker.entries(list));
    let monitors = root.child("on").and_then(|on| on.child("monitor")).map(Node::items);
    let probes = monitors.into_iter().flatten().filter_map(|it| it.child("probe"));
    let steps = ["steps", "finally"].into_iter().filter_map(|key| root.child(key));
    for step in probes.chain(steps.flat_map(Node::items)) {
        let probe = step.child("wait").and_then(|wait| wait.child("probe"));
        checker.step(probe.unwrap_or(step), root);
    }
}

enum Files<'a> {
    /// Each run gets a copy of these. The value says whether one is executable.
    Sent(HashMap<&'a str, bool>),
    /// Commands use those beside this file, as they are.
    Beside(&'a Path),
}

impl<'a> Files<'a> {
    fn sent(bundle: Option<&'a Bundle>) -> Self {
        let files = bundle.into_iter().flat_map(|bundle| &bundle.files);
        Self::Sent(files.map(|file| (file.path.as_str(), file.executable)).collect())
    }
}

/// What reads a file that a command starts.
#[derive(PartialEq)]
enum Reader {
    Kernel,
    Shell,
    Interpreter,
}

struct Checker<'a> {
    files: Files<'a>,
    /// The parts of the paths that earlier commands have named, and so may have made.
    mentioned: HashSet<String>,
    may_chmod: bool,
}

impl Checker<'_> {
    /// Finds the entries that were added where the files are not at hand, as in the dashboard.
    fn entries(&self, list: Node) {
        let Files::Sent(files) = &self.files else { return };
        for (node, entry) in list.items().into_iter().zip(paths::files(list).unwrap_or_default()) {
            // Of a pattern, only the folders above it are compared.
            let plain = entry.split('/').take_while(|part| !part.contains(['*', '?', '[']));
            let plain = Vec::from_iter(plain).join("/");
            if !files.keys().any(|path| is_under(path, &plain)) {
                let message = "the server does not have these files; `sexton deploy` sends them";
                node.warn("file_not_sent", message);
            }
        }
    }

    fn step(&mut self, step: Node, root: Node) {
        let setting = |key| step.child(key).or(root.child(key));
        let folder = match setting("working_dir") {
            Some(node) => node.scalar().filter(|it| is_literal(it)),
            None => Some("."),
        };
        if let Some(node) = step.child("command") {
            let words = node.items().into_iter().filter_map(Node::scalar);
            self.command(&Vec::from_iter(words), folder, node);
        }
        let Some((node, script)) = step.child("run").and_then(|it| Some((it, it.scalar()?))) else {
            return;
        };
        let shell = setting("shell").and_then(|it| it.items().first()?.scalar());
        let shell = shell.or(script.trim_start().strip_prefix("#!")).unwrap_or("bash");
        let mut names = shell.lines().take(1).flat_map(|line| line.split([' ', '/']));
        if names.any(|name| SHELLS.contains(&name)) {
            self.script(script, folder, node);
        }
    }

    fn script(&mut self, script: &str, mut folder: Option<&str>, node: Node) {
        for line in script.replace("\\\n", " ").lines() {
            let line = line.split(" #").next().filter(|line| !line.trim().starts_with('#'));
            let line = line.unwrap_or_default();
            for command in line.split([';', '&', '|']) {
                let words = command.split_whitespace().map(unquoted);
                let is_opener = |word: &&str| OPENERS.contains(word) || word.contains('=');
                let words = Vec::from_iter(words.skip_while(is_opener));
                self.command(&words, folder, node);
                // What follows is in another folder, or is text for another program.
                let moves = command.split([' ', '(']).any(|word| matches!(word, "cd" | "pushd"));
                let is_open = |mark| command.matches(mark).count() % 2 == 1;
                if moves || command.contains("<<") || is_open('"') || is_open('\'') {
                    folder = None;
                }
            }
        }
    }

    /// `folder` is where it works, within the run's folder, if that is known.
    fn command(&mut self, words: &[&str], folder: Option<&str>, node: Node) {
        let is_shell = |name| SHELLS.contains(name) || matches!(*name, "source" | ".");
        let runs_script = |name| is_shell(name) || INTERPRETERS.contains(name);
        let (started, reader, arguments) = match words {
            [] => return,
            ["chmod", ..] => return self.may_chmod = true,
            [name, script, rest @ ..] if runs_script(name) && script.contains(['.', '/']) => (
                Some(script),
                if is_shell(name) { Reader::Shell } else { Reader::Interpreter },
                rest,
            ),
            [name, rest @ ..] => {
                (Some(name).filter(|name| name.contains('/')), Reader::Kernel, rest)
            }
        };
        if let Some((started, folder)) = started.filter(|it| is_literal(it)).zip(folder)
            && let Ok(path) = inner_path(&format!("{folder}/{started}"))
        {
            self.start(&path, reader, node);
        }
        let parts = arguments.iter().flat_map(|word| word.split(['/', '=', '>']));
        self.mentioned.extend(parts.map(|part| part.trim_end_matches(".git").to_owned()));
    }

    fn start(&self, path: &str, reader: Reader, node: Node) {
        let is_made = self.mentioned.contains(path.split('/').next().unwrap_or_default());
        let files = match &self.files {
            Files::Sent(files) => files,
            Files::Beside(own) => {
                let minds = reader != Reader::Interpreter && !is_made;
                if minds && is_from_windows(&own.with_file_name(path)) {
                    let message = format!(
                        "{} has Windows line endings or a byte order mark, so it will not run as \
                         written; save it without them, or list it under `files`, whose copies are mended",
                        quote(path)
                    );
                    node.warn("windows_script", message);
                }
                return;
            }
        };
        match files.get(path) {
            None if !is_made => {
                let message = format!(
                    "{} is not among the workflow's `files`, so a run will not find it unless an earlier step makes it",
                    quote(path)
                );
                node.warn("file_not_sent", message);
            }
            Some(false) if reader == Reader::Kernel && !self.may_chmod => {
                let message = format!("{} is not executable; use `chmod +x`", quote(path));
                node.warn("not_executable", message);
            }
            _ => {}
        }
    }
}

/// Whether it is a text that begins with a byte order mark, or whose first line ends in a carriage return.
fn is_from_windows(path: &Path) -> bool {
    let mut head = Vec::new();
    // Opening a named pipe would wait for its writer.
    let is_read = path.is_file()
        && File::open(path).and_then(|it| it.take(4096).read_to_end(&mut head)).is_ok();
    let first_end = head.iter().find(|byte| b"\r\n".contains(byte));
    let is_marked = head.starts_with("\u{feff}".as_bytes());
    is_read && !head.contains(&0) && (is_marked || first_end == Some(&b'\r'))
}

fn unquoted(word: &str) -> &str {
    let within = |mark| word.strip_prefix(mark)?.strip_suffix(mark);
    within('"').or(within('\'')).unwrap_or(word)
}

/// Whether a word is a relative path that stands for itself.
fn is_literal(word: &str) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || "/._-+ ".contains(letter);
    !word.starts_with(['/', '-']) && word.chars().all(is_plain)
}
