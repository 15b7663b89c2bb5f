import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { chromium, type Page } from "playwright-core";

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set; the Go test or benchmark that starts this script sets it`);
  return value;
}

/** Waits for the URL among dmbpf's notes, which may follow others. */
export async function urlIn(notes: Readable): Promise<string> {
  const before: string[] = [];
  for await (const line of createInterface(notes)) {
    const [url] = /http\S+/.exec(line) ?? [];
    if (url) return url;
    before.push(line);
  }
  throw new Error(`dmbpf printed no URL:\n${before.join("\n")}`);
}

/** Runs a script on a blank page of the system's Chromium. Any error in the page fails it. */
export async function inBrowser(script: (page: Page) => Promise<void>): Promise<void> {
  const browser = await chromium.launch({ executablePath: setting("CHROMIUM"), args: ["--disable-gpu"] });
  try {
    const page = await browser.newPage({ viewport: { width: 1440, height: 850 } });
    page.setDefaultTimeout(60_000);
    const errors: string[] = [];
    page.on("pageerror", (error) => errors.push(error.stack ?? error.message));
    page.on("console", (message) => message.text().includes("Content Security Policy") && errors.push(message.text()));
    await script(page);
    if (errors.length > 0) throw new Error(errors.join("\n"));
  } finally {
    await browser.close();
  }
}

/** Waits until every view shows the final answer to what is selected now. */
export async function settled(page: Page): Promise<void> {
  await page.waitForFunction(async () => {
    const frame = () => new Promise(requestAnimationFrame);
    do {
      await frame();
      await frame();
    } while (!document.querySelector("main .panel") || document.querySelector("[data-state=waiting], [data-state=draft]"));
    return true;
  });
}

/** Drags over an element, between two parts of its width. It stops before the release if asked to. */
export async function drag(page: Page, selector: string, from: number, to: number, release = true): Promise<void> {
  const box = await page.locator(selector).first().boundingBox();
  if (!box) throw new Error(`${selector} is not visible`);
  await page.mouse.move(box.x + from * box.width, box.y + 8);
  await page.mouse.down();
  await page.mouse.move(box.x + to * box.width, box.y + 8, { steps: 2 });
  if (release) await page.mouse.up();
}

/** Clicks the first match, and waits for what that asks. */
export async function click(page: Page, selector: string): Promise<void> {
  await page.locator(selector).first().click();
  await settled(page);
}
