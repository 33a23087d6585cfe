//! Whose commands a real server confines, and what it keeps from them. The tests of `sexton-steps`
//! have each thing that a confined command can and cannot do.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};
use sexton_store::on_both_databases;
use sexton_store::testing::TestDatabase;

use crate::Folder;
use crate::machine::{is_root, skip};
use crate::projects::Holder;
use crate::server::{Server, eventually};

on_both_databases!(only_what_an_admin_or_a_watched_file_has_saved_is_trusted);

const NOBODY: u32 = 65534;
const WATCHED: &str = "{project: ai, steps: [{run: 'pwd; head -c1 ../sexton.toml'}]}";
const FILES: [(&str, &str); 3] =
    [("workflows/watched.yaml", WATCHED), ("sexton.toml", "# Settings"), ("notes", "private")];

fn script(text: &str) -> Value {
    json!({ "project": "ai", "steps": [{ "run": text }] })
}

/// Runs a workflow, and returns its output or else its message.
fn result(server: &Server, name: &str) -> String {
    let id = server.submit(name);
    let run = eventually("the run to end", || {
        Some(server.get(&format!("/runs/{id}"))).filter(|run| run["ended_at"].is_string())
    });
    run["executions"][0]["output"].as_str().or(run["message"].as_str()).unwrap().into()
}

#[test]
fn an_editors_command_reaches_nothing_of_the_servers() {
    let ordinary = is_root().then(|| Folder::with(&FILES).of_user(NOBODY));
    for folder in [Folder::with(&FILES)].into_iter().chain(ordinary) {
        let server = Server::in_folder(TestDatabase::sqlite(), folder, &[]);
        let (home, id) = (server.folder.path().display(), server.id());
        server.deploy("earlier", "steps: [{run: touch left; exit 1}]");
        let earlier = server.submit("earlier");
        server.run_when(earlier, "failed");
        let tries = format!(
            r#"git init -q . && python3 -c 'open("a", "w")' && touch ~/a && rm "$(mktemp)"
            curl -fsS --noproxy '*' -o answer {}/healthz
            cd {home}
            for file in .sexton/sexton.db .sexton/work/runs/{earlier}/left sexton.toml notes \
                .local/state/sexton/server.json workflows/watched.yaml /proc/{id}/{{environ,cmdline}}
            do head -c1 "$file" &> /dev/null && echo "$file"; done
            touch .sexton/new 2> /dev/null && echo wrote
            chmod 600 .sexton/sexton.db 2> /dev/null && echo changed
            kill -0 {id} 2> /dev/null && echo signaled
            echo done"#,
            server.url
        );
        let editor = Holder::with(&server, "ai", "editor");
        assert_eq!(editor.deploy("look", script(&tries)).1["confined"], true);
        assert_eq!(result(&server, "look"), "done");

        // The home has the rest in it, which stays hidden.
        assert_eq!(server.sexton(&["projects", "set", "ai", "--read", &home.to_string()]).code, 0);
        assert_eq!(result(&server, "look"), "notes\ndone");
        let data =
            server.sexton(&["projects", "set", "ai", "--write", &format!("{home}/.sexton/work")]);
        assert!(data.stderr.contains("data folder"), "{data:?}");

        assert!(server.sexton(&["projects", "set", "ai", "--trusted"]).stdout.contains("trusted"));
        assert_eq!(result(&server, "look").lines().count(), 12);
    }
}

#[test]
fn what_leads_to_a_runner_stays_hidden_in_a_folder_that_is_given() {
    let server = Server::start(TestDatabase::sqlite());
    let given = Folder::with(&[("key", "text"), ("kubeconfig", "text"), ("rates", "text")]);
    let at = |name: &str| given.path().join(name).display().to_string();
    let _engine = UnixListener::bind(at("engine")).unwrap();
    let connect = "import socket; socket.socket(socket.AF_UNIX).connect('engine')";
    let tries = format!(
        r#"cd {}
        for file in key kubeconfig rates; do cat $file &> /dev/null && echo $file; done
        python3 -c "{connect}" 2> /dev/null && echo engine || true"#,
        at("")
    );
    Holder::with(&server, "ai", "editor").deploy("look", script(&tries));
    server.ok("PUT", "/projects/ai", json!({ "write": [at("")] }));
    assert!(result(&server, "look").starts_with("key\nkubeconfig\nrates"));

    for (name, settings) in [
        ("host", json!({ "kind": "ssh", "host": "db1.invalid", "key_file": at("key") })),
        ("cluster", json!({ "kind": "kubernetes", "kubeconfig": at("kubeconfig") })),
        ("docker", json!({ "kind": "docker", "host": format!("unix://{}", at("engine")) })),
    ] {
        server.ok("PUT", &format!("/runners/{name}"), settings);
    }
    assert_eq!(result(&server, "look"), "rates");
    server.ok("PUT", "/projects/ai", json!({ "trusted": true }));
    assert_eq!(result(&server, "look"), "key\nkubeconfig\nrates\nengine");
}

#[test]
fn a_command_outlives_its_server_and_stays_confined() {
    let mut server = Server::start(TestDatabase::sqlite());
    let shared = Folder::with(&[]);
    let (gate, work) = (shared.path().display(), server.folder.path().join(".sexton/work"));
    let until = |name: &str| format!("until [ -e {gate}/{name} ]; do sleep 0.1; done");
    let exists = |name: &str| eventually(name, || shared.path().join(name).exists().then_some(()));
    let neighbour = format!("echo 1 > $SEXTON_OUTPUT; touch {gate}/neighbour; {}", until("end"));
    server.deploy("neighbour", &script(&neighbour).to_string());
    let neighbour = server.submit("neighbour");
    exists("neighbour");
    let tries = format!(
        r#"echo before; {}
        while read -r file; do head -c1 "$file" &> /dev/null && echo "$file"; done < {gate}/files
        ls {spool} &> /dev/null && echo listed
        touch {spool}/new &> /dev/null && echo wrote
        for fd in {{3..63}}; do [ -e /dev/fd/$fd ] && echo "inherited $fd"; done
        [ -e /dev/fd/1 ]; echo text > kept; chmod 600 kept; echo '{{"input_tokens": 1}}' > $SEXTON_USAGE
        echo without; touch {gate}/tried; {}
        echo after; echo 7 > $SEXTON_OUTPUT"#,
        until("go"),
        until("end"),
        spool = work.join("spool").display(),
    );
    let mut text = script(&tries);
    text["steps"][0]["artifacts"] = json!(["kept"]);
    server.ok("PUT", "/projects/ai", json!({ "write": [shared.path()] }));
    assert_eq!(Holder::with(&server, "ai", "editor").deploy("long", text).1["confined"], true);
    let run = server.submit("long");
    let printed = |server: &Server| {
        let chunks = server.items(&format!("/runs/{run}/logs"));
        String::from_iter(chunks.iter().map(|chunk| chunk["text"].as_str().unwrap()))
    };
    eventually("it to begin", || printed(&server).find("before"));
    let files = ["spool", "steps"].map(|name| work.join(name).read_dir().unwrap().flatten());
    let files =
        Vec::from_iter(files.into_iter().flatten().map(|it| it.path().display().to_string()));
    assert!(files.len() >= 3, "two spools and an output: {files:?}");
    shared.write("files", &(files.join("\n") + "\n"));

    server.kill();
    shared.write("go", "");
    exists("tried");
    server.restart();
    shared.write("end", "");
    let ended = server.run_when(run, "succeeded");
    assert_eq!(printed(&server), "before\nwithout\nafter\n");
    let figures = [&ended["attempts"], &ended["input_tokens"], &ended["executions"][0]["output"]];
    assert_eq!(figures, [1, 1, 7]);
    assert_eq!(server.items(&format!("/runs/{run}/artifacts"))[0]["path"], "kept");
    server.run_when(neighbour, "succeeded");
}

fn only_what_an_admin_or_a_watched_file_has_saved_is_trusted(database: TestDatabase) {
    let mut server = Server::with(database, &FILES, &[]);
    let reads = format!("cat {}/notes", server.folder.path().display());
    let is_denied = |message: &str| message.contains("`sexton projects set ai` and `--read PATH`");
    {
        let (editor, owner) =
            (Holder::with(&server, "ai", "editor"), Holder::with(&server, "ai", "admin"));
        for holder in [&editor, &owner] {
            holder.deploy(&holder.name, script(&reads));
            assert!(is_denied(&result(&server, &holder.name)));
        }

        // An admin who saves the same text vouches for it, and it stays so while it is unchanged.
        assert_eq!(server.deploy("ai-editor", &script(&reads).to_string())["version"], 2);
        assert_eq!(editor.deploy("ai-editor", script(&reads)).1["version"], 2);
        assert_eq!(result(&server, "ai-editor"), "private");
        editor.call("POST", "/workflows/ai-editor/fork", json!({ "name": "fork" }));
        assert_eq!(server.ok("POST", "/workflows/fork/deploy", "")["confined"], true);

        let probe =
            json!({ "every": "1s", "probe": { "run": reads }, "match": "output == 'private'" });
        let (status, attached) =
            editor.call("POST", "/workflows/watched/triggers?kind=monitor", probe);
        assert_eq!(status, 200, "{attached}");
        let probed =
            eventually("a probe to fail", || server.runs("workflow=watched&status=failed").pop());
        assert!(is_denied(probed["message"].as_str().unwrap()), "{probed}");

        assert!(result(&server, "watched").ends_with("workflows\n#"));
        editor.deploy("watched", script("pwd"));
        assert!(result(&server, "watched").contains("/work/runs/"));
    }
    server.restart();
    assert!(is_denied(&result(&server, "ai-admin")));
    assert_eq!(result(&server, "ai-editor"), "private");
}

#[test]
fn a_projects_commands_run_as_its_own_user() {
    if !is_root() {
        return skip("only root can run commands as another user");
    }
    let server = Server::start(TestDatabase::sqlite());
    let text = "id -un; echo $USER; touch file; [ -O file ] && [ -O . ]; : > $SEXTON_OUTPUT";
    server.deploy("trusted", &script(text).to_string());
    Holder::with(&server, "ai", "editor").deploy("confined", script(text));
    assert!(
        server
            .sexton(&["projects", "set", "ai", "--run-as", "no-such"])
            .stderr
            .contains("no such user")
    );
    assert_eq!(server.sexton(&["projects", "set", "ai", "--run-as", "nobody"]).code, 0);
    let mode =
        |mode| std::fs::set_permissions(server.folder.path(), PermissionsExt::from_mode(mode));
    mode(0o700).unwrap();
    assert!(result(&server, "confined").contains("chmod o+x"));
    mode(0o711).unwrap();
    for name in ["trusted", "confined"] {
        assert_eq!(result(&server, name), "nobody\nnobody");
    }
    let runs = server.folder.path().join(".sexton/work/runs");
    eventually("their folders to be removed", || {
        (runs.read_dir().unwrap().count() == 0).then_some(())
    });
}
