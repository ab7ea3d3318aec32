import { readFileSync } from "node:fs";
import { AFTER, BEFORE, expect, fixture, report, share, test } from "./support.js";

const SOURCE = fixture("render/render.c");
const selected = (page) => page.locator("#grid [aria-selected=true] > *");

test("the hottest line is shown by number, and then beside its text", async ({ viewer, page }) => {
  const { rows, total } = report(BEFORE, "--by", "line");
  const hottest = rows.find((row) => row.name.endsWith("(enters_box)"));
  const line = hottest.name.match(/render\.c:(\d+)/)[1];
  const figures = [hottest.self, hottest.total].map((weight) => share(weight, total));
  await viewer.open(BEFORE);
  await viewer.click("enters_box");
  await viewer.press("s");
  await expect(selected(page)).toContainText([...figures, line]);
  await expect(page.locator(".advice")).toContainText("render.c");
  expect((await viewer.rows("Hottest lines"))[0][1]).toBe(share(rows[0].self, total));

  await viewer.drop([SOURCE]);
  const text = readFileSync(SOURCE, "utf8").split("\n")[line - 1].trim();
  await expect(selected(page)).toContainText([...figures, line, text]);
  await expect(page.locator(".advice")).toHaveCount(0);
});

test("without debug information, the hottest address is shown", async ({ viewer, page }) => {
  const files = [BEFORE[0]];
  const { rows, total } = report(files, "--by", "address");
  await viewer.open(files);
  await viewer.click("Source");
  const address = rows[0].name.match(/offset 0x\w+/)[0];
  await expect(selected(page)).toContainText([share(rows[0].self, total), address]);
});

test("a new user finds the line that made the second run slower", async ({ viewer, page }) => {
  await viewer.drop(BEFORE);
  await viewer.drop([...AFTER, SOURCE]);
  await viewer.click("See what changed");
  await expect(page.locator(".verdict")).toContainText(/Change\+/);
  await page.getByRole("button", { name: "Show lines" }).first().click();
  await expect(
    page.getByRole("grid", { name: "Source" }).locator("[aria-selected=true]"),
  ).toBeVisible();
  const text = await selected(page).last().textContent();
  const added = readFileSync(SOURCE, "utf8").match(/#ifdef SOFT_SHADOWS\n([^#]*)/)[1];
  expect(text.trim()).not.toBe("");
  expect(added).toContain(text);
});
