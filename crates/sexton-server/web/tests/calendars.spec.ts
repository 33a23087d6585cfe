import { expect } from "@playwright/test";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { crc32 } from "node:zlib";
import type { Schemas } from "@/api/types";
import { button, confirm, dayAhead, expectAccessible, field, pick, region, test } from "./harness";

const skipping = (calendar: string) =>
  `on: { schedule: { id: noon, at: "12:00", calendar: { skip_on: ${calendar} } } }\nsteps: [{ run: 'true' }]`;

test("a fiscal close is made in the form, and edited into office hours", async ({
  page,
  server,
}) => {
  await server.deploy("close");
  await page.goto("/new-automation?workflow=close");
  await page.getByText("Quarterly or fiscal").click();
  await expect(region(page, "Preview")).toContainText("The last business day of every quarter");
  await field(page, "In each").selectOption("Fiscal period");
  await field(page, "Weeks in a quarter’s periods").selectOption("4-5-4");
  await page.getByText("The nearest to a date").click();
  await field(page, "Nearest to").fill("31 Jan");
  await field(page, "On").fill("3");
  await page.keyboard.press("Enter");
  await pick(page, "Do not run on", "T2", "TARGET2 holidays");
  await expect(region(page, "Preview")).toContainText(
    "4-5-4 weeks; the year ends on the Saturday nearest 31 January",
  );
  await expectAccessible(page);
  const save = async () => {
    await button(page, "Save schedule").click();
    await expect(region(page, "Settings")).toBeVisible();
    return (await server.call<Schemas["TriggerDetail"]>("GET", new URL(page.url()).pathname))
      .definition;
  };
  expect(await save()).toMatchObject({
    business_days: [-1, 3],
    period: { weeks: [4, 5, 4], year_ends: "sat", nearest: "01-31" },
    calendar: { skip_on: ["target2_holidays"] },
  });

  await button(page, "Edit").click();
  await expect(field(page, "Nearest to")).toHaveValue("01-31");
  await page.getByText("Every X minutes").click();
  await field(page, "Between").fill("9");
  await expect(field(page, "Between")).toHaveAccessibleDescription(/not a range of times/);
  await field(page, "Between").fill("9:00-17:00");
  await page.getByRole("group", { name: "On" }).getByText("Sun").click();
  await field(page, "Run only on").fill("USA");
  await expect(page.getByRole("listbox").getByRole("option").first()).toHaveText(
    "United States public holidays",
  );
  await pick(page, "Run only on", "NYSE", "New York Stock Exchange holidays");
  await expect(region(page, "Preview")).toContainText("every 15 minutes from 09:00 to 17:00");
  const hours = await save();
  expect(hours).toMatchObject({ between: "09:00-17:00", calendar: { only_on: ["xnys_holidays"] } });
  expect([hours.period, (hours.days as string[]).at(-1)]).toEqual([undefined, "sat"]);
});

test("a freeze is booked, shown on the workflow, and canceled", async ({ page, server }) => {
  await server.deploy("pay", skipping("weekends"));
  await page.goto("/runs");
  await button(page, "Pause all").click();
  await field(page, "Why").fill("ERP upgrade");
  await page
    .getByRole("dialog")
    .getByLabel("From")
    .fill(`${dayAhead(3)}T22:00`);
  const until = page.getByRole("dialog").getByLabel("Until");
  await until.fill(`${dayAhead(2)}T04:00`);
  await button(page, "Pause").click();
  await expect(until).toHaveAccessibleDescription(/is not after/);
  await until.fill(`${dayAhead(4)}T04:00`);
  await confirm(page, "Pause");
  await expect(region(page, "Booked pauses")).toContainText(/The whole installation.*22:00.*ERP/);
  await expectAccessible(page);
  await server.reaches(await server.submit("pay"), "succeeded");

  await button(page, "Pause all").click();
  await confirm(page, "Pause");
  const held = await server.submit("pay");
  await server.reaches(held, "paused");
  await button(page, "Resume").click();
  await server.reaches(held, "succeeded");

  await page.goto("/workflows/pay");
  await expect(page.getByText("A pause of the installation is booked")).toBeVisible();
  await button(page, "Cancel the pause").click();
  await expect(page.getByText("is booked")).toBeHidden();
});

test("a published calendar is followed, edited by the day, and given an end", async ({ page }) => {
  let dates = "2040-07-05 Summer break";
  const site = createServer((_, reply) => reply.end(dates)).listen(0, "127.0.0.1");
  await once(site, "listening");
  await page.goto("/settings/calendars?kind=custom");
  await button(page, "Add a calendar").click();
  await field(page, "Name").fill("bank");
  await page.getByText("A published calendar").click();
  await field(page, "Address").fill(`http://127.0.0.1:${(site.address() as AddressInfo).port}`);
  await confirm(page, "Save");
  const row = page.getByRole("row", { name: /bank/ });
  await expect(row).toContainText("Up to 2040-12-31");

  dates = "[]";
  await button(page, "Fetch now").click();
  await expect(row).toContainText("Cannot be fetched");
  site.close();
  await button(page, "Edit").click();
  await field(page, "Covers until").fill(dayAhead(20));
  await confirm(page, "Save");
  await expect(row).toContainText(`Runs out on ${dayAhead(20)}`);
  await expect(row).toContainText("Follows 127.0.0.1");
  await expectAccessible(page);
  await button(page, "Edit").click();
  await field(page, "Covers until").fill("");
  await confirm(page, "Save");
  await expect(row).not.toContainText(`Runs out on ${dayAhead(20)}`);

  await button(page, "bank").click();
  await field(page, "Year").fill(dayAhead(1).slice(0, 4));
  await button(page, "Add a day").click();
  await field(page, "Day").fill(dayAhead(1));
  await field(page, "Why").fill("Stocktaking");
  await button(page, "Save").click();
  await page
    .getByRole("row", { name: /Stocktaking/ })
    .getByRole("button", { name: "Remove" })
    .click();
  await page
    .getByRole("dialog", { name: /Take .* out of bank/ })
    .getByRole("button", { name: "Remove" })
    .click();
  await expect(page.getByText("No days in that year")).toBeVisible();
});

test("an update shows the runs that it moves before it is installed", async ({ page, server }) => {
  await server.deploy("pay", skipping("fi_public_holidays"));
  const body =
    "made 2027-01-01T00:00:00Z\n[holidays 99.0]\nfi\tFinland\t2000-01-01\t2060-12-31\t\t\n" +
    "[settlement 99.0]\n[exchanges 99.0]\n[zones 2099a]\n";
  const buffer = Buffer.from(`sexton calendar data 1 ${crc32(body).toString(16)}\n${body}`);
  await page.goto("/settings/calendars");
  const input = region(page, "Built-in data").locator("input[type=file]");
  await input.setInputFiles({ name: "data.txt", mimeType: "text/plain", buffer });
  await expect(page.getByRole("dialog")).toContainText("pay (noon): now runs at 12:00");
  await confirm(page, "Install");
  await expect(region(page, "Built-in data")).toContainText("holidays 99.0");
});
