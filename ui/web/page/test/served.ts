// Follows a running job of three ranks on a hub, or from a node's list, through every view.
import assert from "node:assert/strict";
import { inBrowser, setting } from "./browser";

const inEachView = [
  '.pairs [data-route="0 → 2"]',
  ".labels >> text=rank 2",
  '.chord [data-route="0 → 2"]',
  ".topology [data-part]",
  ".functions >> text=MPI_Send",
  '.sankey [data-node="MPI_Send"]',
];

await inBrowser(async (page) => {
  await page.goto(setting("URL"));
  const isList = (await page.title()).startsWith("dmbpf: ");
  if (isList) await page.click("td a");
  await page.waitForSelector("main .panel");
  for (const [index, selector] of inEachView.entries()) {
    await page.keyboard.press(`${index + 1}`);
    await page.waitForSelector(selector, { state: "attached" });
  }

  // A hub has single calls only once they are recorded.
  await page.keyboard.press("2");
  await page.waitForSelector("[data-end]");
  const end = Number(await page.getAttribute(".plot", "data-end")) / 1e9;
  await page.waitForFunction((later) => Number(document.querySelector<HTMLElement>(".plot")?.dataset.end) / 1e9 > later, end + 3);
  await page.evaluate((zoom) => location.assign(`#view=timeline&steps=lateness&zoom=${zoom}`), `${end},${end + 0.4}`);
  const offer = page.locator(".refusal button");
  await page.addLocatorHandler(offer, () => offer.click(), { noWaitAfter: true });
  await page.waitForSelector("[data-steps]");
  assert.equal(await page.locator(".steps .labels > div").count(), 3);

  if (isList) {
    await page.click("text=All jobs");
    await page.waitForSelector("td >> text=until_stopped");
  }
});
