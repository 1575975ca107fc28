// What the Node package adds around the component. Each test has a folder of its own.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { Store } from "taskstore";

import { Descriptor } from "../../host/node/dist/filesystem.js";

const scratch = () => join(fs.mkdtempSync(join(process.cwd(), "project-")), ".tasks");
const file = (folder, id) => JSON.parse(fs.readFileSync(join(folder, `${id}.json`)));

async function eventually(holds) {
  for (let tries = 0; !holds(); tries++) {
    assert.ok(tries < 12_000);
    await sleep(10);
  }
}

test("two stores are open in one process, and two handles on one are two callers", async () => {
  const [one, two] = [scratch(), scratch()];
  const [first, second, namesake] = await Promise.all([one, two, one].map((it) => Store.open(it, { agent: "a" })));
  await first.create("One", { id: "a" });
  await second.create("Two", { id: "a" });
  assert.deepEqual([(await first.claim("a")).subject, (await second.claim()).subject], ["One", "Two"]);
  await assert.rejects(namesake.claim("a"), (error) => error.code === "already_claimed" && error.details.owner === "a");
});

test("an import reports its problems, and an export reads back", async () => {
  const store = await Store.open(scratch());
  const report = await store.importTasks('{"id": 1, "title": "Größe", "dependencies": [2]}', { prefix: "x-" });
  assert.deepEqual([report.created, report.problems[0].ids], [1, ["x-1", "x-2"]]);
  assert.equal((await store.importTasks(await store.exportTasks(), { dryRun: true })).unchanged, 1);
});

test("the graph comes in the order of the work", async () => {
  const store = await Store.open(scratch());
  await store.plan([{ id: "b", subject: "B", blockedBy: ["a"] }, { id: "a", subject: "A" }]);
  assert.deepEqual((await store.graph()).nodes.map((node) => node.id), ["a", "b"]);
  assert.equal((await store.graph({ id: "b", limit: 1 })).omitted, 1);
});

test("a refusal is typed, names a misspelt option, and makes no folder", async () => {
  const folder = scratch();
  const store = await Store.open(folder);
  await assert.rejects(store.claim({ wait: 0.1 }), { name: "TaskStoreError", code: "nothing_ready" });
  await assert.rejects(store.create("x", { blockers: [] }), { code: "invalid_argument", message: /blockers/ });
  await assert.rejects((await Store.open(folder, { agnet: "a" })).status(), { message: /agnet/ });
  assert.ok(!fs.existsSync(folder));
  fs.writeFileSync(folder, "");
  await assert.rejects(Store.open(folder), { code: "unavailable" });
});

test("a waiting claim leaves the event loop free", async () => {
  const store = await Store.open(scratch());
  const claim = store.claim({ wait: 120 });
  await store.create("A", { id: "a" });
  assert.equal((await claim).id, "a");
});

test("leases are renewed and files refreshed in the background, until it is closed", async () => {
  const folder = scratch();
  const store = await Store.open(folder);
  await store.create("A", { id: "a" });
  const first = await store.claim({ lease: 30 });
  await eventually(
    () => fs.existsSync(join(folder, "a.json")) && file(folder, "a").leaseExpiresAt > first.leaseExpiresAt,
  );
  await store.complete("a");
  await store.close();
  assert.equal(file(folder, "a").status, "completed");
  await assert.rejects(store.status(), /closed/);
});

test("no chore writes after a read or a dry run", async () => {
  const folder = scratch();
  const [other, store] = [await Store.open(folder), await Store.open(folder)];
  await other.create("A", { id: "a" });
  await other.close();
  // As a writer leaves them that dies before its task files.
  for (const name of ["a.json", ".store/published"]) fs.rmSync(join(folder, name));
  await store.plan([{ subject: "B" }], { dryRun: true });
  await store.importTasks(await store.exportTasks(), { dryRun: true });
  await store.prune(0, { dryRun: true });
  for (const read of ["doctor", "list", "ready", "status", "graph", "log"]) await store[read]();
  await store.why((await store.show("a")).id);
  await sleep(1500);
  await store.close();
  assert.ok(!fs.existsSync(join(folder, "a.json")));
});

test("an open handle keeps no program alive, and its files are refreshed at exit", () => {
  const folder = scratch();
  const program = `const { Store } = await import(${JSON.stringify(import.meta.resolve("taskstore"))});
    const store = await Store.open(process.argv[1]); await store.create("A", { id: "a" }); await store.claim();`;
  execFileSync(process.execPath, ["--input-type=module", "-e", program, folder], { timeout: 120_000 });
  assert.equal(file(folder, "a").status, "in_progress");
});

test("tools act as a worker and answer whatever they are given", async () => {
  const store = await Store.open(scratch(), { origin: { branch: "main" } });
  assert.equal(store.tools("openai").length, 14);
  assert.equal(store.tools("mcp", { classic: true })[0].name, "create_task");
  assert.equal((await store.call("task_create", { subject: "A", id: "a" })).error, undefined);
  assert.deepEqual(JSON.parse((await store.call("task_claim", "{}")).text).task.origin, { branch: "main" });
  assert.equal((await store.call("task_cancel", { id: "a" })).error, "forbidden");
  assert.equal((await store.call("task_claim")).error, "nothing_ready");
  assert.equal((await store.call("task_get", "{")).error, "invalid_argument");
});

test("no path leads out of the folder", () => {
  const folder = scratch();
  fs.mkdirSync(folder);
  fs.writeFileSync(join(folder, "../secret"), "secret");
  fs.writeFileSync(join(folder, "inside"), "inside");
  fs.symlinkSync("..", join(folder, "up"));
  fs.symlinkSync("../secret", join(folder, "link"));
  const root = new Descriptor(folder, new Set());
  root.openAt({}, "inside", {}, {})[Symbol.dispose]();
  for (const path of ["../secret", join(folder, "../secret"), "up/secret", "link", "up/../secret"]) {
    assert.throws(
      () => root.openAt({ symlinkFollow: true }, path, { create: true }, { write: true }),
      /not-permitted|loop/,
    );
  }
  assert.throws(() => root.renameAt("inside", root, "up/moved"), /not-permitted/);
  assert.throws(() => root.linkAt({}, "up/secret", root, "stolen"), /not-permitted/);
});

test("files are closed, a large commit is read back, and warnings are emitted", async () => {
  const folder = scratch();
  const store = await Store.open(folder);
  await store.create("A", { id: "a", description: "長".repeat(100_000) });
  const open = fs.readdirSync("/proc/self/fd").length;
  for (let round = 0; round < 50; round++) await store.create("x");
  await store.flush();
  assert.ok(fs.readdirSync("/proc/self/fd").length <= open);
  assert.equal((await (await Store.open(folder)).show("a")).description, "長".repeat(100_000));

  fs.writeFileSync(join(folder, "a.json"), "forged");
  const warned = once(process, "warning");
  await store.claim("a");
  await store.flush();
  assert.match((await warned)[0].message, /a.json was not written by this store/);
});
