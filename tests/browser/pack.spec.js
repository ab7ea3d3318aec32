import { command, expect, fixture, report, share, test } from "./support.js";

const DWARF = [fixture("perf/v72-zstd-dwarf.data"), fixture("perf/work.elf")];

async function expectHottest(viewer, files) {
  const { rows, total } = report(files, "--limit", "3");
  await viewer.expectSamples(total.samples);
  expect((await viewer.rows("Hottest functions")).slice(0, 3)).toEqual(
    rows.map((row) => [row.name, row.module, share(row.self, total), share(row.total, total)]),
  );
}

test("a pack has the figures that the command gives for the recording", async ({ viewer }) => {
  const pack = test.info().outputPath("pack.zip");
  command("pack", DWARF, "-o", pack);
  await viewer.drop([pack]);
  await expectHottest(viewer, DWARF);
  const { text } = await viewer.export("Folded stacks");
  expect(text).toBe(command("convert", DWARF, "--to", "folded"));
});

test("a stored pack has its inlined functions", async ({ viewer }) => {
  const pack = [fixture("symbols/pack-v1.zip")];
  await viewer.drop(pack);
  await expectHottest(viewer, pack);
  expect((await viewer.rows("Hottest functions"))[0][0]).toBe("geometry::wobble<double>");
});

test("the page unwinds once it has the binary", async ({ viewer }) => {
  const [profile, program] = DWARF;
  await viewer.drop([profile]);
  expect((await viewer.export("Folded stacks")).text).not.toContain(";main;");
  await viewer.drop([program]);
  expect((await viewer.export("Folded stacks")).text).toContain(";main;");
});
