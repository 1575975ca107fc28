/** The operations. Each only names its request, whether that writes, and the type of its reply. */
import { randomBytes } from "node:crypto";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

import { Connection } from "./connection.js";
import { type ErrorCode, TaskStoreError } from "./errors.js";
import type * as t from "./types.js";

const POLL_INTERVAL_MS = 50;
const FORMATS: t.ToolFormat[] = ["anthropic", "openai", "openai-strict", "mcp"];

type Caller = Omit<t.OpenOptions, "renewLeases"> & { agent: string };

/**
 * One agent's handle on a store.
 *
 * Each operation is one transaction, on disk before it resolves, and rejects with a {@link TaskStoreError} if it is
 * refused. It runs on the calling thread. While the handle is open, timers renew its leases and refresh task files.
 */
export class Store {
  readonly #caller: Caller;
  readonly #connection: Connection;

  private constructor(folder: string, { renewLeases = true, ...identity }: t.OpenOptions) {
    const { agent = "anonymous", token = randomBytes(16).toString("hex") } = identity;
    this.#caller = { ...identity, agent, token };
    this.#connection = new Connection(resolve(folder), JSON.stringify(this.#caller), renewLeases);
  }

  /** Opens the store in `folder`, which is the `.tasks` folder itself. The first change makes it. */
  static async open(folder = ".tasks", options: t.OpenOptions = {}): Promise<Store> {
    return new Store(folder, options);
  }

  /** Refreshes the task files a last time, and leaves the handle's leases to run out. */
  async close(): Promise<void> {
    this.#connection.close();
  }

  /** Refreshes the task files now. Changes are durable without this. */
  async flush(): Promise<void> {
    this.#connection.flush();
  }

  /** The fields of the reply's task become its own. */
  #ask<T>(operation: string, fields: object, effect?: { writes: boolean }): T {
    const { task, ...rest } = this.#connection.execute<{ task?: object }>(operation, fields, effect);
    return { ...task, ...rest } as T;
  }

  /** Creates a task. With an id, a repeat returns the task, and other content is a conflict. */
  async create(subject: string, options: t.CreateOptions = {}): Promise<t.Task> {
    return this.#ask("create", { ...options, subject });
  }

  /** Creates many tasks and edges, in any order, all or nothing. */
  async plan(tasks: t.PlanEntry[], options: { update?: boolean; dryRun?: boolean } = {}): Promise<t.Planned> {
    return this.#ask("plan", { ...options, tasks }, { writes: !options.dryRun });
  }

  /** Changes an unfinished task. */
  async edit(id: string, options: t.EditOptions): Promise<t.Task> {
    return this.#ask("edit", { ...options, id });
  }

  /** Takes the named task, or the first that can start. */
  async claim(target?: string | t.ClaimOptions, options: t.ClaimOptions = {}): Promise<t.Claimed> {
    const { wait = 0, ...fields } = { ...options, ...(typeof target === "string" ? { id: target } : target) };
    const deadline = performance.now() + wait * 1000;
    for (;;) {
      try {
        return this.#ask("claim", fields);
      } catch (error) {
        if (!(error instanceof TaskStoreError && error.details.canWait && performance.now() < deadline)) throw error;
      }
      await sleep(POLL_INTERVAL_MS);
    }
  }

  /** Returns what this handle holds; else claims this agent's own reclaimable task; else claims the next. */
  async resume(options: { lease?: number } = {}): Promise<t.Resumed> {
    const { task, held, heldElsewhere, message, ...handover } = this.#connection.execute<t.Resumed>("resume", options);
    return { task: task && { ...task, ...handover }, held, heldElsewhere, message };
  }

  /** Saves progress on a held task, and renews its lease. */
  async checkpoint(id: string, summary: string, options: t.Versioned & { artifacts?: string[] } = {}): Promise<t.Task> {
    return this.#ask("checkpoint", { ...options, id, summary });
  }

  /** Renews the lease on a held task. */
  async renew(id: string, options: t.Versioned & { lease?: number } = {}): Promise<t.Task> {
    return this.#ask("renew", { ...options, id });
  }

  /** Gives a held task back, with its checkpoint, and adds any blockers. */
  async release(id: string, options: t.Forceable & { blockedBy?: string[] } = {}): Promise<t.Task> {
    return this.#ask("release", { ...options, id });
  }

  /** Completes a held task, or hands it in for review. */
  async complete(
    id: string,
    options: t.Forceable & { result?: string; evidence?: string[] } = {},
  ): Promise<t.Completed> {
    return this.#ask("complete", { ...options, id });
  }

  /** Accepts a task in review. */
  async approve(id: string, options: t.Forceable = {}): Promise<t.Completed> {
    return this.#ask("approve", { ...options, id });
  }

  /** Sends a task in review back. */
  async reject(id: string, reason: string, options: t.Forceable = {}): Promise<t.Task> {
    return this.#ask("reject", { ...options, id, reason });
  }

  /** Marks a held task as failed. */
  async fail(id: string, error: string, options: t.Versioned = {}): Promise<t.Task> {
    return this.#ask("fail", { ...options, id, error });
  }

  /** Makes a failed task pending again, after `delay` seconds. */
  async retry(id: string, options: t.Forceable & { delay?: number } = {}): Promise<t.Task> {
    return this.#ask("retry", { ...options, id });
  }

  /** Sets a pending or held task aside. */
  async pause(id: string, reason: string, options: t.Versioned = {}): Promise<t.Task> {
    return this.#ask("pause", { ...options, id, reason });
  }

  /** Makes a paused task pending again. */
  async unpause(id: string, options: t.Versioned & { answer?: string } = {}): Promise<t.Task> {
    return this.#ask("unpause", { ...options, id });
  }

  /** Gives up an unfinished task. */
  async cancel(id: string, options: t.Versioned & { reason?: string } = {}): Promise<t.Cancelled> {
    return this.#ask("cancel", { ...options, id });
  }

  /** Makes a completed or cancelled task pending again. */
  async reopen(id: string, options: t.Versioned = {}): Promise<t.Reopened> {
    return this.#ask("reopen", { ...options, id });
  }

  /** Removes a task that nobody holds and nothing refers to, and returns it as it was. */
  async delete(id: string, options: t.Versioned = {}): Promise<t.Task> {
    return this.#ask("delete", { ...options, id });
  }

  /** Takes in the text of an export, an `issues.jsonl` or a `tasks.json`, all or nothing. */
  async importTasks(text: string, options: t.ImportOptions = {}): Promise<t.ImportReport> {
    return this.#ask("import", { ...options, files: [{ name: "the text", text }] }, { writes: !options.dryRun });
  }

  /** Every task as JSON Lines, in creation order. */
  async exportTasks(): Promise<string> {
    const { tasks } = this.#connection.execute<{ tasks: object[] }>("export", {}, { writes: false });
    return tasks.map((task) => `${JSON.stringify(task)}\n`).join("");
  }

  /** Checks the store, and names each thing that is wrong with its remedy. */
  async doctor(options: { repair?: boolean } = {}): Promise<t.Diagnosis> {
    return this.#ask("doctor", options, { writes: Boolean(options.repair) });
  }

  /** Removes the finished tasks that nothing unfinished needs, and the history, from `olderThan` days ago or more. */
  async prune(olderThan: number, options: { dryRun?: boolean } = {}): Promise<t.Pruned> {
    return this.#ask("prune", { ...options, olderThan }, { writes: !options.dryRun });
  }

  /** Reads one task. */
  async show(id: string): Promise<t.Task> {
    return this.#ask("show", { id }, { writes: false });
  }

  /** Lists tasks: by default, the first 50 unfinished ones. */
  async list(options: t.ListOptions = {}): Promise<t.TaskList> {
    return this.#ask("list", options, { writes: false });
  }

  /** Lists what `claim` would hand out, in that order. */
  async ready(options: t.PageOptions = {}): Promise<t.TaskList> {
    return this.#ask("ready", options, { writes: false });
  }

  /** Traces what a task waits for, down to the root causes. */
  async why(id: string): Promise<t.Explanation> {
    return this.#ask("why", { id }, { writes: false });
  }

  /** Sums up the store. */
  async status(): Promise<t.Summary> {
    return { ...this.#ask<t.Summary>("status", {}, { writes: false }), store: this.#connection.folder };
  }

  /** Picks tasks and edges to draw: the unfinished ones, or those around `id`. */
  async graph(options: { id?: string; all?: boolean; limit?: number } = {}): Promise<t.Drawing> {
    return this.#ask("graph", options, { writes: false });
  }

  /** Reads the history of changes, oldest first. */
  async log(options: { id?: string; after?: number; limit?: number } = {}): Promise<t.History> {
    return this.#ask("log", options, { writes: false });
  }

  /** The definitions of the tools, to send to a model's API. */
  tools(format: t.ToolFormat = "anthropic", { classic = false } = {}): Record<string, unknown>[] {
    if (!FORMATS.includes(format)) {
      throw new TaskStoreError(
        "invalid_argument",
        `There is no format "${format}".`,
        `Use one of: ${FORMATS.join(", ")}.`,
      );
    }
    const set = classic ? "classic" : "standard";
    return JSON.parse(this.#connection.run(false, ({ tools }) => tools.definitions(set, format, this.#caller.role)));
  }

  /** Calls a tool with the arguments as the model gave them. A refusal is an answer too, for the model to read. */
  async call(name: string, args: unknown = {}): Promise<{ text: string; error?: ErrorCode }> {
    const json = typeof args === "string" ? args : JSON.stringify(args);
    const { text, error } = this.#connection.run(
      true,
      ({ tools }) => tools.call(this.#caller as Parameters<typeof tools.call>[0], name, json),
      (answer) => answer.error === "read-only",
    );
    return { text, error: error?.replaceAll("-", "_") as ErrorCode | undefined };
  }
}
