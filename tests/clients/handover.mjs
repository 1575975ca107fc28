// node handover.mjs BINARY sdk|client: a hand-over through either generation of the official TypeScript client.
// Prints the protocol revision that was spoken.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

const [binary, flavour] = process.argv.slice(2);
const modules = {
  sdk: ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/stdio.js"],
  client: ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"],
};
const [{ Client }, { StdioClientTransport }] = await Promise.all(modules[flavour].map((name) => import(name)));
let revision;

async function connect(agent) {
  const transport = new StdioClientTransport({ command: binary, args: ["mcp", "--agent", agent, "--lease", "30"] });
  const client = new Client({ name: "handover", version: "0" }, { versionNegotiation: { mode: "auto" } });
  transport.setProtocolVersion = (negotiated) => (revision = negotiated);
  await client.connect(transport);
  const call = async (name, args = {}) => {
    const result = await client.callTool({ name, arguments: args });
    const reply = JSON.parse(result.content[0].text);
    assert.equal(Boolean(result.isError), "error" in reply);
    return reply;
  };
  return { client, call, pid: transport.pid };
}

const first = await connect("first");
assert.equal((await first.client.listTools()).tools.length, 14);
const tasks = [
  { id: "api", subject: "Build the API", blockedBy: ["schema"] },
  { id: "schema", subject: "Design the schema" },
];
assert.equal((await first.call("task_plan", { tasks })).total, 2);
assert.equal((await first.call("task_claim")).task.id, "schema");
assert.deepEqual((await first.call("task_complete", { id: "schema", result: "Two tables" })).unblocked, ["api"]);
await first.call("task_claim");
await first.call("task_checkpoint", { id: "api", summary: "GET works; POST next", artifacts: ["api.ts"] });
process.kill(first.pid, "SIGKILL");

const second = await connect("second");
let claimed = await second.call("task_claim", { id: "api" });
assert.equal(claimed.error.code, "already_claimed");
for (let seconds = 0; claimed.error && seconds < 120; seconds++) {
  await sleep(1000);
  claimed = await second.call("task_claim");
}
assert.equal(claimed.task.checkpoint, "GET works; POST next");
assert.deepEqual([claimed.previousOwner, claimed.blockers[0].result], ["first", "Two tables"]);
await second.call("task_complete", { id: "api" });
console.log(revision);
await second.client.close();
