import { expect } from "@playwright/test";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { button, confirm, dayAhead, expectAccessible, field, region, test } from "./harness";
import { startModel } from "./services";

test("an edited run window holds a run, until Run now", async ({ page, server }) => {
  await server.deploy(
    "sync",
    "run_window: { time_zone: UTC, regular_hours: daily 00:00-24:00 }\nsteps: [{ run: 'true' }]",
  );
  await page.goto("/workflows/sync");
  await expect(region(page, "Run window")).toContainText("Active now");
  await button(page, "Edit").click();
  await field(page, "Monday opens").fill("07:30");
  await button(page, "Add dates").click();
  await field(page, "Label").fill("Audit");
  await field(page, "First day").fill(dayAhead(-1));
  await field(page, "Last day, if another").fill(dayAhead(1));
  await expectAccessible(page);
  await button(page, "Save window").click();
  await expect(button(page, "Save window")).toBeHidden();
  await expect(page.getByRole("img", { name: "Monday: 07:30–00:00" })).toBeVisible();

  const run = await server.submit("sync");
  await page.goto("/runs");
  await expect(region(page, "Paused")).toContainText(`sync #${run}`);
  await expect(region(page, "Paused")).toContainText("Opens");
  await button(page, "Run now").click();
  await confirm(page, "Run now");
  await expect(page.getByRole("row", { name: /sync #/ })).toContainText(["Succeeded"]);
});

test("runs are approved and rejected", async ({ page, server }) => {
  await server.deploy("payout", "policy: { confirm: true }\nsteps: [{ run: 'true' }]");
  await page.goto("/runs");
  for (const [choice, status] of [
    ["Approve", "Succeeded"],
    ["Reject", "Rejected"],
  ] as const) {
    const run = await server.submit("payout");
    await button(page, choice).click();
    await expect(region(page, "Needs your decision")).toBeHidden();
    await expect(page.getByRole("row", { name: `payout #${run}` })).toContainText(status);
  }
});

test("logs arrive while a step runs, and stay text", async ({ page, server }) => {
  const markup = "<img src=x onerror=alert(1)>";
  await server.deploy(
    "talk",
    `steps: [{ run: "echo first; ${server.hold("one")}; echo '${markup}'; ${server.hold("two")}; echo last" }]`,
  );
  await page.goto(`/runs/${await server.submit("talk")}`);
  const lines = page.getByRole("log").locator("span");
  await expect(lines).toHaveText(["first"]);
  server.release("one");
  await expect(lines).toHaveText(["first", markup]);
  await expect(button(page, "Cancel run")).toBeVisible();
  server.release("two");
  await expect(lines).toHaveText(["first", markup, "last"]);
  await expect(button(page, "Rerun")).toBeVisible();
});

test("a long log is shown from its end, and searched and downloaded whole", async ({
  page,
  server,
}) => {
  await server.deploy(
    "loud",
    `steps:
  - { id: begin, run: printf Needle }
  - { id: each, for_each: "{{ range(120) | list }}", run: seq 500 }
  - { id: end, run: "echo waiting; ${server.hold()}; echo last" }`,
  );
  const run = await server.submit("loud");
  const logged = () => server.call("GET", `/runs/${run}/logs?step=end`);
  await expect.poll(logged, { timeout: 60_000 }).toMatchObject({ items: [{}] });
  const first = page.waitForResponse(/\/logs\?/);
  await page.goto(`/runs/${run}`);
  expect(await (await first).text()).not.toContain("Needle");
  const lines = page.getByRole("log").locator("span");
  await expect(lines.last()).toHaveText("waiting");
  await expect(region(page, "Logs")).toContainText("Only the newest lines");
  server.release();
  await expect(lines.last()).toHaveText("last");
  await expect(lines).toHaveCount(2000);
  await server.reaches(run, "succeeded");

  const download = page.waitForEvent("download");
  await button(page, "Download the logs").press("Enter");
  const saved = readFileSync(await (await download).path(), "utf8");
  expect(saved).toMatch(/^\S+ begin Needle\n/);
  expect(saved.match(/\n/g)).toHaveLength(120 * 500 + 3);

  await field(page, "Search the logs").fill("needle");
  await expect(lines).toHaveText(["Needle"]);
  await expect(region(page, "Logs")).not.toContainText("Only the newest lines");
  await field(page, "Search the logs").clear();
  await field(page, "Step").selectOption("end");
  await expect(lines).toHaveText(["waiting", "last"]);
});

test("a rerun of what failed keeps what succeeded", async ({ page, server }) => {
  const mended = join(server.folder, "mended");
  await server.deploy(
    "load",
    `steps: [{ id: fetch, run: echo fetched }, { id: store, run: cat ${mended} }]`,
  );
  const run = await server.submit("load");
  await server.reaches(run, "failed");
  await page.goto(`/runs/${run}`);
  await expect(page.getByRole("log")).toContainText("No such file");
  await expectAccessible(page);
  writeFileSync(mended, "stored");
  await button(page, "Rerun what failed").click();
  await expect(region(page, "Summary")).toContainText(`Rerun of#${run}`);
  await expect(page.getByRole("log").locator("span")).toHaveText(["stored"]);
  await expect(region(page, "Inputs and outputs")).toContainText("Kept from the earlier run");
});

test("selected runs are canceled together, and all pauses end together", async ({
  page,
  server,
}) => {
  await server.deploy("batch");
  await server.call("POST", "/workflows/batch/pause");
  const runs = [await server.submit("batch"), await server.submit("batch")];
  await page.goto("/runs");
  await field(page, "Select all listed runs").check();
  await button(page, "Cancel 2").click();
  await confirm(page, "Cancel 2");
  for (const run of runs) await server.reaches(run, "canceled");
  const held = await server.submit("batch");
  await button(page, "Unpause all").click();
  await confirm(page, "Unpause all");
  await server.reaches(held, "succeeded");
});

test("the server says whether a run can be canceled or rerun", async ({ page, server }) => {
  await server.deploy("payout", "policy: { confirm: true }\nsteps: [{ run: 'true' }]");
  const [waiting, rejected] = [await server.submit("payout"), await server.submit("payout")];
  await server.call("POST", `/runs/${rejected}/reject`);
  await page.goto("/runs");
  await field(page, "Select all listed runs").check();
  await expect(button(page, "Cancel 1")).toBeEnabled();
  await expect(button(page, "Rerun 1")).toBeEnabled();
  await page.goto(`/runs/${waiting}`);
  await expect(button(page, "Cancel run")).toBeVisible();

  // The page goes by `ended` and `actions` alone, whatever the status is.
  const run = await server.call<object>("GET", `/runs/${waiting}`);
  await page.route(`**/api/v1/runs/${waiting}`, (route) =>
    route.fulfill({ json: { ...run, ended: true, actions: ["rerun"] } }),
  );
  await page.reload();
  await expect(button(page, "Rerun")).toBeVisible();
});

test("a probe offers no rerun", async ({ page, server }) => {
  await server.deploy(
    "watch",
    "on: { monitor: { every: 1s, probe: { run: 'exit 1' }, match: output.full } }\nsteps: [{ run: 'true' }]",
  );
  await expect.poll(() => server.runs("status=failed")).not.toEqual([]);
  const [probe] = await server.runs("status=failed");
  await page.goto(`/runs/${probe!.id}`);
  await expect(region(page, "Summary")).toContainText("Probe");
  await expect(page.getByRole("button", { name: /Rerun/ })).toHaveCount(0);
  await page.goto("/runs");
  await field(page, `Select run ${probe!.id}`).check();
  await expect(button(page, "Rerun 0")).toBeDisabled();
});

test("outputs past the limit of a run's page are behind links", async ({ page, server }) => {
  const step = `  - run: printf '"%0900000d"' 0 > $SEXTON_OUTPUT\n`;
  await server.deploy("big", `steps:\n${step.repeat(5)}`);
  const run = await server.submit("big");
  await server.reaches(run, "succeeded");
  await page.goto(`/runs/${run}?step=step-5`);
  const link = page.getByRole("link", { name: /Open these .* bytes/ });
  const response = await page.request.get((await link.getAttribute("href"))!);
  expect(((await response.json()) as { output: string }).output).toHaveLength(900_000);
});

test("a script's model calls are listed as they end", async ({ page, server }) => {
  const model = await startModel();
  const prices = { short: { input: 100, output: 1000 }, breaks: { input: 0, output: 1000 } };
  const provider = { kind: "openai", base_url: model.url, api_key: "sk-for-the-test", prices };
  await server.call("PUT", "/providers/local", provider);
  await server.deploy(
    "agent",
    `steps:
  - id: think
    models: [local]
    run: |
      ask() { curl -s "$OPENAI_BASE_URL/chat/completions" -H "x-api-key: $OPENAI_API_KEY" -d "$1"; }
      ask '{"model": "short"}'
      ${server.hold()}
      ask '{"model": "breaks", "stream": true, "max_tokens": 505}'
      ask '{"model": "<b>free</b>"}'`,
  );
  await page.goto(`/runs/${await server.submit("agent")}`);
  const rows = region(page, "Model calls").locator("tbody tr");
  const first = /^local\/shortthink.*105\$0\.006$/;
  await expect(rows).toHaveText([first]);
  server.release();
  await expect(rows).toHaveText([/^local\/<b>free<\/b>/, /505up to \$0\.505$/, first]);
  await expectAccessible(page);
  model.stop();
});
