import { readFileSync } from "node:fs";

export const chromiumFlags = readFileSync(new URL("chromium-flags.txt", import.meta.url), "utf8")
  .trim()
  .split(/\s+/);

export default {
  outputDir: "../../target/browser-tests",
  reporter: "list",
  timeout: 180_000,
  expect: { timeout: 20_000 },
  workers: 2,
  projects: [
    { name: "page", testIgnore: "packages.spec.js" },
    { name: "packages", testMatch: "packages.spec.js" },
  ],
  use: {
    actionTimeout: 20_000,
    viewport: { width: 1360, height: 800 },
    launchOptions: { executablePath: process.env.CHROMIUM, args: chromiumFlags },
  },
};
