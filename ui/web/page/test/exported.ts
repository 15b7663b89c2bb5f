// Reads the HTML export of the awkward history, whose names look like markup.
import assert from "node:assert/strict";
import { inBrowser, setting } from "./browser";

await inBrowser(async (page) => {
  const fetched: string[] = [];
  page.on("request", (request) => fetched.push(request.url()));
  await page.goto(setting("URL"));
  assert.deepEqual(fetched, [setting("URL")]);
  assert.equal(await page.locator("img, #made, script, [href], [src]").count(), 0);
  assert.ok((await page.locator("td").allTextContents()).includes(setting("MARKUP")));
  assert.ok((await page.locator(".tiles strong").allTextContents()).includes("~50"));
  assert.match(await page.locator("header").innerText(), /Not exact/);
  assert.equal(await page.locator("svg .inexact").textContent(), "0 → 1: ~392 B");
  assert.ok((await page.locator(".bars .inexact").first().boundingBox())?.width);
  for (const width of [1440, 390]) {
    await page.setViewportSize({ width, height: 850 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
});
