//! Confined commands, on this kernel and as on older ones. Root tests them as itself and as `nobody`.

use std::fs;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use nix::unistd::{Uid, User};
use serde_json::{Value, json};
use sexton_core::{Outcome, Poll, WaitFor};
use sexton_steps::{Job, Stream};
use sexton_workflow::{Output, Role, StepKind, Wait};
use tempfile::TempDir;

use crate::harness::{Rig, assert_failed, job, output, script, serve_raw};

/// The versions of Landlock in Ubuntu 22.04, Debian 12, Ubuntu 24.04 and Debian 13, and this kernel's.
const VERSIONS: [u8; 5] = [1, 2, 4, 6, u8::MAX];
const ADVICE: &str = "This step is confined";

fn confined(mut job: Job) -> Job {
    Arc::make_mut(&mut job.workflow).saved_with = Some(Arc::new(Role::Editor.into()));
    job
}

/// Each version, with each `run_as` that this user can give.
fn cases() -> impl Iterator<Item = (u8, Option<&'static str>)> {
    let users = [None].into_iter().chain(Uid::effective().is_root().then_some(Some("nobody")));
    users.flat_map(|user| VERSIONS.map(|version| (version, user)))
}

fn open_folder() -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
    let path = folder.path().canonicalize().unwrap();
    (folder, path)
}

fn write(path: PathBuf) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, "text").unwrap();
}

#[tokio::test]
async fn the_usual_tools_work() {
    let (url, _) = serve_raw("HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\npong").await;
    let text = r#"
        git init -q origin && cd origin && printf '#!/bin/sh\necho ran' > tool && chmod +x tool
        git config --global user.name Tester && git config --global user.email tester@example.com
        git add . && git commit -qm First && git gc -q && cd .. && git clone -q origin copy && copy/tool
        touch -d 2020-01-01 copy/tool && tar cf "$TMPDIR/a.tar" --owner=1234 copy && mkdir out
        tar xf "$TMPDIR/a.tar" -C out && cp -a out again && date -r again/copy/tool +%Y
        sed -i s/ran/edited/ again/copy/tool && mv again/copy/tool "$(mktemp -d)/" && "$TMPDIR"/*/tool
        curl -sS --noproxy '*' "$1"; echo
        timeout 0.05 sleep 60 || echo "timed out" > /dev/stdout
        sleep 60 & kill $!; wait $! || cat <(echo killed) 2> /dev/null
        python3 - <<'END'
import asyncio, os, shutil, sqlite3, subprocess, tempfile
asyncio.run(asyncio.sleep(0))
with tempfile.TemporaryDirectory() as folder:
    sqlite3.connect(f"{folder}/db").execute("create table a (b)")
    os.truncate(shutil.copy2(f"{folder}/db", "db"), 3)
child = subprocess.Popen(["sleep", "60"], start_new_session=True)
os.killpg(child.pid, 9)
print(child.wait(), os.path.getsize("db"), os.nice(1) > 0)
END
        echo '{"cost": 1}' >> "$SEXTON_USAGE"
        echo 7 > "$SEXTON_OUTPUT.new" && mv "$SEXTON_OUTPUT.new" "$SEXTON_OUTPUT"
    "#;
    for (version, user) in cases() {
        let rig = Rig::with(|settings| settings.newest_landlock = version);
        let mut job = confined(script(&text.replace("$1", &url)));
        job.sandbox.run_as = user.map(Into::into);
        let report = rig.execute(job).await;
        let printed = [Stream::Stdout, Stream::Stderr].map(|stream| rig.link.text(stream));
        let expected = "ran\n2020\nedited\npong\ntimed out\nkilled\n-9 3 True\n";
        assert_eq!(printed, [expected, ""], "version {version}, as {user:?}");
        assert_eq!(output(report), 7);
    }
}

#[tokio::test]
async fn its_shared_memory_works_and_is_its_own() {
    let theirs = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    fs::set_permissions(&theirs, PermissionsExt::from_mode(0o666)).unwrap();
    fs::write(&theirs, "theirs").unwrap();
    let run = json!({ "script": include_str!("pools.py"), "shell": ["/usr/bin/python3"] });
    let pools = || {
        let mut job = job(json!({ "kind": { "run": run } }));
        let name = theirs.path().file_name().unwrap().display().to_string();
        Arc::make_mut(&mut job.workflow).steps[0].env.extend([("THEIRS".into(), name)]);
        confined(job)
    };
    for (version, user) in cases() {
        let (rig, mut job) = (Rig::with(|settings| settings.newest_landlock = version), pools());
        job.sandbox.run_as = user.map(Into::into);
        let printed = output(rig.execute(job).await);
        assert_eq!(printed, "fork 3 7\nspawn 3 7\nnone of theirs\nfull", "{version}, as {user:?}");
        assert_eq!(fs::read_to_string(&theirs).unwrap(), "theirs");
    }
    let mut given = pools();
    given.sandbox.write = vec![theirs.path().into()];
    assert_eq!(output(Rig::new().execute(given).await), "fork 3 7\nspawn 3 7\ntheirs\nfull");
}

/// Sets up files, sockets and a process that belong to the command's own user, and tries them all.
async fn what_works(version: u8, user: Option<&str>, is_confined: bool) -> Value {
    let (_folder, top) = open_folder();
    let rig = Rig::with(|settings| {
        (settings.work_dir, settings.newest_landlock) = (top.clone(), version);
        let hidden = top.join("given/hidden");
        settings.hidden = Arc::new(move || vec![hidden.clone()]);
        settings.data_dir = Some(top.join("runs"));
        settings.run_as = user.map(Into::into);
    });
    let files = [
        "theirs/secret",
        "given/file",
        "given/hidden/file",
        "runs/1/file",
        "spool/file",
        "steps/file",
    ];
    files.into_iter().for_each(|name| write(top.join(name)));
    let name = SocketAddr::from_abstract_name(top.to_str().unwrap()).unwrap();
    let _sockets = (
        UnixListener::bind(top.join("theirs/socket")).unwrap(),
        UnixListener::bind_addr(&name).unwrap(),
        UnixDatagram::bind(top.join("theirs/datagrams")).unwrap(),
    );
    // It ends when its input closes.
    let mut other = Command::new("cat");
    if let Some(account) = user.map(|name| User::from_name(name).unwrap().unwrap()) {
        other.uid(account.uid.as_raw()).gid(account.gid.as_raw());
        for entry in walkdir::WalkDir::new(&top) {
            chown(entry.unwrap().path(), Some(account.uid.as_raw()), None).unwrap();
        }
    }
    let mut other = other.process_group(0).stdin(Stdio::piped()).spawn().unwrap();
    let run = json!({ "script": include_str!("forbidden.py"), "shell": ["/usr/bin/python3"] });
    let mut job = job(json!({ "kind": { "run": run } }));
    let env = [("TOP", top.display().to_string()), ("OTHER", other.id().to_string())];
    Arc::make_mut(&mut job.workflow).steps[0].env.extend(env.map(|(name, it)| (name.into(), it)));
    let mut job = confined(job);
    job.sandbox.trusted = !is_confined;
    job.sandbox.read = vec![top.join("given"), top.join("runs/1")];
    let report = rig.execute(job).await;
    other.wait().unwrap();
    output(report)
}

#[tokio::test]
async fn nothing_of_anybody_else_can_be_reached() {
    for (version, user) in cases() {
        assert_eq!(
            what_works(version, user, true).await,
            "of 31",
            "version {version}, as {user:?}"
        );
        if version == u8::MAX {
            let unconfined = what_works(version, user, false).await;
            assert_eq!(
                unconfined.as_str().unwrap().lines().count(),
                32,
                "as {user:?}: {unconfined}"
            );
        }
    }
}

#[tokio::test]
async fn a_project_gets_the_paths_that_it_is_given_and_no_link_in_their_place() {
    let (rig, (_folder, top)) = (Rig::new(), open_folder());
    ["in/file", "out/old", "theirs/secret"].into_iter().for_each(|name| write(top.join(name)));
    symlink(top.join("theirs"), top.join("swapped")).unwrap();
    let given = |text: &str| {
        let mut job = confined(script(&format!("cd {}; {text}", top.display())));
        job.sandbox.read = vec![top.join("in"), top.join("swapped"), top.join("missing")];
        job.sandbox.write = vec![top.join("out")];
        job
    };
    let copies = "cp in/file out/new; chmod 4750 out/new; rm out/old; stat -c %a out/*";
    assert_eq!(output(rig.execute(given(copies)).await), "750");
    for denied in ["touch in/new", "cat swapped/secret", "cat theirs/secret 2>&1"] {
        assert_failed(&rig.execute(given(denied)).await, "exit_code", ADVICE);
    }
    let Outcome::Failed { message, .. } = rig.execute(given("exit 3")).await.outcome else {
        panic!()
    };
    assert_eq!(message, "it exited with code 3");
    assert_eq!(rig.link.text(Stream::System).matches("sexton projects set").count(), 4);
}

#[tokio::test]
async fn artifacts_are_only_what_the_command_could_read() {
    let (rig, (_folder, top)) = (Rig::new(), open_folder());
    write(top.join("secret"));
    let keep = |text: &str, folder: &Path| {
        let kind = json!({ "run": { "script": text, "working_dir": folder } });
        confined(job(json!({ "kind": kind, "artifacts": ["secret"] })))
    };
    let link = format!("ln -s {} away; echo own > secret; echo done", top.display());
    assert_eq!(output(rig.execute(keep(&link, ".".as_ref())).await), "done");
    for folder in [&top, Path::new("away")] {
        assert_failed(&rig.execute(keep("true", folder)).await, "artifacts", ADVICE);
    }
    let mut allowed = keep("echo done", &top);
    allowed.sandbox.read = vec![top.clone()];
    assert_eq!(output(rig.execute(allowed).await), "done");
}

#[tokio::test]
async fn a_wait_sees_only_the_files_that_a_command_could() {
    let (rig, (_folder, top)) = (Rig::new(), open_folder());
    ["in/a.csv", "theirs/b.csv"].into_iter().for_each(|name| write(top.join(name)));
    symlink(top.join("theirs/b.csv"), top.join("in/b.csv")).unwrap();
    symlink(top.join("theirs"), top.join("in/away")).unwrap();
    let wait = |pattern: &str| {
        let mut job = confined(script(""));
        let (pattern, stable) = (format!("{}/{pattern}", top.display()), Default::default());
        Arc::make_mut(&mut job.workflow).steps[0].kind =
            StepKind::Wait(Wait::File { pattern, stable });
        job.sandbox.read = vec![top.join("in")];
        job
    };
    for (pattern, expected) in [
        ("in/**/*.csv", json!([top.join("in/a.csv")])),
        ("in/*/b.csv", Value::Null),
        ("in/*/../*/../in/a.csv", Value::Null),
    ] {
        let found = match rig.execute(wait(pattern)).await.outcome {
            Outcome::Waits(WaitFor::Poll(Poll::Files { paths, .. })) => match paths.unpack() {
                Output::Value(paths) => paths,
                cut => panic!("{cut:?}"),
            },
            Outcome::Waits(_) => Value::Null,
            other => panic!("{pattern}: {other:?}"),
        };
        assert_eq!(found, expected, "{pattern}");
    }
    for pattern in
        ["theirs/*", "theirs/none", "in/away/*", "in/b.csv", "*/a.csv", "in/none/../../theirs/*"]
    {
        assert_failed(&rig.execute(wait(pattern)).await, "confined", ADVICE);
    }
}

#[tokio::test]
async fn where_nothing_can_be_confined_only_another_user_will_do() {
    let rig = Rig::with(|settings| settings.newest_landlock = 0);
    let as_user = |name: Option<String>| {
        let mut job = confined(script("id -un"));
        job.sandbox.run_as = name;
        job
    };
    for own in [None, Some(Uid::effective().to_string())] {
        let report = rig.execute(as_user(own)).await;
        assert_failed(&report, "confined", "cannot confine a command");
        assert_failed(&report, "confined", "--run-as USER");
    }
    if Uid::effective().is_root() {
        assert_eq!(output(rig.execute(as_user(Some("nobody".into()))).await), "nobody");
    }
}

#[tokio::test]
async fn a_stop_ends_all_of_its_processes() {
    let rig = Rig::new();
    let job = confined(script("setsid sleep 600 & echo $$ $!; wait"));
    let stop = async {
        let pids = rig.link.pids().await;
        rig.stop.cancel();
        pids
    };
    let (report, pids) = tokio::join!(rig.execute(job), stop);
    assert!(matches!(report.outcome, Outcome::Stopped));
    assert!(pids.iter().all(|pid| !Path::new(&format!("/proc/{pid}")).exists()));
}
