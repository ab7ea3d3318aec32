// The Live view, on a stand-in for Web Serial that QEMU feeds. No real port is opened.

import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, fixture, report, test } from "./support.js";

const ELF = fixture("firmware/stream-v1/firmware.elf");

/** Runs in the page. */
function plugIn() {
  const port = {
    async open(options) {
      if (window.isClosed === false) throw new DOMException("Already open.", "InvalidStateError");
      window.isClosed = false;
      window.baudRate = options.baudRate;
      const start = (controller) => {
        window.send = (bytes) => controller.enqueue(new Uint8Array(bytes));
        // As on a real port, a line error ends one stream and starts another.
        window.garble = () => {
          port.readable = new ReadableStream({ start });
          controller.error(new DOMException("", "FramingError"));
        };
      };
      port.readable = new ReadableStream({ start });
    },
    async setSignals(signals) {
      window.signals = signals;
      throw new DOMException("The port has no modem control lines.", "NetworkError");
    },
    async close() {
      await new Promise((wake) => setTimeout(wake));
      window.isClosed = !port.readable.locked;
    },
  };
  Object.defineProperty(navigator, "serial", { value: { requestPort: async () => port } });
}

test("a board's flame graph grows, and its capture can be saved", async ({
  viewer,
  page,
}, info) => {
  const uart = info.outputPath("uart");
  writeFileSync(uart, "");
  const options = "-M mps2-an386 -display none -monitor none -nic none -icount shift=5,sleep=off";
  const semihosting = ["-semihosting-config", "enable=on,target=native"];
  const files = ["-serial", `file:${uart}`, "-kernel", ELF];
  const qemu = spawn("qemu-system-arm", [...options.split(" "), ...semihosting, ...files], {
    stdio: "ignore",
  });
  let sent = 0;
  const relay = async (length) => {
    while (readFileSync(uart).length < sent + length) await sleep(50);
    const bytes = [...readFileSync(uart).subarray(sent, sent + length)];
    sent += length;
    await page.evaluate((bytes) => send(bytes), bytes);
    writeFileSync(info.outputPath("so-far.bin"), readFileSync(uart).subarray(0, sent));
    await viewer.expectSamples(report([info.outputPath("so-far.bin")]).total.samples);
  };
  try {
    await page.evaluate(plugIn);
    await expect(page.locator("body")).toHaveAttribute("data-started");
    await viewer.click("Live…");
    await page.getByLabel("Baud rate").fill("921600");
    await viewer.click("Choose a port");
    await expect(page.locator("#live")).toContainText("Waiting for samples");
    await relay(4000);
    await viewer.drop([ELF]);
    await page.evaluate(() => garble());
    await relay(6000);
  } finally {
    qemu.kill();
  }
  const boxes = await viewer.rows("Widest boxes of the flame graph");
  expect(boxes.map(([name]) => name).join()).toContain("demo::");

  await viewer.click("Stop");
  await expect(page.locator("#live")).toContainText("Stopped");
  expect(await page.evaluate(() => [baudRate, isClosed])).toEqual([921600, true]);
  const download = page.waitForEvent("download");
  await viewer.click("Save capture");
  expect(readFileSync(await (await download).path())).toEqual(readFileSync(uart).subarray(0, sent));
});

test("an open port can be chosen again, with another baud rate", async ({ viewer, page }) => {
  await page.evaluate(plugIn);
  await expect(page.locator("body")).toHaveAttribute("data-started");
  for (const baud of [9600, 921600]) {
    await viewer.click("Live…");
    await page.getByLabel("Baud rate").fill(`${baud}`);
    await viewer.click("Choose a port");
    await expect.poll(() => page.evaluate(() => window.baudRate)).toBe(baud);
  }
  await expect
    .poll(() => page.evaluate(() => window.signals))
    .toEqual({ dataTerminalReady: true, requestToSend: true });
  await expect(page.locator("#live")).toContainText("Waiting for samples");
});

test("a refusal to list the ports is shown, and choosing none is not", async ({ viewer, page }) => {
  await page.evaluate(() => {
    const names = ["NotFoundError", "SecurityError"];
    const requestPort = async () => {
      throw new DOMException(`It is a ${names[0]}.`, names.shift());
    };
    Object.defineProperty(navigator, "serial", { value: { requestPort } });
  });
  await expect(page.locator("body")).toHaveAttribute("data-started");
  await viewer.click("Live…");
  await viewer.click("Choose a port");
  await viewer.expectState("empty");
  await viewer.click("Choose a port");
  await expect(page.getByRole("alert")).toContainText("It is a SecurityError.");
});

test("a browser without Web Serial is pointed to the command", async ({ viewer, page }) => {
  await page.evaluate(() => delete Navigator.prototype.serial);
  await expect(page.locator("body")).toHaveAttribute("data-started");
  await viewer.click("Live…");
  await expect(page.getByRole("dialog").getByText("profcodec capture")).toBeVisible();
});
