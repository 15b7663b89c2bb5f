// Reads a GPU job's recording under a path prefix, through a tunnel that breaks.
import assert from "node:assert/strict";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { agrees, selectionOf, show } from "./agreement";
import { drag, inBrowser, setting, settled } from "./browser";

const direct = new URL(setting("URL"));
const sockets: Socket[] = [];
const tunnel = createServer((near) => {
  const far = connect(Number(direct.port), direct.hostname);
  for (const socket of [near, far]) sockets.push(socket.on("error", () => socket.destroy()).unref());
  near.pipe(far).pipe(near);
});
await once(tunnel.listen(0, "127.0.0.1").unref(), "listening");
const origin = `http://localhost:${(tunnel.address() as AddressInfo).port}`;

await inBrowser(async (page) => {
  const fetched: string[] = [];
  page.on("request", (request) => fetched.push(request.url()));
  await page.goto(`${origin}/node/7/${direct.search}`);
  await agrees(page);

  await page.click(".regions >> text=<img src=x>");
  assert.equal(await page.locator("img, #made").count(), 0);
  await agrees(page, "region");
  await page.goBack();

  for (const socket of sockets) socket.destroy();
  await page.waitForSelector(".liveness >> text=Disconnected");
  await page.keyboard.press("Escape");
  await show(page, "3");
  await page.click('.devices [data-route="host → GPU 2"]');
  await drag(page, ".minimap .brush", 0.1, 0.55);
  await agrees(page, "from", "to", "device");

  await show(page, "Escape");
  await show(page, "4");
  await page.click("[data-part=socket1]");
  await agrees(page, "rank");
  assert.equal(selectionOf(page).rank, "2-3");

  await page.click(".functions th >> text=Function");
  const names = await page.locator(".functions tbody td:first-child").allTextContents();
  assert.deepEqual(names, [...names].sort(new Intl.Collator("en").compare));

  await show(page, "Escape");
  await show(page, "1");
  assert.match((await page.textContent(".accuracy")) ?? "", /not probed in 1 process: sampled/);
  await page.click(".findings >> text=pageable copies");
  assert.equal(selectionOf(page).op, "cuMemcpyHtoDAsync");
  await agrees(page, "from", "to", "rank", "op");

  await page.evaluate(() => location.assign("#view=paths&module=job"));
  await page.waitForSelector(".sankey text >> text=<img src=x>");
  assert.equal(await page.locator("img, #made").count(), 0);

  await page.evaluate(() => location.assign("#view=timeline&steps=lateness"));
  await page.click(".refusal[data-cause=gaps] button");
  await page.waitForSelector("[data-steps]");

  // Rank 0's first copy takes from about 6 to 11 ms.
  await page.evaluate(() => location.assign("#view=timeline&zoom=0.008,0.0085"));
  await settled(page);
  await page.click(".lanes .brush", { position: { x: 300, y: 40 } });
  await page.waitForSelector(".event h2 >> text=cuMemcpyHtoDAsync");
  assert.match(
    (await page.textContent(".event")) ?? "",
    /<img src=x>.*pageable memory.*host to device · GPU 0.*48 MiB.*PCIe into GPU · gpu0~/,
  );
  await page.click("[aria-label='Threads and streams of rank 0']");
  await page.waitForSelector(".labels >> text=thread 1000");

  assert.equal(await page.locator("img, #made").count(), 0);
  assert.equal(fetched.length, 1, `the page is not whole by itself: ${fetched}`);
});
