// Times how soon each page of a running server can be used, from an empty cache, and counts the
// compressed script that it loads. The server needs a schedule and a run.
//
//   SEXTON_TOKEN=... npm run bench -- http://127.0.0.1:7370

import { chromium } from "@playwright/test";
import { launchOptions } from "../tests/browser.js";
import { pages } from "../tests/pages.js";

const ROUNDS = Number(process.env.ROUNDS ?? 5);

const baseURL = process.argv[2] ?? process.env.SEXTON_URL ?? "http://127.0.0.1:7370";
if (!process.env.SEXTON_TOKEN) throw new Error("set SEXTON_TOKEN to a token of that server");
const headers = { Authorization: `Bearer ${process.env.SEXTON_TOKEN}` };

/** @param {string} path */
async function first(path) {
  const response = await fetch(`${baseURL}/api/v1${path}`, { headers });
  /** @type {unknown} */
  const list = await response.json();
  const item = /** @type {{ items?: never[] }} */ (list).items?.[0];
  if (item === undefined) throw new Error(`${path} has no item: ${JSON.stringify(list)}`);
  return item;
}

const browser = await chromium.launch(launchOptions);

/** @param {[url: string, ready: string]} page */
async function load([url, ready]) {
  const page = await browser.newPage({
    baseURL,
    extraHTTPHeaders: headers,
    viewport: { width: 1440, height: 900 },
  });
  await page.goto(url, { waitUntil: "commit" });
  // A locator's own waiting backs off, which would add to the time.
  for (let tries = 0; (await page.locator(ready).count()) === 0; tries++) {
    if (tries === 1000) throw new Error(`${url} never showed ${ready}`);
    await page.waitForTimeout(25);
  }
  const ms = await page.evaluate(() => performance.now());
  // What is loaded lazily counts too.
  await page.waitForTimeout(1000);
  const bytes = await page.evaluate(() =>
    performance
      .getEntriesByType("resource")
      .filter(({ name }) => name.endsWith(".js"))
      .reduce(
        (sum, entry) => sum + /** @type {PerformanceResourceTiming} */ (entry).encodedBodySize,
        0,
      ),
  );
  await page.close();
  return { ms: Math.round(ms), kB: Math.round(bytes / 1000) };
}

const all = pages(
  await first("/runs?limit=1"),
  await first("/triggers?kind=schedule&state=active&limit=1"),
);
/** @type {Record<string, object>} */
const results = {};
for (const [name, page] of Object.entries(all)) {
  const loads = [];
  for (let round = 0; round < ROUNDS; round++) loads.push(await load(page));
  console.error(name, loads.map(({ ms }) => ms).join(" "));
  loads.sort((a, b) => a.ms - b.ms);
  results[name] = {
    "median ms": loads[ROUNDS >> 1]?.ms,
    "slowest ms": loads.at(-1)?.ms,
    "script kB": Math.max(...loads.map(({ kB }) => kB)),
  };
}
console.table(results);
await browser.close();
