import axe from "axe-core";
import { AFTER, BEFORE, expect, test } from "./support.js";

async function expectNoViolation(page, place) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run({ preload: false }));
  const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
  const found = serious.map(
    ({ id, nodes }) => `${id}: ${nodes[0].target} ${nodes[0].failureSummary}`,
  );
  expect.soft(found, place).toEqual([]);
  const overflow = () => document.body.scrollWidth - innerWidth;
  expect.soft(await page.evaluate(overflow), `${place} fits the window`).toBe(0);
}

for (const [colorScheme, width] of [
  ["light", 1360],
  ["dark", 800],
]) {
  test(`axe finds nothing serious, ${colorScheme} at ${width} px`, async ({ viewer, page }) => {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await expectNoViolation(page, "the empty page");
    await viewer.open(BEFORE);
    await viewer.open(AFTER);
    await viewer.click("shadow");
    await viewer.press("r");
    for (const tab of await page.locator("#tabs button").allTextContents()) {
      await viewer.click(tab);
      await expectNoViolation(page, tab);
    }
    await viewer.press("?");
    await expect(page.getByRole("dialog")).toBeVisible();
    await expectNoViolation(page, "the shortcuts");
  });
}

test("the theme can be switched, and is remembered", async ({ viewer, page }) => {
  await viewer.open(BEFORE);
  await viewer.press("t");
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
});
