// OProfile and FB in the page, against the figures of opreport and of fb/expected.tsv.

import { mkdirSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { count, expect, fixture, run, test } from "./support.js";

const ALL = fixture("oprofile/all.tar.gz");

/** The samples of each named function, from one column of a report of opreport's. */
function opreport(name, column = 0) {
  const lines = run("tar", "-xzOf", ALL, "--wildcards", `*reports/${name}.txt`).split("\n");
  const rows = lines.filter((line) => /^\d.* \w+$/.test(line)).map((line) => line.split(/\s+/));
  const sampled = rows.filter((row) => row[column] !== "0");
  return Object.fromEntries(sampled.map((row) => [row.at(-1), row[column]]));
}

async function namedFunctions(viewer) {
  await viewer.click("Functions");
  const rows = (await viewer.rows("Functions")).map(([, , samples, name]) => [name, samples]);
  await viewer.click("Summary");
  return Object.fromEntries(rows.filter(([name]) => /^\w/.test(name)));
}

test("a dropped OProfile folder has opreport's figures for each thread", async ({
  viewer,
}, info) => {
  const folder = info.outputPath("unpacked");
  mkdirSync(folder);
  run("tar", "-xzf", ALL, "-C", folder);
  await viewer.drop(["sessions/separated", "root"].map((path) => resolve(folder, path)));
  expect(await namedFunctions(viewer)).toEqual(opreport("separated.l-merged"));
  await viewer.click("demo (27145)");
  expect(await namedFunctions(viewer)).toEqual(opreport("separated.l-by-tid", 2));
});

test("a dropped OProfile archive has opreport's figures for each session", async ({
  viewer,
  page,
}) => {
  await viewer.drop([fixture("oprofile/oparchive.tar.gz")]);
  expect(await namedFunctions(viewer)).toEqual(opreport("separated.l-merged"));
  await viewer.click("hot_leaf");
  const byCaller = {};
  for (const [site, samples] of await viewer.rows("Callers")) {
    const caller = site.replace(/demo\.c:\d+$/, "");
    byCaller[caller] = (byCaller[caller] ?? 0) + Number(samples);
  }
  expect(byCaller).toEqual({ parent_a: 134, parent_b: 53, main: 22 });

  await page.getByLabel("Session").selectOption({ index: 1 });
  await viewer.expectSamples(1613);
  expect(await namedFunctions(viewer)).toEqual(opreport("nopie-flat.l"));
});

test("a dropped FB file has every block of its table", async ({ viewer }) => {
  const table = readFileSync(fixture("fb/expected.tsv"), "utf8").trim().split("\n");
  const records = (kind) => table.map((row) => row.split("\t")).filter((row) => row[0] === kind);
  await viewer.drop([fixture("fb/i386-le.cfb")]);
  for (const [, index, , name, , start] of records("proc")) {
    await viewer.click("Summary");
    await viewer.click(name);
    await viewer.click("Lines");
    const blocks = records("bb").filter((block) => block[2] === index);
    expect(await viewer.rows("Blocks")).toEqual(
      blocks.map(([, , , , , line, column, runs]) => [
        `${Number(start) + Number(line)}:${column}`,
        count(Number(runs)),
      ]),
    );
  }
});
