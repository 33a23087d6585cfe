//! Follows the tutorial and every how-to page as a reader would, each in a folder that has only
//! a link to `examples`.
//!
//! A page's fenced blocks are taken in order:
//!
//! | Block | What the test does |
//! |---|---|
//! | any language, with `file=PATH` | Writes the file. |
//! | any language, with `shows=PATH` | Checks that the file has that text. |
//! | `diff file=PATH` | Makes that edit. |
//! | `console` | Runs each `$ ` command in bash, and compares its output with the lines below it. |
//! | `text sent-to=slack` | Waits for the stand-in for Slack to get that message. |
//! | any language, with `untested` | Nothing. Any other block is an error. |
//!
//! A command must exit with 0, or with 1 if it ends in `# exits with 1`. In output, `…` stands for
//! any text within its line, or for any lines if it is alone on one. Spacing does not count.
//!
//! A page that has no `sexton serve` command gets a server with no watched folder. The addresses
//! that pages show are replaced with those of the server and of stand-ins, all on loopback.
//! Schedules that a page deploys must be due on the full hour: see `follow_between_slots`.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;

use crate::server::{eventually, listening_url};
use crate::stand_in::StandIn;
use crate::{Done, Folder};

type Checked = Result<(), String>;

/// These only read, so they are repeated until the server has caught up with the page.
const READ_ONLY: [&str; 5] = ["inbox", "messages", "runs", "usage", "workflows"];

struct Reader {
    folder: Folder,
    slack: StandIn,
    model: StandIn,
    /// The server's process and URL, once it has been started.
    server: Option<(Child, String)>,
}

impl Reader {
    fn new() -> Self {
        let reply = json!({
            "choices": [{ "message": { "content": "All is well." }, "finish_reason": "stop" }],
            "usage": { "prompt_tokens": 20, "completion_tokens": 5 },
        });
        let folder = Folder::with(&[(".exports", "")]);
        let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples");
        std::os::unix::fs::symlink(examples, folder.path().join("examples")).unwrap();
        Self {
            folder,
            slack: StandIn::answering("200 OK"),
            model: StandIn::with(move |_| Some(("200 OK", reply.to_string()))),
            server: None,
        }
    }

    fn follow(mut self, page: &str) -> Checked {
        if !page.contains("\n$ sexton serve") {
            self.serve("sexton serve", "…")?;
        }
        for block in page.split("\n```").skip(1).step_by(2) {
            let (info, body) = block.split_once('\n').unwrap_or((block, ""));
            let (language, attribute) = info.split_once(' ').unwrap_or((info, ""));
            match (language, attribute, attribute.strip_prefix("file=")) {
                (_, "untested", _) => {}
                ("diff", _, Some(path)) => self.edit(path, body)?,
                (_, _, Some(path)) => self.folder.write(path, &(self.on_loopback(body)? + "\n")),
                _ if attribute.starts_with("shows=") => {
                    if self.folder.read(&attribute["shows=".len()..]).trim_end() != body {
                        return Err(format!("the block `{info}` differs from its file"));
                    }
                }
                ("console", "", _) => self.type_in(body)?,
                ("text", "sent-to=slack", _) => patiently(|| self.slack_got(body))?,
                _ => return Err(format!("a block marked `{info}` would not be tested")),
            }
        }
        Ok(())
    }

    /// Each address that pages show, and the one that takes its place.
    fn addresses(&self) -> Vec<(&'static str, &str)> {
        let mut addresses = vec![
            ("https://hooks.slack.com", &*self.slack.url),
            ("https://api.openai.com", &*self.model.url),
        ];
        if let Some((_, url)) = &self.server {
            addresses.push(("http://127.0.0.1:7370", url));
            addresses.push(("https://sexton.example.com", url));
        }
        addresses
    }

    /// Replaces a page's addresses, and refuses one that has no stand-in.
    fn on_loopback(&self, text: &str) -> Result<String, String> {
        let addresses = self.addresses();
        let known: usize = addresses.iter().map(|(shown, _)| text.matches(shown).count()).sum();
        if text.matches("://").count() > known {
            return Err(format!("an address here has no stand-in:\n{text}"));
        }
        Ok(addresses.iter().fold(text.to_owned(), |text, (shown, real)| text.replace(shown, real)))
    }

    fn compare(&self, shown: &str, output: &str) -> Checked {
        let addresses = self.addresses();
        let real = addresses
            .iter()
            .fold(shown.to_owned(), |text, (shown, real)| text.replace(shown, real));
        match lines_match(&lines(&real), &lines(output)) {
            true => Ok(()),
            false => Err(format!("the page shows:\n{shown}\nbut the output is:\n{output}")),
        }
    }

    fn edit(&self, path: &str, diff: &str) -> Checked {
        let without = |sign| {
            let kept = diff.lines().filter(|line| !line.starts_with(sign));
            kept.flat_map(|line| [line.get(1..).unwrap_or_default(), "\n"]).collect::<String>()
        };
        let (text, old, new) = (self.folder.read(path), without('+'), without('-'));
        if text.matches(&old).count() != 1 {
            return Err(format!("{path} does not have these lines exactly once:\n{old}"));
        }
        self.folder.write(path, &text.replace(&old, &self.on_loopback(&new)?));
        Ok(())
    }

    fn type_in(&mut self, console: &str) -> Checked {
        let console = format!("\n{}", console.replace("\\\n", ""));
        for entry in console.split("\n$ ").skip(1) {
            let (command, shown) = entry.split_once('\n').unwrap_or((entry, ""));
            let subcommand = command.strip_prefix("sexton ").and_then(|it| it.split(' ').next());
            let checked = match subcommand {
                Some("serve") => self.serve(command, shown),
                Some(name) if READ_ONLY.contains(&name) => patiently(|| self.run(command, shown)),
                _ => self.run(command, shown),
            };
            checked.map_err(|problem| format!("$ {command}\n{problem}"))?;
        }
        Ok(())
    }

    /// Bash, with the binary under test first on its `PATH`, in the pages' zone.
    fn bash(&self, script: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_sexton")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        let mut command = self.folder.program("bash".as_ref());
        command
            .env("PATH", path)
            .env("TZ", "Europe/Helsinki")
            .args(["-eo", "pipefail", "-c", script]);
        command
    }

    fn run(&self, command: &str, shown: &str) -> Checked {
        // Exported variables last from one command to the next, as they do in a terminal.
        let typed = self.on_loopback(command)?;
        let script = format!("exec 2>&1; . ./.exports\n{typed}\nexport -p > .exports");
        let done = Done::of(&mut self.bash(&script));
        if done.code != i32::from(command.ends_with("# exits with 1")) {
            return Err(format!("it exited with {}:\n{}", done.code, done.stdout));
        }
        self.compare(shown, &done.stdout)
    }

    fn serve(&mut self, command: &str, shown: &str) -> Checked {
        let log = File::create(self.folder.path().join(".log")).unwrap();
        let mut command = self.bash(&format!("exec {command} 2>&1"));
        let process = command.env("SEXTON_LISTEN", "127.0.0.1:0").stdout(log).spawn().unwrap();
        let (process, url) = self.server.insert((process, String::new()));
        *url = eventually("the server to listen", || {
            let log = self.folder.read(".log");
            assert!(process.try_wait().unwrap().is_none(), "the server exited: {log}");
            listening_url(&log)
        });
        patiently(|| self.compare(shown, &self.folder.read(".log")))
    }

    fn slack_got(&self, shown: &str) -> Checked {
        let message = self.slack.sent().pop().ok_or("Slack got no message")?;
        self.compare(shown, message.body["text"].as_str().unwrap_or_default())
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Some((process, _)) = &mut self.server {
            process.kill().ok();
            process.wait().ok();
        }
    }
}

/// Repeats a check until it passes. The limit only keeps a wrong page from hanging the test.
fn patiently(check: impl Fn() -> Checked) -> Checked {
    let began = Instant::now();
    loop {
        match check() {
            Err(_) if began.elapsed() < Duration::from_secs(30) => {}
            checked => return checked,
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// The lines that are not blank, with single spaces between their words.
fn lines(text: &str) -> Vec<String> {
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.is_empty()).collect()
}

fn lines_match(shown: &[String], output: &[String]) -> bool {
    match (shown, output) {
        ([gap, rest @ ..], _) if gap == "…" => {
            (0..=output.len()).any(|skipped| lines_match(rest, &output[skipped..]))
        }
        ([first, rest @ ..], [line, others @ ..]) => {
            line_matches(first, line) && lines_match(rest, others)
        }
        _ => shown.is_empty() && output.is_empty(),
    }
}

fn line_matches(shown: &str, line: &str) -> bool {
    let Some((before, after)) = shown.split_once('…') else { return shown == line };
    let Some(rest) = line.strip_prefix(before) else { return false };
    (0..=rest.len()).filter_map(|skipped| rest.get(skipped..)).any(|end| line_matches(after, end))
}

/// A slot that comes due while a page is being followed adds a run that the page does not show.
/// So a page that failed across a full hour is followed once more.
fn follow_between_slots(page: &str) -> Checked {
    let hour = || Timestamp::now().as_second() / 3600;
    let began = hour();
    match Reader::new().follow(page) {
        Err(_) if hour() != began => Reader::new().follow(page),
        checked => checked,
    }
}

#[test]
fn the_tutorial_and_the_how_to_pages_work_as_written() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let how_to = docs.join("how-to").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<PathBuf> = how_to.chain([docs.join("start/tutorial.md")]).collect();
    let problem_in = |path: &Path| {
        let page = std::fs::read_to_string(path).unwrap();
        assert!(page.contains("\n```console\n$ "), "{} has no command", path.display());
        follow_between_slots(&page).err().map(|problem| format!("{}\n{problem}", path.display()))
    };
    let problems: Vec<String> = std::thread::scope(|scope| {
        let readers: Vec<_> = paths.iter().map(|path| scope.spawn(|| problem_in(path))).collect();
        readers.into_iter().filter_map(|reader| reader.join().unwrap()).collect()
    });
    assert!(problems.is_empty(), "{}", problems.join("\n\n"));
}

#[test]
fn a_page_that_is_wrong_is_noticed() {
    for (block, problem) in [
        ("console\n$ echo one two\none …", None),
        ("console\n$ echo one two\none", Some("but the output is")),
        ("console\n$ echo one; echo two\none…", Some("but the output is")),
        ("console\n$ false # exits with 1", None),
        ("console\n$ false", Some("exited with 1")),
        ("console\n$ true # exits with 1", Some("exited with 0")),
        ("console\n$ echo https://example.com\n…", Some("no stand-in")),
        ("sh\nsexton runs", Some("would not be tested")),
    ] {
        let found = Reader::new().follow(&format!("# A page\n```{block}\n```\n")).err();
        assert_eq!(found.is_some(), problem.is_some(), "{block}: {found:?}");
        assert!(found.unwrap_or_default().contains(problem.unwrap_or_default()), "{block}");
    }
}
