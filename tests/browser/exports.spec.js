// Exports, read by the tools that they are for; and names that try to be more than text.

import { writeFileSync } from "node:fs";
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { AFTER, BEFORE, command, expect, fixture, report, run, serve, test } from "./support.js";

const FOCUS = ["--focus", "shade"];

async function openFocused(viewer) {
  await viewer.open(BEFORE);
  await viewer.click("shade");
  await viewer.click("Focus");
}

test("the page exports what the command does", async ({ viewer }) => {
  await openFocused(viewer);
  for (const [title, format] of [
    ["Folded stacks", "folded"],
    ["Functions", "csv"],
  ]) {
    expect((await viewer.export(title)).text).toBe(
      command("convert", BEFORE, "--to", format, ...FOCUS),
    );
  }
  expect((await viewer.export("Threads")).text).toBe(
    command("report", BEFORE, "--by", "thread", "--csv", ...FOCUS),
  );
  const titles = (svg) => svg.match(/<title>.*?<\/title>/g).toSorted();
  expect(titles((await viewer.export("Flame graph")).text)).toEqual(
    titles(command("convert", BEFORE, "--to", "svg", ...FOCUS)),
  );
});

test("pprof shows the same totals", async ({ viewer }, info) => {
  await openFocused(viewer);
  const converted = info.outputPath("converted.pb.gz");
  command("convert", BEFORE, "--to", "pprof", "-o", converted, ...FOCUS);
  const { rows, total } = report(BEFORE, ...FOCUS);
  for (const path of [(await viewer.export("pprof")).path, converted]) {
    const top = run("go", "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", path);
    expect(top).toContain(`of ${total.weight}ns total`);
    for (const row of rows) {
      expect(top).toMatch(RegExp(`\\b${row.self}(ns)? .* ${row.total}ns .*%\\s+${row.name}\n`));
    }
  }
});

test("pprof takes the program for the main binary", async ({ viewer }) => {
  await viewer.open([fixture("perf/v72-lost.data")]);
  const { path } = await viewer.export("pprof");
  expect(run("go", "tool", "pprof", "-top", path)).toContain("File: work.elf");
});

test("speedscope shows the same totals", async ({ viewer, browser }) => {
  await openFocused(viewer);
  const { path } = await viewer.export("speedscope");
  const { rows, total } = report(BEFORE, ...FOCUS);
  const release = resolve(import.meta.dirname, "node_modules/speedscope/dist/release");
  await serve(release, "/", async (address) => {
    const page = await browser.newPage();
    await page.route(
      (url) => !url.href.startsWith(address),
      (route) => route.abort(),
    );
    await page.goto(address);
    await page.locator("input[type=file]").setInputFiles(path);
    await expect(page.getByText("All threads").first()).toBeVisible();
    await page.getByText("Sandwich").click();
    const time = (weight) => `${(weight / 1e6).toFixed(2)}ms`;
    const row = (name) => page.locator("tr", { hasText: RegExp(`${name}$`) });
    await expect(row("shade")).toContainText(`${time(total.weight)} (100%)`);
    await expect(row(rows[0].name)).toContainText(time(rows[0].self));
    await page.close();
  });
});

test("hostile names stay text in every view and export", async ({ viewer, page }, info) => {
  const names = {
    hit_spheres: "<img src=x onerror=alert(1)>",
    enters_box: "=1+1",
    blur: "\x1b[2Jgone",
  };
  const files = [BEFORE[0], info.outputPath("render")];
  const escaped = Object.entries(names).map(([old, name]) => `--redefine-sym=${old}=${name}`);
  run("objcopy", "--strip-debug", ...escaped, BEFORE[1], files[1]);
  await viewer.open(AFTER);
  await viewer.open(files);
  const shown = [names.hit_spheres, "=1+1", "\ufffd[2Jgone"];
  expect((await viewer.rows("Hottest functions")).slice(0, 3).map(([name]) => name)).toEqual(shown);
  await viewer.click(names.hit_spheres);
  await viewer.press("i");
  for (const tab of await page.locator("#tabs button").allTextContents()) {
    await viewer.click(tab);
    await expect(page.locator("main img")).toHaveCount(0);
    if (["Flame graph", "Functions", "Call tree", "Diff"].includes(tab)) {
      await expect(page.locator("#view")).toContainText(names.hit_spheres);
    }
  }

  const outputs = [command("report", files), command("diff", files, files[0])];
  for (const title of ["Folded stacks", "speedscope", "Functions", "Changes", "Flame graph"]) {
    const { text } = await viewer.export(title);
    outputs.push(text);
    expect(text).not.toMatch(/^"?=1\+1/m);
  }
  outputs.push(run("go", "tool", "pprof", "-top", (await viewer.export("pprof")).path));
  for (const output of outputs) {
    expect(output).toContain(shown[2]);
    expect(output).not.toContain("\x1b");
  }
  writeFileSync(info.outputPath("flame.svg"), outputs.at(-2));
  await page.goto(pathToFileURL(info.outputPath("flame.svg")).href);
  await expect(page.locator("parsererror, img, script")).toHaveCount(0);
  await expect(page.locator("text", { hasText: names.hit_spheres })).toBeVisible();
});

test("the command refuses a filter that names nothing", () => {
  const wrong = { "--focus": "shad", "--thread": "nobody", "--cpu": "S9", "--time": "2..1" };
  for (const [option, value] of Object.entries(wrong)) {
    expect(() => command("report", BEFORE, option, value)).toThrow(RegExp(`error: .*${value}`));
  }
  expect(() => command("convert", BEFORE, "--to", "perf", ...FOCUS)).toThrow("takes no filter");
});
