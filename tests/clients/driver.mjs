// node driver.mjs MODE ...: uses the package for the Rust tests and the benchmark, on ./.tasks.
import fs from "node:fs";

const start = performance.now();
const { Store, TaskStoreError } = await import("taskstore");

/** The fields that a method takes before its options. */
function positional(operation) {
  const special = { create: ["subject"], plan: ["tasks"], checkpoint: ["id", "summary"], fail: ["id", "error"] };
  if (operation === "prune") return ["olderThan"];
  if (["reject", "pause"].includes(operation)) return ["id", "reason"];
  return special[operation] ?? (["resume", "list", "ready", "status", "log", "doctor"].includes(operation) ? [] : ["id"]);
}

function take(store, step) {
  const names = positional(step.do);
  const options = Object.fromEntries(Object.entries(step.with).filter(([name]) => !names.includes(name)));
  return store[step.do](...names.map((name) => step.with[name]), options);
}

const modes = {
  async scenario(path) {
    for (const step of JSON.parse(fs.readFileSync(path))) {
      const store = await Store.open(".tasks", { agent: step.as, token: step.as, role: step.as.split("-")[0] });
      const reply = await take(store, step).catch((error) => {
        if (!(error instanceof TaskStoreError)) throw error;
        return { error: { code: error.code, ...error.details } };
      });
      console.log(JSON.stringify(reply));
      await store.close();
    }
  },

  async drain(agent) {
    const store = await Store.open(".tasks", { agent });
    for (;;) {
      const { id } = await store.claim({ wait: 600 });
      fs.writeSync(1, `claim ${id}\n`);
      await store.complete(id, { result: agent });
      fs.writeSync(1, `complete ${id}\n`);
    }
  },

  async "time-open"() {
    await (await Store.open()).ready({ limit: 1 });
    console.log(performance.now() - start);
  },

  async "time-steps"() {
    const store = await Store.open();
    for (const step of JSON.parse(fs.readFileSync("steps.json"))) {
      const begin = performance.now();
      await take(store, step);
      console.log(performance.now() - begin);
    }
  },

  async "time-rounds"(rounds) {
    const store = await Store.open();
    await store.status();
    const begin = performance.now();
    for (let round = 0; round < rounds; round++) await store.complete((await store.claim()).id);
    await store.close();
    console.log((performance.now() - begin) / 2 / rounds);
  },
};
await modes[process.argv[2]](...process.argv.slice(3));
