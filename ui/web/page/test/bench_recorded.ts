// Prints, as JSON, how long `dmbpf view` takes over each step on a large recording.
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { show } from "./agreement";
import { drag, inBrowser, setting, settled, urlIn } from "./browser";
import { time } from "./timing";

const dives = Number(setting("DIVES"));
const zoomsADive = 14;

await inBrowser(async (page) => {
  const samples: Record<string, number[]> = {};
  const note = (name: string, value: number) => {
    samples[name] = [...(samples[name] ?? []), value];
  };
  const measure = async (name: string, action: () => Promise<void>) => {
    const { first, final } = await time(page, action);
    note(name, first);
    note(`${name} final`, final);
  };
  const began = performance.now();
  const server = spawn(setting("DMBPF"), ["view", setting("RECORDING")]);
  try {
    await page.goto(await urlIn(server.stderr));
    await page.waitForFunction(() => document.querySelector(".lanes canvas") && document.querySelector(".pairs svg"));
    note("open", performance.now() - began);
    await settled(page);

    // Each dive goes from the whole trace down to single steps, at a place of its own, and brushes on the way.
    for (let dive = 0; dive < dives; dive++) {
      await measure("zoom", () => page.keyboard.press("0"));
      for (let depth = 0; depth < zoomsADive; depth++) {
        await measure("zoom", () => page.keyboard.press("w"));
        if (depth < 3) await measure("zoom", () => page.keyboard.press((dive >> (depth % 2)) & 1 ? "a" : "d"));
        await drag(page, ".lanes .brush", 0.1 + 0.07 * dive, 0.5 + 0.03 * depth, false);
        await measure("brush", () => page.mouse.up());
      }
    }
    await page.waitForFunction(() => !document.querySelector(".findings header")?.textContent?.includes("Reading"), null, {
      timeout: 0,
      polling: 500,
    });
    note("findings", performance.now() - began);

    // Logical time refuses the wide windows of a dive, and lays out the narrow ones.
    await show(page, "Escape");
    await show(page, "2");
    await show(page, "0");
    for (const key of ["l", ..."w".repeat(zoomsADive), ..."dddd"]) {
      const { final } = await time(page, () => page.keyboard.press(key));
      note((await page.locator(".steps .refusal").count()) > 0 ? "steps refused" : "steps", final);
    }

    // The call paths are of the whole trace, and then of a range whose ends cut slices.
    await show(page, "l");
    await show(page, "l");
    await show(page, "0");
    await show(page, "w");
    const press = (selector: string) => page.locator(selector).first().click();
    for (const isRange of [false, true]) {
      if (isRange) await drag(page, ".lanes .brush", 0.31, 0.57);
      await settled(page);
      await measure("paths", () => page.keyboard.press("6"));
      for (const label of ["Count", "Time", "Bytes"]) {
        await measure("paths again", () => press(`.sankey .choice >> text=${label}`));
        await measure("paths again", () => press('.sankey [data-kind="module"] rect'));
        await measure("paths again", () => press(".sankey .chip"));
      }
      for (const _ of ["select", "deselect"]) await measure("paths", () => press('.sankey [data-kind="call"] rect'));
      await show(page, "2");
    }
    note("memory", Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))?.[1]) * 1024);
  } finally {
    server.kill();
  }
  console.log(JSON.stringify(samples));
});
