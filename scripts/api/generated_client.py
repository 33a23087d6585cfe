"""Validates a server's OpenAPI document, generates a Python client from it, and uses that client.

    python scripts/api/generated_client.py target/debug/sexton

The server is its own, on loopback. It has no workers, so it runs no step, and it sends no message.
"""

import importlib
import inspect
import io
import json
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from openapi_spec_validator import validate
from ruamel.yaml import YAML

# These redirect a browser, never end, or need something stored first.
NOT_CALLED = {
    "get_output",
    "get_item_output",
    "list_items",
    "get_artifact",
    "get_bundle",
    "start_oidc",
    "finish_oidc",
    "enter_demo",
    "follow_events",
}


@contextmanager
def server(program: Path, folder: Path, token: str) -> Iterator[str]:
    """Gives its URL. It inherits no setting, such as a database to use."""
    log = folder / "log"
    with log.open("w") as stderr:
        process = subprocess.Popen(
            [program, "serve", "--listen", "127.0.0.1:0", "--slots", "0"],
            cwd=folder,
            env={"HOME": str(folder), "SEXTON_ADMIN_TOKEN": token},
            stderr=stderr,
        )
    try:
        while not (url := re.search(r"(http://127\.0\.0\.1:\d+)\s", log.read_text())):
            assert process.poll() is None, log.read_text()
            time.sleep(0.05)
        yield url[1]
    finally:
        process.kill()
        process.wait()


def generate(document: Any, folder: Path) -> None:
    (folder / "openapi.json").write_text(json.dumps(document))
    (folder / "config.json").write_text(json.dumps({"post_hooks": []}))
    options = "--path openapi.json --config config.json --meta none --output-path generated"
    command = [sys.executable, "-m", "openapi_python_client", "generate", *options.split()]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    said = done.stdout + done.stderr
    # It warns of each YAML body, and uses the JSON one beside it.
    assert done.returncode == 0 and not re.search("not be generated|Unable to", said), said
    sys.path.insert(0, str(folder))


def use(document: Any, url: str, token: str, folder: str) -> None:
    operations = {
        operation["operationId"]: (method, path, operation["tags"][0])
        for path, item in document["paths"].items()
        for method, operation in item.items()
    }
    functions = {
        name: importlib.import_module(f"generated.api.{tag}.{name}").sync_detailed
        for name, (_, _, tag) in operations.items()
    }
    models = importlib.import_module("generated.models")
    file = importlib.import_module("generated.types").File
    client = importlib.import_module("generated").AuthenticatedClient(
        f"{url}/api/v1", token, httpx_args={"trust_env": False}
    )

    def call(operation: str, expected: int = 200, /, **arguments: Any) -> Any:
        response = functions[operation](client=client, **arguments)
        assert response.status_code == expected, (operation, response.content)
        return response.parsed

    sample = YAML(typ="safe").load(Path(__file__).with_name("sample.yaml"))
    workflow = models.SaveWorkflowJsonBody.from_dict(sample)
    assert call("save_workflow", name="sample", body=workflow, deploy=True).name == "sample"
    run = call("submit_run", 202, name="sample", body=models.SubmitRequest(), idempotency_key="a")
    assert [it.id for it in call("list_runs", workflow="sample").items] == [run.id]
    assert call("cancel_run", id=run.id).status == models.Status.CANCELED
    assert "no run" in call("get_run", 404, id=run.id + 100).detail
    assert "no output" in call("get_output", 404, id=run.id, step="first").detail
    assert "no artifact" in call("get_artifact", 404, id=run.id, path="a/b").detail
    content = call("add_content", body=file(io.BytesIO(b"hello")))
    files = [models.BundleFile(path="a", size=5, sha256=content.sha256)]
    bundle = call("add_bundle", body=models.Bundle(files=files)).bundle
    assert call("get_bundle", id=bundle).files[0].path == "a"
    call("save_calendar", name="sample", body=file(io.BytesIO(b"2040-03-29")))
    blackout = models.BlackoutRequest(name="sample", month_days=[13])
    blackout = call("add_blackout", 201, body=blackout)
    target = models.SlackTarget.from_dict({"kind": "slack", "url": url})
    assert call("save_target", name="sample", body=target).hidden == ["url"]
    runner = models.Runner(kind=models.RunnerKind.DOCKER, host=f"unix://{folder}/absent.sock")
    call("save_runner", name="sample", body=runner)
    assert not call("get_runner_status", name="sample").ready

    # The generated models read every answer that the sample gives.
    ids = {"runs": run.id, "blackout-windows": blackout.id, "workflows": "sample"}
    for name, (method, path, _) in operations.items():
        if method == "get" and name not in NOT_CALLED:
            known = {"name": "sample", "version": 1, "at": "2040-03-29", "grep": "a"}
            known["id"] = ids.get(path.split("/")[1])
            parameters = inspect.signature(functions[name]).parameters.values()
            needed = {it.name for it in parameters if it.default is it.empty} - {"client"}
            call(name, **{key: known[key] for key in needed})


def main(program: str) -> None:
    token = secrets.token_hex(16)
    with (
        tempfile.TemporaryDirectory() as folder,
        server(Path(program).resolve(), Path(folder), token) as url,
    ):
        document = httpx.get(f"{url}/api/v1/openapi.json", trust_env=False).json()
        validate(document)
        generate(document, Path(folder))
        use(document, url, token, folder)
    print("The OpenAPI document is valid, and a generated client works.")


if __name__ == "__main__":
    main(*sys.argv[1:])
