// Reads a comparison of two LAMMPS runs with a third that sends more, and whose name looks like markup.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { shapes, show } from "./agreement";
import { click, inBrowser, setting, settled } from "./browser";

interface Row {
  scope: string;
  name: string;
  measure: string;
  verdict: string;
  baseline: { mean: number };
  candidate: { mean: number };
}

const { rows }: { rows: Row[] } = JSON.parse(readFileSync(join(dirname(setting("RECORDING")), "comparison.json"), "utf8"));

function bytes(name: string): [number, number] {
  const row = rows.find((other) => other.name === name && other.measure === "bytes");
  assert.ok(row, name);
  return [row.baseline.mean, row.candidate.mean];
}

await inBrowser(async (page) => {
  const names = () => page.locator(".rows td.wide").allTextContents();
  await page.goto(setting("URL"));
  await settled(page);
  assert.equal(Number(await page.textContent("[data-tile=changed] strong")), rows.filter((row) => row.verdict === "changed").length);
  assert.deepEqual(await page.locator(".runs td.wide").allTextContents(), ["first", "second", "<img src=x>"]);
  const distances = await shapes(page, "distances", "route");
  assert.ok(distances["1 → 2"] === 0 && (distances["1 → 3"] ?? 0) > 0.2, JSON.stringify(distances));
  await click(page, ".rows .choice >> text=Paths");
  assert.match((await names())[0] ?? "", /^MPI_\w+ ‹ LAMMPS_NS::/);

  await show(page, "2");
  const growth = (name: string) => bytes(name)[1] - bytes(name)[0];
  assert.deepEqual(await shapes(page, "differences", "route"), { "0 → 1": growth("mpi 0 → 1"), "1 → 0": growth("mpi 1 → 0") });
  await click(page, '.differences [data-route="1 → 0"]');
  assert.deepEqual(await names(), ["mpi 1 → 0"]);

  await show(page, "3");
  await click(page, '[data-node^="liblammps"] > rect');
  assert.equal(await page.getAttribute('[data-node$="CommBrick::forward_comm"]', "data-verdict"), "changed");
  assert.equal(await page.locator(".sankey .boxes").count(), await page.locator("[data-node]").count());
  const [before, after] = bytes("MPI_Send");
  assert.equal(Math.round((await shapes(page, "sankey", "node")).MPI_Send ?? 0), Math.round((2 * before + after) / 3));
  await click(page, '[data-node="MPI_Send"] > rect');
  assert.deepEqual(new Set((await names()).map((name) => name.split(" ")[0])), new Set(["MPI_Send"]));
  assert.equal(await page.locator("img").count(), 0);
});
