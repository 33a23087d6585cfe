// Retakes the manual's pictures from a running `sexton serve --demo`. DAY is the middle of the
// timeline's week; choose one near a holiday in the past month.
//
//   npm run screenshots -- SIGN_IN_LINK DAY

import { chromium } from "@playwright/test";
import { launchOptions } from "../tests/browser.js";

const [link = "", day = ""] = process.argv.slice(2);
const browser = await chromium.launch(launchOptions);
const page = await browser.newPage({
  baseURL: new URL(link).origin,
  locale: "en-GB",
  timezoneId: "Europe/Helsinki",
  reducedMotion: "reduce",
});
await page.goto(link);
for (const { name, url, ready, height } of [
  { name: "schedules", url: "/", ready: 'main:has-text("Success rate") tbody tr', height: 920 },
  { name: "timeline", url: `/timeline?day=${day}`, ready: "[data-kind=holiday]", height: 1020 },
  { name: "plan", url: "/plan", ready: "main :text('Needs attention')", height: 820 },
]) {
  await page.setViewportSize({ width: 1440, height });
  await page.goto(url);
  await page.locator(ready).first().waitFor();
  await page.waitForTimeout(1500);
  await page.screenshot({ path: `../../../docs/images/${name}.png` });
}
await browser.close();
