//! Runs the binary in a folder of its own.

use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// An empty folder to run `sexton` in.
pub struct Folder(TempDir, Option<u32>);

#[derive(Debug)]
pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Done {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let code = output.status.code().unwrap();
        Self { code, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap(), None);
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    /// Gives the folder to another user, who then runs Sexton in it. Only root can.
    pub fn of_user(self, uid: u32) -> Self {
        // The user may be unable to reach the place where it was built.
        let (built, own) = (env!("CARGO_BIN_EXE_sexton"), self.path().join("sexton"));
        let owner = uid.to_string();
        assert!(
            Command::new("chown").args(["-R", &owner]).arg(self.path()).status().unwrap().success()
        );
        std::fs::hard_link(built, &own).or_else(|_| std::fs::copy(built, &own).map(drop)).unwrap();
        Self(self.0, Some(uid))
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let own = self.1.map(|_| self.path().join("sexton"));
        let mut command = self.program(&own.unwrap_or(env!("CARGO_BIN_EXE_sexton").into()));
        if let Some(uid) = self.1 {
            std::os::unix::process::CommandExt::uid(&mut command, uid);
        }
        command.args(arguments);
        command
    }

    /// A command whose home is this folder. It inherits no setting, key, proxy or time zone, so it
    /// cannot find a real server or database, and behaves alike on every machine.
    pub fn program(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path()).env_clear().env("HOME", self.path()).env("TZ", "UTC");
        for name in ["PATH", "LANG", "TMPDIR", "RUST_BACKTRACE"] {
            command.envs(std::env::var_os(name).map(|value| (name, value)));
        }
        // No test may reach this machine's own engine.
        command.env("DOCKER_HOST", format!("unix://{}/no-engine", self.path().display()));
        command
    }

    pub fn sexton(&self, arguments: &[&str]) -> Done {
        Done::of(&mut self.command(arguments))
    }
}
