import type { Page } from "playwright-core";

/**
 * Times an action in milliseconds, from its last input event to the frame after the one in
 * which every view has answered, and to that in which no view is a draft any more.
 */
export async function time(page: Page, action: () => Promise<void>): Promise<{ first: number; final: number }> {
  const watch = await page.evaluateHandle(() => {
    const frame = () => new Promise<void>((done) => requestAnimationFrame(() => setTimeout(done)));
    const until = async (selector: string) => {
      do await frame();
      while (document.querySelector(selector));
      return performance.now();
    };
    const input = new Promise<Event>((done) => {
      for (const type of ["keydown", "pointerup"]) addEventListener(type, done, { once: true });
    });
    const times = input.then(async ({ timeStamp }) => {
      const first = await until("[data-state=waiting]");
      const final = document.querySelector("[data-state=draft]") ? await until("[data-state=waiting], [data-state=draft]") : first;
      return { first: first - timeStamp, final: final - timeStamp };
    });
    return { times };
  });
  await action();
  return watch.evaluate(({ times }) => times);
}
