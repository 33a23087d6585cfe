/** A click acts once, and on what its user saw. */

import { expect, type Locator, type Page } from "@playwright/test";
import { button, confirm, field, region, test, type Server } from "./harness";

const PAY = `inputs: { amount: { type: integer, default: 1 } }
policy: { confirm: true }
steps: [{ run: 'true' }]`;

const decision = (page: Page, run: number) =>
  region(page, "Needs your decision").getByRole("row", { name: `pay #${run} ` });
const waiting = async (server: Server) =>
  (await server.runs("status=awaiting_approval")).map(({ id }) => id).sort();

/** Clicks where the pointer is, without aiming again. */
async function press(page: Page, clickCount = 1) {
  await page.mouse.down({ clickCount });
  await page.mouse.up({ clickCount });
}

/**
 * A double click whose halves are far apart. `between` waits for the page to show the first half's
 * effect, and the second half comes once every button takes clicks again.
 */
async function slowDoubleClick(target: Locator, between: () => Promise<unknown>) {
  await target.click();
  await between();
  await expect(target.page().locator("[data-settling], [data-loading]")).toHaveCount(0);
  await press(target.page(), 2);
}

/** Lets the next request to this URL arrive, and drops its reply. */
const loseReply = (page: Page, url: string) =>
  page.route(
    url,
    async (route) => {
      await route.fetch();
      await route.abort();
    },
    { times: 1 },
  );

for (const [choice, status] of [
  ["Approve", "succeeded"],
  ["Reject", "rejected"],
] as const) {
  test(`a double click on ${choice} decides one run`, async ({ page, server }) => {
    await server.deploy("pay", PAY);
    const [first, second] = [await server.submit("pay"), await server.submit("pay")];
    await page.goto("/runs");
    const place = () => decision(page, second).boundingBox();
    await expect(decision(page, second)).toContainText("amount 1");
    const before = await place();
    const target = decision(page, first).getByRole("button", { name: choice });
    await slowDoubleClick(target, () => expect(target).toBeHidden());
    await press(page);
    await server.reaches(first, status);
    expect(await place()).toEqual(before);
    expect(await waiting(server)).toEqual([second]);

    await page.mouse.move(0, 0);
    await expect.poll(place).not.toEqual(before);
  });
}

test("a request shows its inputs, and a new one moves no row", async ({ page, server }) => {
  await server.deploy("pay", PAY);
  const small = await server.submit("pay", { amount: 5 });
  await page.goto("/runs");
  await expect(decision(page, small)).toContainText("amount 5");
  const { x, y } = (await button(page, "Approve").boundingBox())!;
  const large = await server.submit("pay", { amount: 999999 });
  await expect(decision(page, large)).toContainText("amount 999999");
  await decision(page, large).getByRole("button", { name: "Reject" }).hover({ trial: true });
  await page.mouse.click(x + 10, y + 10);
  await server.reaches(small, "succeeded");
  expect(await waiting(server)).toEqual([large]);
});

test("a button that comes under a resting pointer does not take its click", async ({
  page,
  server,
}) => {
  await server.deploy("pay", PAY);
  const first = await server.submit("pay");
  await page.goto("/runs");
  await button(page, "Approve").hover();
  await server.call("POST", `/runs/${first}/reject`);
  await expect(region(page, "Needs your decision")).toBeHidden();
  const second = await server.submit("pay");
  await expect(button(page, "Approve")).toBeEnabled();
  await expect(page.locator("[data-settling]")).toHaveCount(0);
  await press(page);
  await expect(page.getByText("nothing was done")).toBeVisible();
  expect(await waiting(server)).toEqual([second]);
  await press(page);
  await server.reaches(second, "succeeded");
});

test("Resume and Unpause all release only what was shown", async ({ page, server }) => {
  const paused = async () =>
    (await server.call<{ items: { name: string }[] }>("GET", "/workflows?held=true")).items.map(
      ({ name }) => name,
    );
  for (const name of ["a", "b", "c", "d"]) await server.deploy(name);
  for (const name of ["a", "b", "c"]) await server.call("POST", `/workflows/${name}/pause`);
  await page.goto("/runs");
  const resume = button(page, "Resume");
  await expect(resume).toHaveCount(3);
  await slowDoubleClick(resume.first(), () => expect(resume).toHaveCount(2));
  await button(page, "Unpause all").click();
  await expect(page.getByRole("dialog").getByRole("listitem")).toHaveText([/^b/, /^c/]);
  await server.call("POST", "/workflows/d/pause");
  await confirm(page, "Unpause all");
  expect(await paused()).toEqual(["d"]);
});

test("ticked runs stay ticked, and their dialog does what it said", async ({ page, server }) => {
  await server.deploy("batch");
  await server.call("POST", "/workflows/batch/pause");
  const submit = (count: number) =>
    Promise.all(Array.from({ length: count }, () => server.submit("batch")));
  const ticked = await submit(50);
  await page.goto("/runs");
  await field(page, "Select all listed runs").check();
  await button(page, "Cancel 50").click();
  const later = await submit(5);
  await expect(field(page, `Select run ${later[0]}`)).toBeAttached();
  await expect(page.getByRole("dialog")).toContainText("Cancel 50 runs?");
  await confirm(page, "Cancel 50");
  const canceled = await server.runs("status=canceled");
  expect(canceled.map(({ id }) => id).sort()).toEqual(ticked.sort());
});

test("a double click on Run now, Rerun or Save acts once", async ({ page, server }) => {
  await server.deploy("sync");
  await page.goto("/new-automation?workflow=sync");
  await button(page, "Save schedule").dblclick({ delay: 60 });
  await expect(region(page, "Settings")).toBeVisible();
  expect((await server.call<{ items: [] }>("GET", "/triggers")).items).toHaveLength(1);

  await slowDoubleClick(button(page, "Run now"), () =>
    expect(region(page, "Runs")).toContainText("Succeeded"),
  );
  const [run] = await server.runs();
  await page.goto(`/runs/${run!.id}`);
  await slowDoubleClick(button(page, "Rerun"), async () => {
    await expect(page).toHaveURL(`/runs/${run!.id + 1}`);
    await expect(button(page, "Rerun")).toBeVisible();
  });
  await page.reload();
  await expect(button(page, "Rerun")).toBeVisible();
  expect(await server.runs()).toHaveLength(2);
});

test("trying again after a lost reply does not act twice", async ({ page, server }) => {
  await server.deploy("pay", `on: { schedule: { id: main, at: '02:00' } }\n${PAY}`);
  await page.goto("/workflows/pay");
  await loseReply(page, "**/pay/runs");
  await page.getByRole("button", { name: /^Start/ }).click();
  const start = page.getByRole("dialog").getByRole("button", { name: /^Start/ });
  await start.click();
  await expect(page.getByRole("alert")).toContainText("cannot be reached");
  await start.click();
  await expect(page.getByText("nothing was done twice")).toBeVisible();
  expect(await server.runs()).toHaveLength(1);

  await page.goto("/");
  await loseReply(page, "**/main/run");
  await button(page, "Run now").click();
  await expect(page.getByText("cannot be reached")).toBeVisible();
  await page.reload();
  await button(page, "Run now").click();
  await expect(page.getByText("nothing was done twice")).toBeVisible();
  expect(await server.runs()).toHaveLength(2);
  await button(page, "Run now").click();
  await expect.poll(() => server.runs()).toHaveLength(3);
});

test("Mark all read leaves what has not been shown", async ({ page, server }) => {
  const fail = async (name: string) => {
    await server.deploy(name, "steps: [{ run: 'false' }]");
    await server.reaches(await server.submit(name), "failed");
  };
  await fail("seen");
  await page.goto("/inbox");
  await page.route("**/notifications/read", (route) => fail("unseen").then(() => route.continue()));
  await button(page, "Mark all read").click();
  await expect(page.getByRole("row", { name: /unseen/ })).toContainText("New");
  await expect(page.getByRole("link", { name: "Inbox 1 new" })).toBeVisible();
});
