import { expect } from "@playwright/test";
import type { Run, Trigger } from "@/api/types";
import { expectAccessible, test } from "./harness";
import { pages } from "./pages.js";

test.use({ demo: true });
test.setTimeout(300_000);

for (const [colorScheme, width] of [
  ["light", 1440],
  ["dark", 390],
] as const) {
  test(`every page of the demo is accessible and fits: ${colorScheme}, ${width} wide`, async ({
    page,
    server,
  }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    const first = async <T>(path: string) =>
      (await server.call<{ items: T[] }>("GET", path)).items[0]!;
    const [run, schedule] = [
      await first<Run>("/runs?status=failed"),
      await first<Trigger>("/triggers?kind=schedule&state=active"),
    ];
    for (const [url, ready] of Object.values(pages(run, schedule))) {
      await page.goto(url);
      await expect(page.locator(ready).first()).toBeVisible();
      await expectAccessible(page);
      expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), url).toBe(width);
    }
    for (const tab of await page
      .getByRole("navigation", { name: "Settings" })
      .getByRole("link")
      .all()) {
      await tab.click();
      await expectAccessible(page);
    }
  });
}
