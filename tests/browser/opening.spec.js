import { readFileSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { chromium } from "@playwright/test";
import puppeteer from "puppeteer-core";
import { chromiumFlags } from "./playwright.config.js";
import { BEFORE, command, count, expect, fixture, report, root, share, test } from "./support.js";

const made = (name, buffer) => ({ name, mimeType: "application/octet-stream", buffer });

test("a dropped recording opens on its hottest functions", async ({ viewer }) => {
  await viewer.expectState("empty");
  await viewer.drop(BEFORE);
  const { rows, total } = report(BEFORE, "--limit", "10");
  expect((await viewer.rows("Hottest functions")).slice(0, 10)).toEqual(
    rows.map((row) => [row.name, row.module, share(row.self, total), share(row.total, total)]),
  );
  expect(rows[0].name).toBe("hit_spheres");
});

test("a binary names the functions whether it comes before or after", async ({ viewer, page }) => {
  const [profile, program] = BEFORE;
  await viewer.drop([profile]);
  const [[name, advice, samples]] = await viewer.rows("Modules without symbols");
  expect([name, samples]).toEqual(["render", "100.0%"]);
  expect(advice).toMatch(/\/opt\/render.*Build id [0-9a-f]{40}/);
  await viewer.drop([program]);
  expect((await viewer.rows("Hottest functions"))[0][0]).toBe("hit_spheres");

  await viewer.click("profcodec");
  await viewer.drop([program], "error");
  await expect(page.getByRole("alert")).toContainText("is an ELF program");
  await viewer.drop([profile]);
  expect((await viewer.rows("Hottest functions"))[0][0]).toBe("hit_spheres");
});

test("a folder opens, dropped or picked", async ({ viewer, page }) => {
  const folder = fixture("perf/v72-threads.dir");
  const { samples } = report([folder]).total;
  await viewer.drop([folder]);
  await viewer.expectSamples(samples);
  await viewer.click("profcodec");
  await page.locator("#open-folder").setInputFiles(folder);
  await viewer.expectState("ready");
  await viewer.expectSamples(samples);
});

test("a compressed and renamed recording opens", async ({ viewer }) => {
  await viewer.open([made("notes.txt", gzipSync(readFileSync(BEFORE[0])))]);
  await viewer.expectSamples(report(BEFORE).total.samples);
});

test("a file that is no profile is described, and harms nothing", async ({ viewer, page }) => {
  await viewer.open(BEFORE);
  await viewer.open([made("trace.json", Buffer.from('{"traceEvents": []}'))], "error");
  await expect(page.getByRole("alert")).toContainText(
    /trace.json.*looks like JSON.*opens.*perf.data/,
  );
  await viewer.click("Dismiss");
  await viewer.click("Functions");
  expect((await viewer.rows("Functions"))[0]).toContain("hit_spheres");
});

test("opening can be cancelled", async ({ viewer, page }) => {
  // The worker never arrives, so the file is still being opened however fast the machine is.
  await page.context().route("**/worker_bg.wasm", () => {}, { times: 1 });
  await page.locator("#open").setInputFiles(BEFORE);
  await expect(page.getByRole("progressbar")).toBeVisible();
  await viewer.click("Cancel");
  await viewer.expectState("empty");
  await page.context().unrouteAll({ behavior: "ignoreErrors" });
  await viewer.open(BEFORE);
});

test("cancelling also stops files that are still being collected", async ({ viewer, page }) => {
  const asked = new Promise((resolve) => page.route("**/example-perf.zip", resolve));
  await expect(page.locator("body")).toHaveAttribute("data-started");
  await page.getByRole("link", { name: "Open an example" }).first().click();
  await viewer.click("Cancel");
  const arrived = page.waitForEvent("requestfinished", (request) => /perf.zip/.test(request.url()));
  await (await asked).continue();
  await arrived;
  await viewer.open([fixture("perf/v72-fp.data")]);
  await expect(page.locator("#file-name")).toHaveText("v72-fp.data");
  await expect(page.getByRole("button", { name: "See what changed" })).toHaveCount(0);
});

test("dragged text is not taken for files", async ({ viewer, page }) => {
  await viewer.open(BEFORE);
  const session = await page.context().newCDPSession(page);
  const { x, y } = await page.getByRole("searchbox").boundingBox();
  const data = { items: [{ mimeType: "text/plain", data: "shade" }], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"]) {
    await session.send("Input.dispatchDragEvent", { type, x: x + 40, y: y + 10, data });
  }
  await expect(page.getByRole("searchbox")).toHaveValue("shade");
});

test("out of memory, the page says so and opens the next file", async ({ site }) => {
  const args = [...chromiumFlags, "--js-flags=--wasm-max-mem-pages=52"];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  const page = await browser.newPage();
  await page.goto(site);
  const long = Buffer.concat([readFileSync(fixture("perf/v72-pipe.data")), Buffer.alloc(4 << 20)]);
  await page.locator("#open").setInputFiles([made("long.data", long)]);
  await expect(page.getByRole("alert")).toContainText("ran out of memory");
  await page.locator("#open").setInputFiles(fixture("perf/v72-stat.data"));
  await expect(page.locator("body")).toHaveAttribute("data-state", "ready");
  await browser.close();
});

test("if the worker dies, the page says so and opens the next file", async ({ viewer, page }) => {
  await viewer.open(BEFORE);
  await page.workers()[0].evaluate(() => {
    setTimeout(() => {
      throw new Error("a fault");
    });
  });
  await expect(page.getByRole("alert")).toContainText(/worker stopped.*a fault/);
  await viewer.open(BEFORE);
});

test("the single file works from disk", async ({ viewer, page }) => {
  await page.goto(pathToFileURL(`${root}/www/pkg/profcodec.html`).href);
  await viewer.open(BEFORE);
  expect((await viewer.rows("Hottest functions"))[0][0]).toBe("hit_spheres");
  expect((await viewer.export("Folded stacks")).text).toContain("worker;render_row;trace");
});

test("under 600 KB comes before the user reaches for a file", async ({ page, site }) => {
  const bodies = [];
  page.on("response", (response) => bodies.push(response.body()));
  await page.goto(site, { waitUntil: "networkidle" });
  const sizes = (await Promise.all(bodies)).map((body) => gzipSync(body).length);
  expect(sizes.length).toBeGreaterThan(3);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(600_000);
});

test("Firefox opens a recording, from a host and from disk", async ({ site }, info) => {
  const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: process.env.FIREFOX,
    // Its own requests to Mozilla end at our server.
    extraPrefsFirefox: {
      "network.proxy.type": 2,
      "network.proxy.failover_direct": false,
      "network.proxy.autoconfig_url": `data:,function FindProxyForURL(){return "PROXY ${new URL(site).host}"}`,
    },
  });
  // Only a long file is streamed, so the records after the pipe's 16-byte header come many times.
  const [pipe, large] = [
    readFileSync(fixture("perf/v72-pipe.data")),
    [info.outputPath("long.data")],
  ];
  writeFileSync(large[0], Buffer.concat([pipe, ...Array(99).fill(pipe.subarray(16))]));
  const { samples } = JSON.parse(command("info", large, "--json"));
  try {
    for (const address of [site, pathToFileURL(`${root}/www/pkg/profcodec.html`).href]) {
      const page = await browser.newPage();
      const shows = (text) =>
        page.waitForFunction((t) => document.body.textContent.includes(t), {}, text);
      await page.goto(address);
      await (await page.$("#open")).uploadFile(...BEFORE);
      await shows("hit_spheres");
      await page.keyboard.press("2");
      await page.waitForFunction(() => document.querySelector("#flame canvas")?.width > 300);
      await (await page.$("#open")).uploadFile(...large);
      await shows(count(samples));
    }
  } finally {
    await browser.close();
  }
});
