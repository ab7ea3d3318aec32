// Firmware captures, OProfile and FB.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { command, count, expect, fixture, report, run, share, test } from "./support.js";

const CAPTURE = ["capture.bin", "firmware.elf"].map((name) =>
  fixture(`firmware/stream-v1/${name}`),
);
const ARCHIVE = [fixture("oprofile/oparchive.tar.gz")];
const FB = [fixture("fb/mips-o32-be.cfb")];

async function expectHottest(viewer, files, ...options) {
  const { rows, total } = report(files, "--limit", "3", ...options);
  const shown = (await viewer.rows("Hottest functions")).slice(0, 3);
  expect(shown.map(([name, , self]) => [name, self])).toEqual(
    rows.map((row) => [row.name, share(row.self, total)]),
  );
}

test("each example opens in one click, with names", async ({ viewer, page }) => {
  const examples = page.getByRole("link", { name: "Open an example" });
  for (const [index, format] of ["perf.data", "firmware capture", "OProfile", "FB"].entries()) {
    await examples.nth(index).click();
    await viewer.expectState("ready");
    await expect(page.locator("#file-format")).toHaveText(format);
    expect((await viewer.rows("Hottest functions"))[0][0]).toMatch(/^[\w<]/);
    await viewer.click("profcodec");
  }
});

test("the firmware's perf.data shows the workload's known split", async ({ viewer }) => {
  await viewer.drop(
    ["uart.data", "firmware.elf"].map((name) => fixture(`firmware/perf-data/${name}`)),
  );
  await viewer.click("Flame graph");
  const boxes = await viewer.rows("Widest boxes of the flame graph");
  for (const [name, percent] of [
    ["heavy", 70],
    ["light", 30],
  ]) {
    const [, , total] = boxes.find((box) => box[0].endsWith(name));
    expect(Math.abs(Number.parseFloat(total) - percent)).toBeLessThan(2);
  }
});

test("a capture shows its tasks, interrupts and idle", async ({ viewer }) => {
  await viewer.drop(CAPTURE);
  await expectHottest(viewer, CAPTURE);
  const { rows, total } = report(CAPTURE, "--by", "thread");
  expect(rows.map((row) => row.name).join()).toMatch(/idle/);
  expect(await viewer.rows("Tasks, interrupts and idle")).toEqual(
    rows.map((row) => [row.name, share(row.self, total)]),
  );
});

test("the timeline marks where a board lost bytes and rebooted", async ({ viewer, page }) => {
  const once = readFileSync(CAPTURE[0]);
  const buffer = Buffer.concat([once.subarray(0, 6000), once.subarray(7000), once]);
  await viewer.open([{ name: "twice.bin", mimeType: "application/octet-stream", buffer }]);
  await viewer.click("Timeline");
  await expect(page.locator("#view")).toContainText(/\d+ samples lost at .*Reboot at 1\.99 s/);
  await expect(page.locator(".lanes .reboot")).toHaveCount(1);
});

test("an OProfile archive has no views of stacks or time", async ({ viewer, page }) => {
  await viewer.drop(ARCHIVE);
  await expectHottest(viewer, ARCHIVE);
  await expect(page.locator("#tabs")).not.toContainText(/Flame|tree|Timeline/);
});

test("an OProfile folder opens on its current session, and offers the others", async ({
  viewer,
  page,
}, info) => {
  const folder = info.outputPath("oprofile_data");
  mkdirSync(folder);
  run("tar", "-xzf", ARCHIVE[0], "-C", folder);
  await viewer.drop([folder]);
  await expectHottest(viewer, [folder]);
  const { sessions } = JSON.parse(command("info", [folder], "--json"));
  const other = sessions.find((name) => name !== "current");
  await page.getByLabel("Session").selectOption(`Session: ${other}`);
  await viewer.expectSamples(report([folder], "--session", other).total.samples);
  await viewer.click("See what changed");
  await expect(page.locator(".verdict")).toContainText("(current)");
});

test("an FB file shows procedures, call sites and blocks", async ({ viewer, page }) => {
  await viewer.drop(FB);
  // The figures are those of fb/expected.tsv.
  expect(
    (await viewer.rows("Hottest functions")).map(([name, , , calls]) => [name, calls]),
  ).toEqual([
    ["spin", count(70000)],
    ["work", count(1000)],
    ["main", "1"],
    ["fib", "177"],
  ]);
  await viewer.click("fib");
  expect(await viewer.rows("Callers")).toEqual([
    ["fibutil.c:6", "176"],
    ["mainmain.c:27", "1"],
  ]);
  await viewer.click("Lines");
  expect(
    (await viewer.rows("Blocks"))
      .map(([place, runs]) => [place.match(/\d+:\d+$/)[0], runs])
      .toSorted(),
  ).toEqual([
    ["3:1", "177"],
    ["5:300", "89"],
    ["6:5", "88"],
  ]);
  const text = Array.from({ length: 20 }, (_, line) => `text of line ${line + 1}`).join("\r\n");
  await viewer.open([{ name: "util.c", mimeType: "text/plain", buffer: Buffer.from(text) }]);
  await expect(page.getByRole("row", { name: /text of line 5$/ })).toContainText("89");
});

test("a rejected firmware ELF file can be accepted", async ({ viewer, page }, info) => {
  const elf = readFileSync(CAPTURE[1]);
  // This bit is in the first instruction.
  elf[0x10068] ^= 1;
  const files = [CAPTURE[0], info.outputPath("firmware.elf")];
  writeFileSync(files[1], elf);
  await viewer.open(files);
  await expect(page.locator(".warnings")).toContainText("is another build");
  await viewer.click("Use it anyway");
  await expect(page.locator(".warnings")).toContainText("The names may be wrong");
  const [hottest] = report(files, "--accept-unverified").rows;
  expect((await viewer.rows("Hottest functions"))[0][0]).toBe(hottest.name);
  await expect(page.getByRole("button", { name: "Use it anyway" })).toHaveCount(0);
});
