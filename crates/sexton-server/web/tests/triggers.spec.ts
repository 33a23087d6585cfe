import { expect } from "@playwright/test";
import type { Run, Schemas } from "@/api/types";
import { button, expectAccessible, field, region, test } from "./harness";

const STEPS = "steps: [{ run: 'true' }]";
const DAILY = "/workflows/pay/triggers/daily";

test("a webhook shows its missing secret and its refused deliveries", async ({ page, server }) => {
  const hook = "{ id: paid, secret: HOOK, inputs: { id: '{{ trigger.payload.id }}' } }";
  await server.deploy(
    "pay",
    `inputs: { id: { type: integer } }\non: { webhook: ${hook} }\n${STEPS}`,
  );
  await page.goto("/workflows/pay/automations");
  await expect(button(page, "Pause")).toHaveCount(2);
  await expect(button(page, "Run now")).toHaveCount(0);
  await page.getByRole("link", { name: "Secret missing" }).click();
  await expect(page.getByRole("alert")).toContainText("There is no secret HOOK");
  await server.call("PUT", "/secrets/HOOK", { value: "only for this test" });
  await expect(page.getByText("Active", { exact: true })).toBeVisible();
  await expect(region(page, "Runs")).toContainText("its inputs come from a payload");
  await fetch(`${server.url}/hooks/pay/paid`, { method: "POST", body: "{}" });
  await expect(region(page, "Refused deliveries")).toContainText(
    /The header webhook-\w+ is missing/,
  );
  await expectAccessible(page);
});

test("a monitor shows its latest probes", async ({ page, server }) => {
  const monitor = `{ id: disk, every: 2s, probe: { run: echo fine }, match: "output == 'full'" }`;
  await server.deploy("pay", `on: { monitor: ${monitor} }\n${STEPS}`);
  await page.goto("/workflows/pay/triggers/disk");
  const probes = region(page, "Latest probes");
  await expect(probes).toContainText("did not match");
  await expect(probes.getByRole("row", { name: /Succeeded/ }).nth(1)).toBeVisible();
  await expect(region(page, "Runs")).toContainText("No runs yet");
});

test("a paused workflow's schedule is found by its name, and is not called active", async ({
  page,
  server,
}) => {
  await server.deploy("pay");
  await server.call("PUT", DAILY, { name: "Supplier batch", once: "2049-01-01" });
  await server.call("PUT", "/workflows/pay/triggers/other", { name: "Other", once: "2049-01-02" });
  await server.call("POST", "/workflows/pay/pause");
  await page.goto("/");
  await page.getByRole("searchbox").fill("supplier");
  await expect(page.getByRole("row", { name: /Other/ })).toHaveCount(0);
  await page.getByRole("link", { name: "Workflow paused" }).click();
  await button(page, "Resume").click();
  await expect(page.getByText("Active", { exact: true })).toBeVisible();
});

test("paused run times outlast an edit, and Resume resumes them", async ({ page, server }) => {
  await server.deploy("pay");
  await server.call("PUT", DAILY, { at: ["09:00", "12:00"] });
  for (const time of ["09:00", "12:00"])
    await server.call("POST", `${DAILY}/pause?run_time=${time}`);
  await page.goto(`${DAILY}/edit`);
  await field(page, "Run time 1").fill("09:30");
  await button(page, "Save schedule").click();
  const moved = region(page, "Run times").getByRole("row", { name: /^09:30/ });
  await expect(moved).toContainText("Paused");
  await button(page, "Resume").first().click();
  await expect(moved).toContainText("Active");
  await expect(region(page, "Run times")).not.toContainText("Paused");
});

test("Fix its inputs shows them, and accepts a switch that is left off", async ({
  page,
  server,
}) => {
  await page.setViewportSize({ width: 1000, height: 600 });
  await server.deploy("pay");
  await server.call("PUT", DAILY, { at: "09:00" });
  await server.deploy(
    "pay",
    `inputs: { rush: { type: boolean }, desk: { type: string } }\n${STEPS}`,
  );
  await page.goto(DAILY);
  await expect(page.getByText("Needs attention")).toBeVisible();
  await button(page, "Fix its inputs").click();
  await expect(field(page, "desk")).toBeFocused();
  await expect(field(page, "desk")).toBeInViewport();
  await page.keyboard.type("rates");
  await button(page, "Save schedule").click();
  await expect(page.getByText("Active", { exact: true })).toBeVisible();
  const { definition } = await server.call<Schemas["TriggerDetail"]>("GET", DAILY);
  expect(definition.inputs).toEqual({ rush: false, desk: "rates" });
});

test("deleting a schedule says that it stops a run", async ({ page, server }) => {
  await server.deploy("pay", "steps: [{ run: sleep 20 }]");
  await server.call("PUT", DAILY, { once: "2049-01-01" });
  await server.reaches((await server.call<Run>("POST", `${DAILY}/run`)).id, "running");
  await page.goto(DAILY);
  await button(page, "Delete").click();
  await expect(page.getByRole("dialog")).toContainText("This stops 1 run in progress.");
});
