// node board.mjs TASKSTORE MODE: drives the board of ./.tasks in Chromium. SCREENSHOTS names a folder for pictures.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import { fileURLToPath } from "node:url";

import { chromium } from "playwright-core";

const [binary, mode] = process.argv.slice(2);
const taskstore = (...words) => execFileSync(binary, words, { encoding: "utf8" });
const server = spawn(binary, ["--json", "board"], { stdio: ["ignore", "pipe", "inherit"] });
process.on("exit", () => server.kill());
const { url } = JSON.parse((await once(server.stdout, "data"))[0]);

const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
const page = await browser.newPage({ viewport: { width: 1280, height: 640 } });
page.setDefaultTimeout(120_000);
const [fetched, errors] = [[], []];
page.on("request", (request) => fetched.push(request.url()));
page.on("pageerror", (error) => errors.push(error));
page.on("console", (message) => message.type() === "error" && errors.push(message.text()));

const column = (name) => page.getByRole("region", { name });
const show = (view) => page.getByRole("button", { name: view, exact: true }).click();
const shoot = (name) => process.env.SCREENSHOTS && page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png` });

function statusOf(address, headers) {
  return new Promise((resolve) => http.get(address, { headers }, (response) => resolve(response.resume().statusCode)));
}

/** The milliseconds from a claim's answer until the page shows it. */
async function claimAndWatch(agent) {
  const { task } = JSON.parse(taskstore("--json", "--agent", agent, "claim"));
  const start = performance.now();
  await page.waitForFunction((id) => document.querySelector(`.card.running[data-id="${id}"]`), task.id);
  return performance.now() - start;
}

const modes = {
  async small() {
    assert.equal(await statusOf(url), 200);
    assert.equal(await statusOf(new URL("/", url)), 403);
    assert.equal(await statusOf(new URL(`/${"0".repeat(32)}/ask`, url)), 403);
    assert.equal(await statusOf(url, { host: `other.example:${new URL(url).port}` }), 403);
    const write = await fetch(`${url}ask`, { method: "POST", body: '{"create": {"subject": "x"}}' });
    assert.equal((await write.json()).error.code, "forbidden");

    // The fastest of three, since other tests share the machine. A page that only polled would take five seconds.
    await column("Ready").locator(".card").first().waitFor();
    const delays = [await claimAndWatch("one"), await claimAndWatch("two"), await claimAndWatch("three")];
    assert(Math.min(...delays) < 1000, `${delays}`);
    await shoot("columns");

    const { subject } = JSON.parse(taskstore("--json", "show", "odd")).task;
    const shown = subject.replace("\x1b", "\\u{1b}");
    await page.keyboard.press("/");
    await page.keyboard.type("设计");
    await page.waitForFunction(() => document.querySelectorAll(".card").length === 1);
    await page.keyboard.press("Tab");
    await page.keyboard.press("Enter");
    const details = page.getByRole("complementary");
    assert.equal(await details.locator("h2").textContent(), shown);
    assert.match(await details.textContent(), /Checkpoints.*Second note.*First note.*History.*claim by writer/s);
    await page.keyboard.press("Escape");
    await page.waitForFunction(() => document.activeElement.dataset.id === "odd");
    await page.getByRole("searchbox").fill("");

    await show("Graph");
    assert.equal(await page.locator('.task[data-id="odd"] title').textContent(), shown);
    const overflows = (task) => task.getBBox().width > task.querySelector("rect").getBBox().width + 1;
    for (const task of await page.locator(".task").all()) assert(!(await task.evaluate(overflows)));
    await shoot("graph");
    const paper = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await paper();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await paper(), light);
    await show("Timeline");
    await page.locator(".lane", { hasText: "writer" }).getByRole("button", { name: "odd: held" }).click();
    await details.locator("h2").waitFor();
    await shoot("timeline");
    assert.equal(await page.locator("img, b, main script, aside script").count(), 0);
    assert(fetched.every((address) => address.startsWith(url)));

    await page.goto("about:blank");
    await page.addScriptTag({ path: fileURLToPath(import.meta.resolve("@mermaid-js/tiny/dist/mermaid.tiny.js")) });
    const render = async (source) => (document.body.innerHTML = (await globalThis.mermaid.render("chart", source)).svg);
    await page.evaluate(render, taskstore("graph", "--format", "mermaid"));
    assert((await page.locator(".node", { hasText: "设计" }).textContent()).includes(shown.slice(0, 22)));
    assert.equal(await page.locator("img, b").count(), 0);
  },

  /** Prints how long things take. However large the store, the page holds no more than it shows. */
  async large() {
    const timed = async (work) => {
      const start = performance.now();
      await work();
      return Math.round(performance.now() - start);
    };
    const open = await timed(() => page.reload().then(() => column("Waiting").locator(".card").first().waitFor()));
    const claim = Math.round(await claimAndWatch("agent"));
    assert((await page.locator("*").count()) < 2000);
    const search = await timed(async () => {
      await page.getByRole("searchbox").fill("t9999");
      await page.waitForFunction(() => document.querySelectorAll(".card").length === 1);
    });
    const choose = await timed(() => page.locator(".card").click().then(() => page.locator("aside h2").waitFor()));
    await page.keyboard.press("Escape");
    await page.getByRole("searchbox").fill("");
    const graph = await timed(() => show("Graph").then(() => page.locator(".task").first().waitFor()));
    assert((await page.locator("*").count()) < 2000);
    await shoot("large");
    console.log(JSON.stringify({ open, claim, search, choose, graph }));
  },
};
await page.goto(url);
await modes[mode]();
assert.deepEqual(errors, []);
await browser.close();
process.exit(0);
