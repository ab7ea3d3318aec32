// The packages of `cargo xtask dist`, each used outside the checkout.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { BEFORE, command, expect, report, root, run, serve, test } from "./support.js";

let project;
const write = (name, text) => {
  writeFileSync(join(project, name), text);
  return join(project, name);
};

test.beforeAll(() => {
  project = mkdtempSync(join(tmpdir(), "profcodec-"));
  write("package.json", '{"type": "module"}');
  run("npm", "install", "--prefix", project, "--no-audit", "--no-fund", process.env.PROFCODEC_NPM);
});
test.afterAll(() => rmSync(project, { recursive: true }));

async function opensAt(address, page) {
  await page.goto(address);
  await page.locator("#open").setInputFiles(BEFORE);
  await expect(page.locator("body")).toHaveAttribute("data-state", "ready");
  await expect(page.locator("#view")).toContainText("hit_spheres");
}

test("the unpacked site opens a profile from a sub-path", ({ page }) =>
  serve(process.env.PROFCODEC_SITE, "/tools/profcodec/", (address) => opensAt(address, page)));

test("the single file opens a profile from disk", ({ page }) =>
  opensAt(pathToFileURL(process.env.PROFCODEC_HTML).href, page));

test("the example of the npm package prints the command's figures", () => {
  const readme = readFileSync(join(project, "node_modules/profcodec/README.md"), "utf8");
  const example = write("example.js", readme.match(/```js\n(.*?)```/s)[1]);
  const rows = report(BEFORE, "--limit", "10").rows.map((row) => `${row.samples} ${row.name}\n`);
  expect(run("node", example, ...BEFORE)).toBe(rows.join(""));
});

test("in Node the package reads by ranges, filters, converts and refuses", async () => {
  const { open } = await import(pathToFileURL(write("index.js", 'export * from "profcodec";')));
  const profile = open(
    BEFORE.map((name) => {
      const data = readFileSync(name);
      return { name, size: data.length, read: (at, length) => data.subarray(at, at + length) };
    }),
  );
  const figures = ({ rows }) => rows.map((row) => [row.name, row.self, row.total]);
  expect(profile.summary().samples).toBe(JSON.parse(command("info", BEFORE, "--json")).samples);
  expect(figures(profile.report("line", { search: "enters_box" }))).toEqual(
    figures(report(BEFORE, "--by", "line", "--search", "enters_box")),
  );
  expect(Buffer.from(profile.convert("folded")).toString()).toBe(
    command("convert", BEFORE, "--to", "folded"),
  );
  expect(() => profile.report("function", { pid: 1 })).toThrow(/no field called pid/);
  expect(() => open([{ name: "notes", data: Buffer.from("hello") }])).toThrow(/not a profile/);
  expect(() => open(["perf.data"])).toThrow(/a file is/);
});

test("the package opens a profile in another page", ({ page }) =>
  serve(project, "/", async (address) => {
    write("index.html", "<title>Another page</title>");
    await page.goto(address);
    const files = BEFORE.map((name) => [name, [...readFileSync(name)]]);
    const hottest = await page.evaluate(async (files) => {
      const { open } = await import("./node_modules/profcodec/browser.js");
      const profile = open(files.map(([name, data]) => ({ name, data: new Uint8Array(data) })));
      return profile.report().rows[0].name;
    }, files);
    expect(hottest).toBe(report(BEFORE).rows[0].name);
  }));

test("the package's types accept right use and refuse wrong use", () => {
  write(
    "use.ts",
    `import { open, type Report } from "profcodec";
    const profile = open([{ name: "perf.data", data: new Uint8Array() }]);
    export const table: Report = profile.report("thread", { cpus: [0] });
    export const lost: number = profile.summary().lost;
    // @ts-expect-error
    profile.convert("gif");`,
  );
  const compilerOptions = { strict: true, noEmit: true, module: "nodenext", lib: ["esnext", "dom"] };
  const config = write("tsconfig.json", JSON.stringify({ compilerOptions, files: ["use.ts"] }));
  expect(run(join(root, "tests/browser/node_modules/.bin/tsc"), "--project", config)).toBe("");
});
