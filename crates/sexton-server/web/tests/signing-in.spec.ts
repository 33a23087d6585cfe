import { expect, type Page } from "@playwright/test";
import {
  button,
  confirm,
  field,
  newServer,
  PASSWORD,
  region,
  signOut,
  test as base,
} from "./harness";
import { startProvider, startProxy } from "./services";

const heading = (page: Page, name: string) => page.getByRole("heading", { name, exact: true });

async function openMenu(page: Page, name: string, item: string) {
  await page.getByRole("button", { name }).click();
  await page.getByRole("menuitem", { name: item }).click();
}

async function signInWith(page: Page, name: string, password: string) {
  await field(page, "Name").fill(name);
  await field(page, "Password").fill(password);
  await button(page, "Sign in").click();
}

base(
  "a changed password signs other browsers out, and replaces the old one",
  async ({ page, browser, server }) => {
    const other = await browser.newPage();
    await other.goto(`${server.url}/runs`);
    await signInWith(other, "admin", PASSWORD);
    await expect(heading(other, "Runs")).toBeVisible();

    await page.goto("/");
    await openMenu(page, "admin Admin", "Change password");
    await field(page, "Current password").fill("not the password");
    await field(page, "New password").fill("another long password");
    await button(page, "Save").click();
    await expect(field(page, "Current password")).toHaveAttribute("aria-invalid", "true");
    await field(page, "Current password").fill(PASSWORD);
    await confirm(page, "Save");

    await expect(heading(other, "Sign in")).toBeVisible();
    await signInWith(other, "admin", PASSWORD);
    await expect(other.getByRole("alert")).toContainText("wrong");
    await signInWith(other, "admin", "another long password");
    await expect(heading(other, "Runs")).toBeVisible();
    await page.reload();
    await expect(heading(page, "Schedules")).toBeVisible();
    await other.close();
  },
);

base("signing out leaves nothing in another tab", async ({ page, context, server }) => {
  await server.call("PUT", "/vars/HOST", { value: "seen before" });
  const other = await context.newPage();
  await other.goto("/settings/variables");
  await button(other, "Edit").click();
  await field(other, "Value").fill("left behind");
  const kept = () => other.evaluate(() => JSON.stringify(sessionStorage));
  await expect.poll(kept).toContain("left behind");
  await page.goto("/");
  await signOut(page, "admin Admin");
  await expect(heading(other, "Sign in")).toBeVisible();
  expect(await kept()).not.toContain("left behind");

  await other.route("**/vars?*", () => {});
  await signInWith(other, "admin", PASSWORD);
  await expect(region(other, "Variables")).toBeVisible();
  await expect(region(other, "Variables")).not.toContainText("seen before");
});

base("a second welcome link works in the same tab", async ({ page, server }) => {
  await page.goto(await server.invite("viewer", "first"));
  await expect(page.getByText("Choose a password for first")).toBeVisible();
  await page.goto("/welcome#spent");
  await expect(page.getByRole("alert")).toContainText("has been used");
  await page.goto(await server.invite("editor", "second"));
  await expect(page.getByText("Choose a password for second")).toBeVisible();
  await field(page, "New password").fill(PASSWORD);
  await button(page, "Continue").click();
  await expect(page.getByRole("button", { name: "second Editor" })).toBeVisible();
});

type Provider = Awaited<ReturnType<typeof startProvider>>;

for (const [where, path, strips] of [
  ["at the root of a host", "", false],
  ["under a path that the proxy passes on", "/tools/sexton", false],
  ["under a path that the proxy strips", "/tools/sexton", true],
] as const) {
  const test = base.extend<{ setup: { site: string; provider: Provider } }>({
    role: null,
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this
    async server({}, use) {
      const server = await newServer();
      await use(server);
      await server.remove();
    },
    async setup({ server }, use) {
      const [provider, proxy] = [await startProvider(), await startProxy(path, strips, server.url)];
      const settings = `public_url = '${proxy.url}'
        [oidc]
        issuer = '${provider.url}'
        client_id = 'sexton'
        client_secret_env = 'SEXTON_ADMIN_TOKEN'
        label = 'Example ID'
        roles = { editor = ['group:ops'] }`;
      await server.start([], { "sexton.toml": settings });
      await use({ site: proxy.url, provider });
      proxy.stop();
      provider.stop();
    },
    sites: ({ setup }, use) => use([setup.site, setup.provider.url]),
  });

  test(`single sign-on leads back to the page, ${where}`, async ({ page, setup }) => {
    const { site, provider } = setup;
    await provider.addUser("member", {
      email: "member@example.com",
      email_verified: true,
      groups: ["ops"],
    });
    await provider.addUser("guest", { email: "guest@example.com", groups: [] });
    const signInAs = async (subject: string) => {
      await page.getByRole("link", { name: "Continue with Example ID" }).click();
      await page.locator("input[name=sub]").first().fill(subject);
      await page.keyboard.press("Enter");
    };

    await page.goto(site);
    await signInAs("guest");
    await expect(page.getByRole("alert")).toContainText("may not sign in here");
    await expect(page).toHaveURL(`${site}/sign-in?error=not_allowed`);

    await page.goto(`${site}/runs?status=failed`);
    await signInAs("member");
    await expect(heading(page, "Runs")).toBeVisible();
    await expect(page).toHaveURL(`${site}/runs?status=failed`);
    await page.getByRole("button", { name: "member@example.com Editor" }).click();
    await expect(page.getByRole("menuitem", { name: "Change password" })).toHaveCount(0);
    await page.getByRole("menuitem", { name: "Sign out" }).click();
    await expect(heading(page, "Sign in")).toBeVisible();
    await expect(page).toHaveURL(`${site}/`);
  });

  if (path)
    test(`the dashboard works ${where}`, async ({ page, server, setup: { site } }) => {
      await server.deploy("pay", "policy: { confirm: true }\nsteps: [{ run: 'echo paid' }]");
      await server.call("PUT", "/secrets/HOOK", { value: "only for this test" });
      await server.call("PUT", "/workflows/pay/triggers/in?kind=webhook", { secret: "HOOK" });
      await page.goto(await server.invite("editor"));
      await field(page, "New password").fill(PASSWORD);
      await button(page, "Continue").click();
      await expect(heading(page, "Schedules")).toBeVisible();
      const cookies = await page.context().cookies();
      expect(cookies.map((cookie) => cookie.path)).toEqual([path, path]);

      await page.getByRole("link", { name: "Runs", exact: true }).click();
      await field(page, "Status").selectOption("awaiting_approval");
      await expect(page).toHaveURL(`${site}/runs?status=awaiting_approval`);
      const run = await server.submit("pay");
      await region(page, "All runs")
        .getByRole("link", { name: `pay #${run}` })
        .click();
      await button(page, "Approve").click();
      await expect(page.getByRole("log")).toContainText("paid");
      await button(page, "Rerun").click();
      await expect(page).toHaveURL(`${site}/runs/${run + 1}`);

      await page.goto(`${site}/workflows/pay/triggers/in`);
      await expect(region(page, "Address")).toContainText(`${site}/hooks/pay/in`);
      await page.goto(`${site}/workflows/pay/editor`);
      await expect(page.locator(".cm-line").first()).toContainText("confirm");
      await openMenu(page, "editor Editor", "API reference");
      await expect(page.getByText("Submit a run.")).toBeVisible();
    });
}
