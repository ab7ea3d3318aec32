// The page under test, served from a sub-path, and the command that it is checked against.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { test as base, expect } from "@playwright/test";
import sirv from "sirv";

export { expect };

export const root = resolve(import.meta.dirname, "../..");
export const fixture = (path) => resolve(root, "tests/fixtures", path);
export const BEFORE = [fixture("render/before.data"), fixture("render/before.elf")];
export const AFTER = [fixture("render/after.data"), fixture("render/after.elf")];

export function run(program, ...args) {
  return execFileSync(program, args, { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
}

/** Runs a subcommand on a profile and its symbol files, as the page is given them. */
export function command(name, [profile, ...symbols], ...options) {
  const given = symbols.flatMap((path) => ["--symbols", path]);
  return run(process.env.PROFCODEC, name, profile, ...given, ...options);
}

export const report = (files, ...options) =>
  JSON.parse(command("report", files, "--json", ...options));
export const share = (weight, whole) => `${((100 * weight) / whole.weight).toFixed(1)}%`;
export const count = (number) => number.toLocaleString("en-US");

/** Serves `folder` below `prefix` on this computer, while `use` runs. */
export async function serve(folder, prefix, use) {
  const files = sirv(folder, { dev: true });
  const server = createServer((request, response) => {
    request.url = request.url.startsWith(prefix) ? `/${request.url.slice(prefix.length)}` : "/none";
    files(request, response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  await use(`http://127.0.0.1:${server.address().port}${prefix}`);
  server.closeAllConnections();
  server.close();
}

class Viewer {
  constructor(page) {
    this.page = page;
  }

  async expectState(state) {
    await expect(this.page.locator("body")).toHaveAttribute("data-state", state);
  }

  /** Waits until the page has drawn all that it was asked to. */
  async settled() {
    await this.page.waitForFunction(
      () =>
        document.body.dataset.state !== "loading" && !document.querySelector("[aria-busy=true]"),
    );
  }

  async open(files, state = "ready") {
    await this.page.locator("#open").setInputFiles(files);
    await this.expectState(state);
    await this.settled();
  }

  /** Drags files or folders from the desktop, as far as the browser can tell. */
  async drop(files, state = "ready") {
    await expect(this.page.locator("body")).toHaveAttribute("data-started");
    const session = await this.page.context().newCDPSession(this.page);
    const data = { items: [], files, dragOperationsMask: 1 };
    for (const type of ["dragEnter", "dragOver", "drop"]) {
      await session.send("Input.dispatchDragEvent", { type, x: 400, y: 400, data });
    }
    await expect(this.page.locator("body")).not.toHaveClass(/dragging/);
    await this.expectState(state);
    await this.settled();
  }

  async click(name) {
    await this.page.getByRole("button", { name, exact: true }).first().click();
    await this.settled();
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await this.settled();
    }
  }

  /** The text of each cell of the table or grid called `name`, without the headings. */
  async rows(name) {
    await this.settled();
    const table = this.page.locator(`:is(table, .grid)[aria-label="${name}"]`);
    await expect(table).toBeAttached();
    return table
      .locator("tbody > tr, .rows > *")
      .evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
  }

  async expectSamples(samples) {
    await expect(this.page.locator("#shown")).toContainText(RegExp(`\\b${count(samples)} sample`));
  }

  /** Returns the path and the content of an export. */
  async export(title) {
    await this.click("Export");
    const download = this.page.waitForEvent("download");
    await this.page.locator("#exports").getByText(title, { exact: true }).click();
    const path = test.info().outputPath((await download).suggestedFilename());
    await (await download).saveAs(path);
    return { path, text: readFileSync(path, "utf8") };
  }
}

export const test = base.extend({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads the pattern
  site: [({}, use) => serve(resolve(root, "www"), "/some/path/", use), { scope: "worker" }],

  /** Fails a test in which the page throws, breaks its policy, or does more than load itself. */
  viewer: async ({ page, site }, use) => {
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("dialog", (dialog) => faults.push(dialog.message()));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.context().on("request", (request) => {
      const isOwn = [site, "blob:", "data:", "file:"].some((own) => request.url().startsWith(own));
      if (!isOwn || request.method() !== "GET" || request.url().includes("?")) {
        faults.push(request.url());
      }
    });
    await page.goto(site);
    await use(new Viewer(page));
    expect(faults).toEqual([]);
  },
});
