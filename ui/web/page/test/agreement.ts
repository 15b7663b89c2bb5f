import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import type { Page } from "playwright-core";
import { setting, settled } from "./browser";

interface Tally {
  count: number;
  bytes: number;
  seconds: number;
  exact: boolean;
  estimated?: boolean;
}

interface Report {
  exact: boolean;
  total: Tally;
  movement: (Tally & { api: string; role: string; sizes: { min_bytes: number; count: number }[] })[];
  flows: { sent_bytes: number; received_bytes: number }[];
  ranks: (Tally & { share: number })[];
  pairs: (Tally & { from: number; to: number; messages: number })[];
  gpu: (Tally & { direction: string; device: number; source_device?: number })[];
  ops: (Tally & { op: string })[];
  sites: Tally[];
  regions: Tally[];
  hardware: { component?: string; meter: string; total?: number }[];
}

export function selectionOf(page: Page): Record<string, string> {
  const flags = ["from", "to", "world", "rank", "pair", "op", "region", "device"];
  return Object.fromEntries([...new URLSearchParams(new URL(page.url()).hash.slice(1))].filter(([name]) => flags.includes(name)));
}

function sumBy<T>(rows: T[], key: (row: T) => string | number, value: (row: T) => number): Record<string, number> {
  const sums: Record<string, number> = {};
  for (const row of rows) sums[key(row)] = (sums[key(row)] ?? 0) + value(row);
  return sums;
}

const figures = ({ bytes, count, seconds }: Tally) => ({ bytes, count, seconds });

/** The named figures of each row of a panel's table. */
function table(page: Page, panel: string): Promise<Record<string, number>[]> {
  return page.$$eval(`.${panel} tbody tr`, (rows) =>
    rows.map((row) =>
      Object.fromEntries([...row.querySelectorAll<HTMLDataElement>("data[data-name]")].map((d) => [d.dataset.name, Number(d.value)])),
    ),
  );
}

/** The value of each shape, by one of its data attributes. */
export function shapes(page: Page, panel: string, key: string, filter = ""): Promise<Record<string, number>> {
  return page.$$eval(
    `.${panel} [data-${key}]${filter}`,
    (all, name) => Object.fromEntries(all.map((shape) => [shape.getAttribute(`data-${name}`), Number(shape.getAttribute("data-value"))])),
    key,
  );
}

export async function show(page: Page, key: string): Promise<void> {
  await page.keyboard.press(key);
  await settled(page);
}

async function checkOverview(page: Page, report: Report): Promise<void> {
  await show(page, "1");
  assert.equal(Number(await page.getAttribute("[data-tile=calls] strong data", "value")), report.total.count);
  assert.equal(Number(await page.getAttribute("[data-tile=time] strong data", "value")), report.total.seconds);
  const sockets = (["sent_bytes", "received_bytes"] as const).map((name) => ({
    bytes: report.flows.reduce((sum, flow) => sum + flow[name], 0),
  }));
  assert.deepEqual(await table(page, "movement"), [...report.movement.map(figures), ...(report.flows.length > 0 ? sockets : [])]);
  assert.deepEqual(
    await table(page, "ranks"),
    report.ranks.map(({ share, count, bytes }) => ({ share, count, bytes })),
  );
  assert.equal((await page.textContent(".selection .badge")) === "Exact", report.exact);
}

async function checkCommunication(page: Page, report: Report): Promise<void> {
  await show(page, "3");
  const route = (pair: Report["pairs"][0]) => `${pair.from} → ${pair.to}`;
  const metrics = { Count: "messages", Time: "seconds", Bytes: "bytes" } as const;
  for (const [label, metric] of Object.entries(metrics)) {
    await page.dispatchEvent(`.pairs .choice >> text=${label}`, "click");
    await settled(page);
    const pairs = sumBy(report.pairs, route, (pair) => pair[metric]);
    assert.deepEqual(await shapes(page, "pairs", "route"), pairs);
    assert.deepEqual(await shapes(page, "chord", "route"), pairs);
  }
  const copy = ({ direction, device, source_device }: Report["gpu"][0]) =>
    ({ host_to_device: `host → GPU ${device}`, device_to_host: `GPU ${device} → host` })[direction] ??
    `GPU ${source_device} → GPU ${device}`;
  assert.deepEqual(
    await shapes(page, "devices", "route"),
    sumBy(report.gpu, copy, (row) => row.bytes),
  );
}

async function checkHardware(page: Page, report: Report): Promise<void> {
  await show(page, "4");
  for (const { component, meter, total } of report.hardware) {
    if (!total || !/_[tr]x$/.test(meter)) continue;
    const shown = Number(await page.getAttribute(`[data-part="${component}"] [data-port=${meter}]`, "data-value"));
    assert.ok(Math.abs(shown / total - 1) < 1e-9, `${component} ${meter}: ${shown} is not ${total}`);
  }
}

async function checkPaths(page: Page, report: Report): Promise<void> {
  await show(page, "6");
  const { "other calls": others = 0, ...calls } = await shapes(page, "sankey", "node", ":is([data-kind=call], [data-kind=other_calls])");
  for (const [name, bytes] of Object.entries(calls)) assert.equal(bytes, report.ops.find(({ op }) => op === name)?.bytes);
  assert.equal(
    Object.values(calls).reduce((sum, bytes) => sum + bytes, others),
    report.total.bytes,
  );
}

async function checkCalls(page: Page, report: Report): Promise<void> {
  await show(page, "5");
  assert.deepEqual(await table(page, "functions"), report.ops.map(figures));
  assert.deepEqual(await table(page, "sites"), report.sites.map(figures));
  assert.deepEqual(await table(page, "regions"), report.regions.map(figures));
  const counts = await page.locator(".functions [data-name=count]").allTextContents();
  for (const [index, { exact, estimated }] of report.ops.entries())
    assert.match(counts[index] ?? "", exact ? /^\d/ : estimated ? /^~/ : /^[≥?]/);
  const buckets = report.movement.flatMap((kind) => kind.sizes);
  assert.deepEqual(
    await shapes(page, "sizes", "size"),
    sumBy(
      buckets,
      (bucket) => bucket.min_bytes,
      (bucket) => bucket.count,
    ),
  );
}

/** Checks that the address selects by exactly these flags, and every view against `report --json` with them. It ends on the last view. */
export async function agrees(page: Page, ...expectedFlags: string[]): Promise<void> {
  await settled(page); // The driver hears of a new address only after the input that caused it.
  const selection = selectionOf(page);
  assert.deepEqual(Object.keys(selection), expectedFlags);
  const flags = Object.entries(selection).map(([name, value]) => `--${name}=${value}`);
  const report: Report = JSON.parse(
    execFileSync(setting("DMBPF"), ["report", "--json", ...flags, setting("RECORDING")], { encoding: "utf8" }),
  );
  assert.ok(report.total.count > 0, `${flags} selects nothing`);
  for (const check of [checkOverview, checkCommunication, checkHardware, checkPaths, checkCalls]) await check(page, report);
}
