import type { Page } from "@playwright/test";

/** Replaces the text in the workflow editor. */
export async function retype(page: Page, text: string) {
  await page.getByRole("textbox", { name: "Workflow YAML" }).press("Control+a");
  await page.keyboard.press("Delete");
  await page.keyboard.insertText(text);
}
