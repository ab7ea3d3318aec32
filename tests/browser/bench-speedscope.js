// Prints the milliseconds that speedscope takes to draw a file: npm run bench-speedscope FILE

import { resolve } from "node:path";
import { chromium } from "@playwright/test";
import { chromiumFlags } from "./playwright.config.js";
import { run, serve } from "./support.js";

const executablePath = process.env.CHROMIUM ?? run("which", "chromium").trim();
const browser = await chromium.launch({ executablePath, args: chromiumFlags });
const release = resolve(import.meta.dirname, "node_modules/speedscope/dist/release");
await serve(release, "/", async (address) => {
  const page = await browser.newPage();
  page.setDefaultTimeout(300_000);
  await page.route(
    (url) => !url.href.startsWith(address),
    (route) => route.abort(),
  );
  await page.goto(address);
  const start = performance.now();
  await page.locator("input[type=file]").setInputFiles(process.argv[2]);
  await page.getByText("Sandwich").waitFor();
  console.log(Math.round(performance.now() - start));
});
await browser.close();
