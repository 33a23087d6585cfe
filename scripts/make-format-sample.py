#!/usr/bin/env python3
"""Makes the sample installation that keeps a released format under test.

Usage: make-format-sample.py BINARY FOLDER [POSTGRESQL_URL]

BINARY is the release's own. The URL names an empty database; without one it uses SQLite. FOLDER
gets the database, and what that release's API said of it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

# tests/it/formats.rs has these too.
TOKEN = "a-token-for-tests-0123456789"
KEY = "1" * 64
PASSWORD = "correct horse battery"
PORT = 17371

PAYMENTS = """\
project: finance
timezone: Europe/Helsinki
inputs: { amount: { type: integer, default: 1 } }
on:
  schedule:
    - { at: ["09:00", "15:00"], days: weekdays, calendar: { skip_on: [plant, tenant_blackouts] } }
    - { id: close, cron: "0 18 1 * *", policy: { budget: { input_tokens: 99 } } }
policy: { budget: { cost: 5 } }
steps:
  - id: pay
    env: { KEY: "{{ secrets.BANK }}", AMOUNT: "{{ inputs.amount }}" }
    run: |
      echo '{"input_tokens": 7, "cost": 0.25}' > "$SEXTON_USAGE"
      echo "paid $AMOUNT with a key of ${#KEY}"
  - { id: tell, command: [echo, "{{ steps.pay.output }}"] }
"""
FILED = "on: { schedule: { cron: '0 0 29 2 *' } }\nsteps: [{ run: echo from a file }]"
WORKFLOWS = {
    "payments": PAYMENTS,
    "report": "on: { after: { workflow: payments } }\n"
    "steps: [{ command: [echo, '{{ trigger.payload.workflow }}'] }]",
    "orders": "on: { webhook: { id: order, secret: HOOK, verify: bearer } }\n"
    "steps: [{ command: [echo, '{{ trigger.payload.id }} {{ trigger.payload.note | length }}'] }]",
    "approved": "policy: { confirm: true, confirm_within: 36000d }\nsteps: [{ run: echo approved }]",
    "windowed": "run_window: { time_zone: UTC, regular_hours: ['sun 03:00-03:01'] }\n"
    "steps: [{ run: echo opened }]",
    "broken": "policy: { dead_letter: [ops] }\nsteps: [{ run: 'echo oops >&2; exit 3' }]",
    "retried": "policy: { retries: 1, retry_delay: 36000d, max_retry_delay: 36000d }\n"
    "steps: [{ run: 'false' }]",
    "resumed": "concurrency_group: one\npolicy: { retries: 1 }\n"
    "steps: [{ run: '[ $SEXTON_ATTEMPT = 2 ] || sleep 600' }]",
    "watching": "on: { monitor: { id: disk, every: 1s, probe: { run: echo 1 }, "
    "match: output == '2' } }\nsteps: [{ run: 'true' }]",
    "ticking": "on: { schedule: { every: 1s } }\nsteps: [{ run: 'true' }]",
}


def call(method: str, path: str, body: Any = None, token: str = TOKEN) -> Any:
    text = body if isinstance(body, str) else "" if body is None else json.dumps(body)
    url = f"http://127.0.0.1:{PORT}" + ("" if path.startswith("/hooks") else "/api/v1") + path
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = urllib.request.Request(url, text.encode() or None, headers, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        answer = reply.read().decode()
        return json.loads(answer) if "json" in reply.headers.get("content-type", "") else answer


def until(is_so: Callable[[], Any]) -> None:
    for _ in range(600):
        try:
            if is_so():
                return
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError


def runs(query: str) -> list[Any]:
    return list(call("GET", f"/runs?{query}")["items"])


def submit(name: str, status: str, **inputs: Any) -> None:
    run = call("POST", f"/workflows/{name}/runs", {"inputs": inputs})["id"]
    until(lambda: call("GET", f"/runs/{run}")["status"] == status)


def fill() -> str:
    """Returns a viewer's API token."""
    call("PUT", "/secrets/BANK?project=finance", {"value": "a-key-of-sixteen"})
    call("PUT", "/secrets/HOOK", {"value": "shared with the sender"})
    call("PUT", "/targets/ops", {"kind": "webhook", "url": f"http://127.0.0.1:{PORT}/healthz"})
    provider = {"kind": "openai", "base_url": "https://models.example.com/v1", "api_key": "sk-1234"}
    call("PUT", "/providers/own", provider)
    call("PUT", "/calendars/plant", "2027-07-05 Maintenance\n2027-07-06")
    call("POST", "/blackout-windows", {"name": "no-fridays", "weekdays": ["fri"]})
    call("POST", "/closures", {"exchange": "XNYS", "date": "2027-03-05", "name": "Storm"})
    call("PUT", "/allowances?project=finance", {"cost": 100})
    link = call("POST", "/people", {"name": "editor@example.com", "role": "editor"})
    secret = json.dumps(link).rsplit("#", 1)[1].split('"')[0]
    call("POST", "/session/link", {"token": secret, "password": PASSWORD})
    token = call("POST", "/tokens", {"name": "reader", "role": "viewer"})["secret"]

    call("PUT", "/workflows/payments?deploy=true", PAYMENTS.replace("15:00", "14:00"))
    for name, text in WORKFLOWS.items():
        call("PUT", f"/workflows/{name}?deploy=true", text)
    call("PUT", "/workflows/payments", PAYMENTS + "# A draft that is not deployed.\n")
    call("PUT", "/workflows/sketch", "steps: [{ run: echo only a draft }]")
    attached = {"id": "extra", "cron": "0 12 29 2 *", "inputs": {"amount": 3}}
    call("POST", "/workflows/payments/triggers?kind=schedule", attached)
    # Paused, so that the history is the same whenever the sample is opened.
    for trigger in call("GET", "/workflows/payments")["triggers"]:
        call("POST", f"/workflows/payments/triggers/{trigger['id']}/pause", {"why": "audit"})

    submit("payments", "succeeded", amount=12)
    until(lambda: runs("workflow=report&status=succeeded"))
    submit("broken", "failed")
    submit("approved", "awaiting_approval")
    submit("retried", "retrying")
    submit("windowed", "paused")
    submit("resumed", "running")
    for number, note in enumerate(["short", "long " * 2000] * 2):
        if number == 2:
            until(lambda: len(runs("workflow=orders&status=succeeded")) == 2)
            call("POST", "/workflows/orders/pause", {"why": "stocktaking"})
        call("POST", "/hooks/orders/order", {"id": number, "note": note}, "shared with the sender")
    until(lambda: runs("workflow=ticking&status=succeeded"))
    until(lambda: runs("workflow=watching&status=succeeded&probes=true"))
    return str(token)


def answers() -> dict[str, Any]:
    """What the API says of everything that time does not change."""
    paths = ["/secrets", "/calendars/plant", "/blackout-windows", "/closures", "/audit"]
    for name in ["payments", "sketch", "orders", "windowed", "filed"]:
        paths += [f"/workflows/{name}/{page}" for page in ["export", "versions"]]
    paths += ["/workflows/payments/versions/1", "/workflows/payments/triggers/extra"]
    for name in ["payments", "report", "orders", "broken", "approved", "retried"]:
        for run in runs(f"workflow={name}"):
            paths += [f"/runs/{run['id']}", f"/runs/{run['id']}/logs"]
    return {path: call("GET", path) for path in paths}


def main() -> None:
    binary, folder, url = Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3:]
    name = "postgres" if url else "sqlite"
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="sample") as home:
        Path(home, "watched").mkdir()
        Path(home, "watched/filed.yaml").write_text(FILED)
        variables = {"PATH": os.environ["PATH"], "HOME": home}
        variables |= {"SEXTON_ADMIN_TOKEN": TOKEN, "SEXTON_SECRET_KEY": KEY}
        flags = ["watched", f"--listen=127.0.0.1:{PORT}", *(f"--database={it}" for it in url)]
        server = subprocess.Popen([str(binary), "serve", *flags], cwd=home, env=variables)
        try:
            until(lambda: call("GET", "/me"))
            said = {"token": fill(), "answers": answers()}
        finally:
            # Killed, so that a run is left running.
            server.kill()
            server.wait()
        (folder / f"{name}.json").write_text(json.dumps(said, separators=(",", ":")) + "\n")
        dump = ["pg_dump", "--no-owner", "--inserts", f"--file={folder}/postgres.sql", *url]
        backup = [str(binary), "backup", str(folder / "sqlite.db")]
        subprocess.run(dump if url else backup, cwd=home, env=variables, check=True)
    if url:
        # Older releases of psql do not know these commands.
        lines = (folder / "postgres.sql").read_text().splitlines(keepends=True)
        plain = (line for line in lines if not line.startswith(("\\restrict", "\\unrestrict")))
        (folder / "postgres.sql").write_text("".join(plain))


if __name__ == "__main__":
    main()
