// Each view's figures against the command's.

import { readFileSync, writeFileSync } from "node:fs";
import { AFTER, BEFORE, command, count, expect, fixture, report, share, test } from "./support.js";

/** The weight of the folded stacks that `matches`. */
function weightOf(matches, ...options) {
  const lines = command("convert", BEFORE, "--to", "folded", ...options)
    .trim()
    .split("\n");
  const stacks = lines.map((line) => line.match(/^(.*) (\d+)$/));
  return stacks.reduce((sum, [, stack, weight]) => sum + (matches.test(stack) ? +weight : 0), 0);
}

async function expectFunctions(viewer, ...options) {
  const { rows, total } = report(BEFORE, ...options);
  await viewer.expectSamples(total.samples);
  const shown = await viewer.rows("Functions");
  const figures = ([self, all, samples, name]) => [name, samples, self, all];
  const ending = (weight) => expect.stringContaining(share(weight, total));
  // The command may also find this machine's C library.
  const isOurs = (name) => !/libc|start_thread|clone/.test(name);
  expect(
    shown
      .map(figures)
      .filter(([name]) => isOurs(name))
      .slice(0, 8),
  ).toEqual(
    rows
      .filter((row) => isOurs(row.name))
      .slice(0, 8)
      .map((row) => [row.name, count(row.samples), ending(row.self), ending(row.total)]),
  );
}

test("the flame graph zooms, searches and inverts", async ({ viewer, page }) => {
  const { total } = report(BEFORE);
  await viewer.open(BEFORE);
  await viewer.click("Flame graph");
  const row = (depth) => ({ position: { x: 40, y: 20 * depth + 10 } });
  await page.locator("#flame").hover(row(3));
  await expect(page.locator("#tooltip")).toContainText(
    RegExp(`^render_row.*Total${share(weightOf(/worker;render_row/), total)}`),
  );
  await page.locator("#flame").click(row(3));
  await expect(page.getByRole("navigation", { name: "Zoom" })).toHaveText(/All.*workerrender_row$/);
  const [[name, level, cost]] = await viewer.rows("Widest boxes of the flame graph");
  expect([name, level]).toEqual(["trace", "1"]);
  expect(cost).toContain(share(weightOf(/render_row;trace/), total));

  await page.getByRole("searchbox").fill("^(blur|MARBLE)$");
  await expect(page.locator("#matched")).toHaveText(share(weightOf(/;(blur|marble)\b/), total));
  await viewer.click("Inverted");
  const [hottest] = await viewer.rows("Widest boxes of the flame graph");
  expect(hottest[0]).toBe(report(BEFORE).rows[0].name);
});

test("the function table sorts, filters, transforms and undoes", async ({ viewer, page }) => {
  await viewer.open(BEFORE);
  await viewer.click("Functions");
  await expectFunctions(viewer);
  await page.getByRole("gridcell", { name: "walk_tree" }).click();
  const { total } = report(BEFORE);
  expect(await viewer.rows("Callers")).toContainEqual([
    "shadow",
    share(weightOf(/shadow;walk_tree/), total),
  ]);
  expect(await viewer.rows("Callees")).toContainEqual([
    "hit_spheres",
    share(weightOf(/walk_tree;hit_spheres/), total),
  ]);
  for (const action of ["Focus", "Merge", "Drop"]) {
    await viewer.click(action);
    await expectFunctions(viewer, `--${action.toLowerCase()}`, "walk_tree");
    await viewer.click("Undo");
  }
  await viewer.click("Function");
  const names = (await viewer.rows("Functions")).map((row) => row[3]);
  expect(names).toEqual(names.toSorted());
  await viewer.click("Self");

  await page.getByRole("searchbox").fill("shadow");
  expect((await viewer.rows("Functions")).map((row) => row[3])).toEqual(["shadow"]);
  await viewer.press("Enter");
  await viewer.expectSamples(report(BEFORE, "--search", "shadow").total.samples);
});

test("the call tree opens by keyboard and collapses recursion", async ({ viewer, page }) => {
  const { total } = report(BEFORE);
  await viewer.open(BEFORE);
  await viewer.press("4", "r", "i");
  await page.getByRole("treegrid").focus();
  await viewer.press("ArrowDown", "ArrowRight", "ArrowDown", "ArrowRight");
  const weight = (stack) => share(weightOf(stack, "--collapse-recursion"), total);
  expect((await viewer.rows("Call tree")).slice(0, 3).map((row) => row.slice(1, 3))).toEqual([
    [expect.stringContaining(weight(/hit_spheres$/)), "hit_spheres"],
    [expect.stringContaining(weight(/walk_tree;hit_spheres$/)), "walk_tree"],
    [expect.stringContaining(weight(/trace;walk_tree;hit_spheres$/)), "trace"],
  ]);
  await viewer.press("ArrowLeft", "ArrowLeft", "ArrowLeft");
  expect((await viewer.rows("Call tree"))[1][2]).toBe("enters_box");
});

test("the timeline's range and lanes filter every view", async ({ viewer, page }) => {
  await viewer.open(BEFORE);
  await viewer.click("Timeline");
  const threads = report(BEFORE, "--by", "thread");
  await expect(page.locator(".lanes li")).toHaveText(
    threads.rows.map((row) => row.name + share(row.self, threads.total)),
  );
  const { x, y, width } = await page.locator(".lanes .track").boundingBox();
  await page.mouse.move(x + 0.9 * width, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + width + 5, y + 10);
  await page.mouse.up();
  await expect(page.locator(".lanes li")).toHaveText([/^render \(\d+\)100.0%/]);

  for (const [end, seconds] of [
    ["From", "0.2"],
    ["To", "0.5"],
  ]) {
    await page.getByRole("spinbutton", { name: end }).fill(seconds);
    await viewer.press("Enter");
  }
  await viewer.click(threads.rows[0].name);
  await viewer.click("Functions");
  await expectFunctions(viewer, "--time", "0.2..0.5", "--thread", `${threads.rows[0].id}`);
});

test("lost samples are counted, explained and marked", async ({ viewer, page }) => {
  const files = [fixture("perf/v72-lost.data")];
  const { lost, warnings } = JSON.parse(command("info", files, "--json"));
  await viewer.open(files);
  await expect(page.locator(".tiles")).toContainText(`Lost samples${count(lost)}`);
  await expect(page.locator(".warnings")).toContainText(warnings[0].remedy.replaceAll("`", ""));
  await viewer.click("Timeline");
  await expect(page.locator(".lanes .mark").first()).toBeVisible();
});

test("the machine's load is shown by group of CPUs", async ({ viewer, page }) => {
  await viewer.open(AFTER);
  await viewer.click("Machine");
  await expect(page.locator("#view")).toContainText("Hostexample");
  for (const [key, name] of [
    ["socket", "Sockets"],
    ["core", "Cores"],
  ]) {
    const { rows, total } = report(AFTER, "--by", key);
    await expect(page.getByRole("list", { name }).getByRole("button")).toContainText(
      rows.map((row) => row.name + share(row.self, total)),
    );
  }
  await page.getByRole("button", { name: /^S0-D0-C1/ }).click();
  await viewer.expectSamples(report(AFTER, "--cpu", "S0-D0-C1").total.samples);

  await viewer.open([fixture("perf/v72-fp.data")]);
  await viewer.click("Machine");
  await expect(page.locator("#view")).toContainText("perf record --sample-cpu");
});

test("a stat file shows its counters, and no empty views", async ({ viewer, page }) => {
  const files = [fixture("perf/v61-stat-percore.data")];
  await viewer.open(files);
  const text = command("report", files);
  const counters = await viewer.rows("Counters");
  expect(counters.length).toBeGreaterThan(0);
  for (const [name, value] of counters) expect(text).toContain(`${name}: ${value}`);
  await expect(page.locator("#tabs button")).toHaveText(["Summary", "Machine", "Records"]);
});

test("records are listed by type, with fields tied to their bytes", async ({ viewer, page }) => {
  const { records } = JSON.parse(command("info", BEFORE, "--json"));
  await viewer.open(BEFORE);
  await viewer.click("Records");
  await page.getByRole("grid").press("End");
  const last = Object.values(records).reduce((sum, n) => sum + n) - 1;
  await expect(page.locator("[aria-selected=true] > :first-child")).toHaveText(count(last));

  await page.getByLabel("Record type").selectOption(`MMAP2 (${records.MMAP2})`);
  expect((await viewer.rows("Records")).map((row) => row[2])).toEqual(
    Array(records.MMAP2).fill("MMAP2"),
  );
  await page.getByRole("cell", { name: '"/opt/render"' }).hover();
  const lit = (await page.locator(".hex .lit").allTextContents()).join("").replaceAll(" ", "");
  expect(Buffer.from(lit, "hex").toString()).toMatch(/^\/opt\/render\0*$/);
});

test("the records of a damaged file lead to the damage", async ({ viewer, page }, info) => {
  await viewer.open([BEFORE[0]]);
  await viewer.click("Records");
  await page.getByRole("grid").press("End");
  await viewer.press("PageUp", "PageUp");
  const [number, offset] = await page.locator("[aria-selected=true] > *").allTextContents();
  const bytes = readFileSync(BEFORE[0]);
  bytes.write("DAMAGE\0\0", Number(offset));
  writeFileSync(info.outputPath("damaged.data"), bytes);

  await viewer.open([info.outputPath("damaged.data")]);
  await viewer.click("Records");
  await viewer.click("Jump to the damage");
  await expect(page.locator(".inspector")).toContainText(`Damage at ${offset}`);
  await expect(page.locator(".hex")).toContainText("44 41 4d 41 47 45 00 00");
  await expect(
    page.getByRole("gridcell", { name: count(number - 1), exact: true }),
  ).toBeInViewport();
});

test("two recordings dropped together are compared across builds", async ({ viewer, page }) => {
  const diff = (...options) =>
    command("diff", [BEFORE[0], BEFORE[1], AFTER[1]], AFTER[0], "--limit", "5", ...options)
      .trim()
      .split("\n")
      .slice(2)
      .map((line) => line.trim().split(/ {2,}/))
      .map(([self, before, after, total, module, name]) => [
        self,
        before,
        after,
        total,
        name,
        module,
      ]);
  const shown = async () =>
    (await viewer.rows("Changes"))
      .slice(0, 5)
      .map((row) => row.map((cell) => cell.replace("Show lines", "")));
  await viewer.open([...BEFORE, ...AFTER]);
  await viewer.click("Diff");
  if (await page.getByText("Before: after.data").isVisible()) await page.locator("#swap").click();
  await expect(page.getByText("Before: before.data")).toBeVisible();
  expect(await shown()).toEqual(diff());
  expect(diff()[0][4]).toBe("shadow");
  await viewer.click("By share");
  expect(await shown()).toEqual(diff("--share"));
  await viewer.click("Swap");
  await expect(page.getByText("Before: after.data")).toBeVisible();
  expect((await viewer.rows("Changes"))[0][0]).toMatch(/^-/);
});

test("back and forward restore the view, the zoom and the filter", async ({ viewer, page }) => {
  await viewer.open(BEFORE);
  await viewer.press("2");
  await page.locator("#flame").focus();
  await viewer.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter", "f", "3");
  await expectFunctions(viewer, "--focus", "main");
  await page.goBack();
  await page.goBack();
  await expect(page.getByRole("navigation", { name: "Zoom" })).toHaveText(/main$/);
  await viewer.expectSamples(report(BEFORE).total.samples);
  await page.goForward();
  await expect(page.locator(".chip")).toHaveText(/Focusmain/);
});
