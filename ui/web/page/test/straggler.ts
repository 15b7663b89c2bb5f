// Reads a real job of 12 ranks, of which rank 1 comes 20 ms late to each of 20 sums.
import assert from "node:assert/strict";
import { agrees, selectionOf, shapes, show } from "./agreement";
import { click, drag, inBrowser, setting, settled } from "./browser";

await inBrowser(async (page) => {
  const texts = (selector: string) => page.locator(selector).allTextContents();
  const inView = async (name: string) => Number(await page.getAttribute(".steps .plot", `data-${name}`));
  await page.goto(`${setting("URL")}#view=timeline`);
  await settled(page);

  await show(page, "l");
  assert.deepEqual([await inView("steps"), await inView("operations")], [20, 20 * 12]);
  const folded = (await texts(".steps .labels > div")).length;
  await click(page, ".steps .opener");
  assert.ok((await texts(".steps .labels > div")).length > folded);

  await click(page, ".timeline .choice >> text=Differential");
  const born = await texts(".latest li");
  const planted = born.filter((text) => text.startsWith("rank 1, before MPI_Allreduce"));
  assert.ok(planted.length > born.length / 2, born.join("\n"));
  await click(page, ".steps .brush");
  await page.waitForSelector(".event h2 >> text=MPI_Allreduce");
  await show(page, "Escape");
  await drag(page, ".steps .brush", 0.25, 0.5);
  await settled(page);
  assert.deepEqual([Object.keys(selectionOf(page)), await inView("steps")], [["from", "to"], 5]);

  await show(page, "Escape");
  await show(page, "1");
  await click(page, ".findings >> text=straggler");
  await agrees(page, "from", "to", "rank", "op");
  assert.equal(await page.getAttribute(".functions [data-name=count]", "value"), "20");
  await show(page, "2");
  assert.deepEqual(await texts(".steps .labels > div:not(.dim)"), ["rank 1"]);
  assert.ok((await texts(".latest li")).every((text) => text.startsWith("rank 1,")));
  await show(page, "l");
  assert.deepEqual(await texts(".lanes .labels > div:not(.dim)"), ["rank 1"]);

  await show(page, "6");
  await click(page, '[data-node="faults"] rect');
  const nodes = await shapes(page, "sankey", "node");
  assert.deepEqual(Object.keys(nodes), ["main", "late_to_collective", "sum", "MPI_Allreduce"]);
  assert.equal(new Set(Object.values(nodes)).size, 1);
  await click(page, '[data-node="MPI_Allreduce"] rect');
  assert.equal(selectionOf(page).op, undefined);
});
