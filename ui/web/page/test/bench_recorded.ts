// Prints, as JSON, how long `dmbpf view` takes over each step on a large recording.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { drag, inBrowser, setting, settled } from "./browser";
import { time } from "./timing";

const dives = 4;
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
    const [line] = await once(server.stderr, "data");
    await page.goto(/http\S+/.exec(`${line}`)?.[0] ?? `${line}`);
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
    note("memory", Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))?.[1]) * 1024);
  } finally {
    server.kill();
  }
  console.log(JSON.stringify(samples));
});
