// Times the built page in Chromium, and prints JSON: npm run bench all|views PROFILE [SYMBOL_FILE...]

import { readFileSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { chromium } from "@playwright/test";
import { chromiumFlags } from "./playwright.config.js";
import { root, run, serve } from "./support.js";

/** Runs in the page. Notes the time from each input event until the view is drawn, and until all is. */
function instrument() {
  const view = document.getElementById("view");
  const watch = (target, options, note) => new MutationObserver(note).observe(target, options);
  for (const type of ["click", "change", "input", "pointerup"]) {
    addEventListener(type, () => (window.timing = { start: performance.now() }), true);
  }
  watch(view, { childList: true }, () => {
    requestAnimationFrame(() =>
      setTimeout(() => (timing.view ??= performance.now() - timing.start)),
    );
  });
  watch(view, { attributeFilter: ["aria-busy"] }, () => {
    if (view.ariaBusy === "false") timing.all = performance.now() - timing.start;
  });
  window.longTasks = [];
  new PerformanceObserver((tasks) => {
    longTasks.push(...tasks.getEntries().map((task) => task.duration));
  }).observe({ type: "longtask" });
}

async function useFlameGraph(page, time) {
  await time("zoom", () => page.locator("#flame").click({ position: { x: 5, y: 50 } }));
  await time("search", () => page.locator("#search").fill("alloc"));
  await time("search by regex", () => page.locator("#search").fill("^(llvm|core)::.*map"));
  await time("end the search", () => page.locator("#search").fill(""));
  await time("invert", () => page.click("#inverted"));
  await time("time range", async () => {
    const { x, y, width } = await page.locator("#overview .track").boundingBox();
    await page.mouse.move(x + 0.1 * width, y + 5);
    await page.mouse.down();
    await page.mouse.move(x + 0.9 * width, y + 5);
    await page.mouse.up();
  });
  await time("one thread", () => page.locator("#thread").selectOption({ index: 1 }));
  await time("all threads", () => page.locator("#thread").selectOption({ index: 0 }));
}

const [which, ...files] = process.argv.slice(2);
const executablePath = process.env.CHROMIUM ?? run("which", "chromium").trim();
const browser = await chromium.launch({ executablePath, args: chromiumFlags });
await serve(resolve(root, "www"), "/", async (address) => {
  const page = await browser.newPage({ viewport: { width: 1600, height: 900 } });
  page.setDefaultTimeout(300_000);
  const fetched = new Set();
  page.context().on("request", (request) => fetched.add(new URL(request.url())));
  const kilobytes = () => {
    const paths = [...fetched].filter((url) => url.href.startsWith(address));
    const files = new Set(paths.map((url) => url.pathname.slice(1) || "index.html"));
    const sizes = [...files].map((file) => gzipSync(readFileSync(resolve(root, "www", file))).length);
    return Math.round(sizes.reduce((sum, size) => sum + size) / 1000);
  };
  await page.goto(address, { waitUntil: "networkidle" });
  const kilobytesBefore = kilobytes();
  await page.evaluate(instrument);
  const steps = [];
  const time = async (name, act) => {
    await page.evaluate(() => (window.timing = {}));
    await act();
    await page.waitForFunction(() => timing.view && timing.all, null, { polling: 100 });
    const [{ view, all }, tasks] = await page.evaluate(() => [timing, longTasks.splice(0)]);
    const [view_ms, all_ms, task_ms] = [view, Math.max(view, all), Math.max(0, ...tasks)].map(
      Math.round,
    );
    steps.push({ name, view_ms, all_ms, task_ms });
  };

  const picker = statSync(files[0]).isDirectory() ? "input[webkitdirectory]" : "#open";
  await time("open", () => page.locator(picker).setInputFiles(files));
  const summary = await page.evaluate(() => document.body.textContent);
  // Playwright's searches by role and text run on the page's thread, and would count as its work.
  const [first, second, ...others] = await page.$$eval("#tabs [id^=tab-]", (tabs) =>
    tabs.map((tab) => [tab.textContent, tab.id]),
  );
  const show = ([name, id]) => time(name, () => page.click(`#${id}`));
  await show(second);
  if (which === "all") await useFlameGraph(page, time);
  for (const tab of [...others, first]) await show(tab);
  const wasmBytes = await page
    .workers()[0]
    .evaluate(async () => (await wasm_bindgen()).memory.buffer.byteLength);
  const downloads = { kilobytesBefore, kilobytes: kilobytes() };
  console.log(JSON.stringify({ steps, summary, wasmBytes, ...downloads }));
});
await browser.close();
