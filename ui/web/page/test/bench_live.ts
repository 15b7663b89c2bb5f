// Prints, as JSON, how long a call takes to reach the screen. The job makes one for each line that it reads.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { inBrowser, setting, settled, urlIn } from "./browser";

const calls = 30;

await inBrowser(async (page) => {
  const tracer = spawn(setting("DMBPF"), ["run", "--web", "--keep-open=false", "--", ...setting("JOB").split("\n")]);
  const ready = once(tracer.stdout, "data");
  await page.goto(await urlIn(tracer.stderr));
  await ready;
  await setTimeout(1000);
  await settled(page);
  const live: number[] = [];
  for (let call = 0; call < calls; call++) {
    // Uneven pauses keep the calls out of step with the page's refreshes.
    await setTimeout(50 + ((call * 37) % 100));
    const before = await page.getAttribute("[data-tile=calls] data", "value");
    const began = performance.now();
    tracer.stdin.write("\n");
    await page.waitForFunction((old) => document.querySelector("[data-tile=calls] data")?.getAttribute("value") !== old, before);
    live.push(performance.now() - began);
  }
  tracer.stdin.end();
  await once(tracer, "exit");
  console.log(JSON.stringify({ live }));
});
