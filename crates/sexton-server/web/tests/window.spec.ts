import { expect, type Page } from "@playwright/test";
import type { Schemas } from "@/api/types";
import { button, confirm, expectAccessible, field, region, test } from "./harness";

const WINDOW = "/workflows/pay/run-window";
const day = (page: Page, name: string) => page.getByRole("img", { name: new RegExp(`^${name}:`) });

async function drag(page: Page, name: string, fromHour: number, untilHour: number) {
  const track = day(page, name).locator("div");
  await track.scrollIntoViewIfNeeded();
  const { x, y, width } = (await track.boundingBox())!;
  await page.mouse.move(x + (width * fromHour) / 24, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + (width * untilHour) / 24, y + 10, { steps: 3 });
  await page.mouse.up();
}

test.beforeEach(({ server }) => server.deploy("pay"));

test("hours are dragged on the grid and typed, and a date stays open until midnight", async ({
  page,
  server,
}) => {
  await page.goto("/workflows/pay");
  await button(page, "Add a run window").click();
  await drag(page, "Saturday", 14.5, 10);
  await drag(page, "Sunday", 20, 25);
  await button(page, "Remove this period of Tuesday").click();
  await field(page, "Wednesday opens").fill("22:00");
  await field(page, "Wednesday closes").fill("06:00");
  await button(page, "Add dates").click();
  await field(page, "First day").fill("2049-01-04");
  await page.getByRole("switch", { name: "Open, with hours of its own" }).check();
  await field(page, "Closes, by midnight").fill("00:00");
  await expectAccessible(page);
  await button(page, "Save window").click();

  await expect(region(page, "Run window")).toContainText("4 Jan 2049, open 09:00–24:00");
  await page.reload();
  for (const label of [
    "Tuesday: closed",
    "Thursday: 22:00–06:00, 09:00–17:00",
    "Saturday: 10:00–14:30",
    "Sunday: 20:00–00:00",
  ])
    await expect(page.getByRole("img", { name: label, exact: true })).toBeVisible();
  const { run_window } = await server.call<Schemas["WindowView"]>("GET", WINDOW);
  expect(run_window?.regular_hours).toContainEqual({
    active_start_day: "SUNDAY",
    active_start_time: { hours: 20, minutes: 0 },
    active_end_day: "MONDAY",
    active_end_time: { hours: 0, minutes: 0 },
  });
});

test("a time is kept as it is typed, key by key", async ({ page, server }) => {
  await server.call("PUT", WINDOW, { time_zone: "UTC", regular_hours: ["mon 09:00-17:00"] });
  await page.goto("/workflows/pay");
  await button(page, "Edit").click();
  const opens = field(page, "Monday opens");
  await opens.press("Backspace");
  await expect(opens).toHaveValue("");
  // Where the browser shows a 24-hour clock, it ignores the letter.
  await opens.pressSequentially("0115A", { delay: 30 });
  await expect(opens).toHaveValue("01:15");
  await button(page, "Save window").click();
  await expect(button(page, "Edit")).toBeVisible();
  await expect(day(page, "Monday")).toHaveAccessibleName("Monday: 01:15–17:00");
});

test("a lifted window is closed again", async ({ page, server }) => {
  const special = {
    start_date: "2049-01-04",
    active: true,
    active_start_time: "9:00",
    active_end_time: "10:00",
  };
  await server.call("PUT", WINDOW, { time_zone: "UTC", special_hours: [special] });
  const held = await server.submit("pay");
  await page.goto("/workflows/pay");
  await button(page, "Run now").click();
  await confirm(page, "Run now");
  await server.reaches(held, "succeeded");
  await button(page, "Close it again").click();
  await expect(region(page, "Run window")).toContainText("Opens Mon 4 Jan 2049");
  await server.reaches(await server.submit("pay"), "paused");
});

test("errors and warnings name a special date in words", async ({ page }) => {
  await page.goto("/workflows/pay");
  await button(page, "Add a run window").click();
  await button(page, "Add dates").click();
  await field(page, "First day").fill("2049-01-04");
  await page.getByRole("switch", { name: "Open, with hours of its own" }).check();
  await field(page, "Closes, by midnight").fill("08:00");
  await button(page, "Save window").click();
  await expect(page.getByRole("alert")).toContainText(
    "Special hours 1: It runs from 09:00 to 08:00",
  );
  await button(page, "Add a recurring day").click();
  await field(page, "Closes, by midnight").fill("10:00");
  // The rule gives first Saturdays, and this is a Monday.
  await field(page, "Counted from").fill("2049-01-04");
  await expect(region(page, "Run window")).toContainText("Special hours 2, recurrence start:");
  await expect(region(page, "Run window")).not.toContainText("special_hours");
});
