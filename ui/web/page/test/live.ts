// Follows a real MPI job, stops it, and then compares every view with the report.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { agrees, selectionOf, show } from "./agreement";
import { drag, inBrowser, setting, settled } from "./browser";

const callsTile = "[data-tile=calls] strong data";

await inBrowser(async (page) => {
  const calls = async () => Number(await page.getAttribute(callsTile, "value"));
  const callsPass = (count: number) =>
    page.waitForFunction(([tile, least]) => Number(document.querySelector(tile)?.getAttribute("value")) > least, [
      callsTile,
      count,
    ] as const);
  await page.goto(setting("URL"));
  await callsPass(1000);
  const drawn = await page.getAttribute(".plot", "data-end");
  // This many fill several slices of the outline.
  await callsPass((await calls()) + 15_000);
  assert.notEqual(await page.getAttribute(".plot", "data-end"), drawn);

  await show(page, "p");
  assert.match((await page.textContent(".liveness")) ?? "", /Paused/);
  const paused = await calls();
  await page.keyboard.press("p");
  await callsPass(paused);

  writeFileSync(join(dirname(setting("RECORDING")), "stop"), "");
  await page.waitForSelector(".liveness >> text=Finished");
  await agrees(page);
  assert.equal(await page.locator(".regions").count(), 0);

  await show(page, "2");
  await page.keyboard.press("0");
  await settled(page);
  await drag(page, ".lanes .brush", 0.6, 0.8);
  await agrees(page, "from", "to");
  await page.click(".functions >> text=MPI_Send");
  await agrees(page, "from", "to", "op");
  await show(page, "3");
  assert.equal(await page.locator(".devices").count(), 0);
  await page.click('.pairs [data-route="1 → 3"]');
  await agrees(page, "from", "to", "pair", "op");

  await show(page, "Escape");
  await show(page, "2");
  await page.click(".labels >> text=rank 2");
  await page.reload();
  await agrees(page, "rank");
  assert.equal(selectionOf(page).rank, "2");

  await show(page, "Escape");
  await show(page, "2");
  while (!(await page.locator("[data-spans]:not([data-arrows='0'])").count())) await show(page, "w");
});
