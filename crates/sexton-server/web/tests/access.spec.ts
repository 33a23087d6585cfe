import { expect } from "@playwright/test";
import { button, expectAccessible, field, PASSWORD, region, signOut, test } from "./harness";

test.describe("somebody who has been invited", () => {
  test.use({ role: null });

  test("chooses a password, signs out, and signs in to the page that they asked for", async ({
    page,
    server,
  }) => {
    await page.goto(await server.invite("editor"));
    await field(page, "New password").fill("short");
    await button(page, "Continue").click();
    await expect(field(page, "New password")).toHaveAttribute("aria-invalid", "true");
    await field(page, "New password").fill(PASSWORD);
    await button(page, "Continue").click();
    await signOut(page, "editor Editor");

    await page.goto("/runs");
    await field(page, "Name").fill("editor");
    await field(page, "Password").fill("not the password");
    await button(page, "Sign in").click();
    await expect(page.getByRole("alert")).toBeVisible();
    await expectAccessible(page);
    await field(page, "Password").fill(PASSWORD);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("heading", { name: "Runs", exact: true })).toBeVisible();
  });

  test("makes the first admin's account", async ({ page, server }) => {
    await page.goto("/");
    await expect(page.getByText("Nobody has an account yet")).toBeVisible();
    await page.goto((await server.call<{ url: string }>("POST", "/people/setup-link")).url);
    await field(page, "Name").fill("root");
    await field(page, "New password").fill(PASSWORD);
    await button(page, "Continue").click();
    await expect(page.getByRole("button", { name: "root Admin" })).toBeVisible();
  });

  test("gets the page under a strict policy, and its scripts compressed", async ({ request }) => {
    const [first, second] = [
      await request.get("/"),
      await request.get("/runs/1", { headers: { Accept: "text/html" } }),
    ];
    const policy = first.headers()["content-security-policy"];
    expect(policy).toContain("default-src 'none'; script-src 'self';");
    expect(policy).not.toEqual(second.headers()["content-security-policy"]);
    const script = /src="(\/assets\/[^"]+\.js)"/.exec(await second.text())![1]!;
    for (const [accepted, coding] of [
      ["gzip, br", "br"],
      ["gzip, br;q=0", "gzip"],
      ["identity", undefined],
    ]) {
      const headers = (
        await request.get(script, { headers: { "Accept-Encoding": accepted! } })
      ).headers();
      expect(headers["content-encoding"]).toBe(coding);
      expect(headers["cache-control"]).toContain("immutable");
    }
    expect((await request.get("/assets/gone.js")).status()).toBe(404);
    expect((await request.get("/runs")).status()).toBe(404);
  });
});

test.describe("a viewer", () => {
  test.use({ role: "viewer" });

  test("sees everything but secrets, and no control that changes anything", async ({
    page,
    server,
  }) => {
    await server.deploy(
      "payout",
      "policy: { confirm: true }\nrun_window: { time_zone: UTC, regular_hours: daily 00:00-24:00 }\nsteps: [{ run: 'true' }]",
    );
    await server.call("PUT", "/workflows/payout/triggers/daily", { at: "09:00" });
    await server.call("POST", "/blackout-windows", { name: "Fridays", weekdays: ["fri"] });
    const run = await server.submit("payout");
    const shown = {
      "/": "Every day at 09:00",
      "/runs": "Needs your decision",
      [`/runs/${run}`]: "Gates",
      "/workflows/payout": "Active now",
      "/workflows/payout/editor": "confirm",
      "/workflows/payout/triggers/daily": "Next runs",
      "/settings/people": "Signs in with a password",
      "/settings/blackouts": "Fridays",
    };
    for (const [path, text] of Object.entries(shown)) {
      await page.goto(path);
      await expect(page.getByRole("main")).toContainText(text);
      const changes =
        /^(New|Add|Run now|Start|Pause|Edit|Delete|Approve|Reject|Cancel|Save|Deploy|Fork|Import|Backfill|Reset)/;
      await expect(page.getByRole("button", { name: changes }), path).toHaveCount(0);
      await expect(page.getByRole("checkbox"), path).toHaveCount(0);
    }
    await expect(page.getByRole("link", { name: "Secrets" })).toHaveCount(0);
    await page.goto("/workflows/payout/triggers/daily/edit");
    await expect(region(page, "Preview")).toContainText("Every day at 09:00");
    await expect(field(page, "Name")).toBeDisabled();
  });
});
