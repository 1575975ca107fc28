/** Keeps an instance on the store's folder, and does the chores that fall due between calls. */
import fs from "node:fs";

import type { Root } from "../generated/taskstore.js";
import { fromJson, TaskStoreError, unavailable } from "./errors.js";
import * as folders from "./folder.js";
import { Instance } from "./instance.js";

const FLUSH_DELAY_MS = 50;
const RENEWAL_INTERVAL_MS = 1000;

/** Those whose task files lag, to be refreshed if the program ends first. */
const unflushed = new Set<Connection>();
process.on("exit", () => unflushed.forEach((connection) => quietly(() => connection.flush())));

/** Work for later. Its timer keeps no program alive, and a loop of calls that starves the timer does it instead. */
class Chore {
  private timer?: NodeJS.Timeout;
  private due = Infinity;

  constructor(
    private readonly delay: number,
    private readonly work: () => void,
  ) {}

  schedule(): void {
    if (this.timer) return;
    this.due = performance.now() + this.delay;
    this.timer = setTimeout(() => this.run(), this.delay).unref();
  }

  cancel(): void {
    clearTimeout(this.timer);
    [this.timer, this.due] = [undefined, Infinity];
  }

  runIfDue(): void {
    if (this.due <= performance.now()) this.run();
  }

  private run(): void {
    this.cancel();
    quietly(this.work);
  }
}

export class Connection {
  private instance?: Instance;
  private hasFolder = false;
  private isClosed = false;
  private readonly flushing = new Chore(FLUSH_DELAY_MS, () => this.flush());
  private readonly renewing = new Chore(RENEWAL_INTERVAL_MS, () => {
    // Only a later write can make the caller a holder again.
    if (this.execute<{ leases: unknown[] }>("keep_alive", {}).leases.length === 0) this.renewing.cancel();
  });

  constructor(
    readonly folder: string,
    private readonly caller: string,
    private readonly renewsLeases: boolean,
  ) {
    this.call(false, () => {});
  }

  /** Only a request that `writes` is followed by chores, which may write too. */
  execute<T>(operation: string, fields: object, { writes = true } = {}): T {
    const request = JSON.stringify({ [operation]: fields });
    const execute = ({ session }: Root): string | TaskStoreError => {
      try {
        return session.execute(this.caller, request);
      } catch (error) {
        // jco throws the error of a result too, as a payload. Anything else is a trap.
        const { payload } = error as { payload?: string };
        if (payload === undefined) throw error;
        return fromJson(payload);
      }
    };
    const reply = this.run(writes, execute, (it) => typeof it !== "string" && it.code === "read_only");
    if (typeof reply !== "string") throw reply;
    return JSON.parse(reply);
  }

  run<T>(writes: boolean, call: (exports: Root) => T, isReadOnly: (outcome: T) => boolean = () => false): T {
    if (this.isClosed) throw new Error("the store is closed");
    this.renewing.runIfDue();
    this.flushing.runIfDue();
    if (writes) {
      unflushed.add(this);
      this.flushing.schedule();
      if (this.renewsLeases) this.renewing.schedule();
    }
    let outcome = this.call(writes, call);
    // The component has found something to store. Until now, a refusal has left no folder behind.
    if (isReadOnly(outcome) && !this.hasFolder) {
      folders.make(this.folder);
      outcome = this.call(writes, call);
    }
    if (!writes) this.reportWarnings();
    return outcome;
  }

  flush(): void {
    this.flushing.cancel();
    if (!unflushed.delete(this)) return;
    this.call(false, ({ session }) => session.flush());
    this.reportWarnings();
  }

  close(): void {
    this.isClosed = true;
    this.renewing.cancel();
    try {
      this.flush();
    } finally {
      this.dropInstance();
    }
  }

  /** After a trap the instance is dropped, and the next call gets a fresh one. */
  private call<T>(writes: boolean, call: (exports: Root) => T): T {
    let hasStarted = false;
    try {
      if (!this.instance || this.hasFolder !== fs.existsSync(this.folder)) {
        this.dropInstance();
        this.hasFolder = folders.prepare(this.folder);
        this.instance = new Instance(this.hasFolder ? this.folder : undefined);
      }
      hasStarted = true;
      return call(this.instance.exports);
    } catch (error) {
      this.dropInstance();
      if (error instanceof TaskStoreError) throw error;
      throw unavailable(`Cannot use ${this.folder}: ${(error as Error).message}`, writes && hasStarted);
    }
  }

  private dropInstance(): void {
    this.instance?.close();
    this.instance = undefined;
  }

  private reportWarnings(): void {
    this.call(false, ({ session }) => session.takeWarnings()).forEach(warn);
  }
}

/** For work that nobody is waiting for. */
function quietly(chore: () => void): void {
  try {
    chore();
  } catch (error) {
    warn(`Leases or task files were not refreshed. ${(error as Error).message}`);
  }
}

function warn(warning: string): void {
  process.emitWarning(warning, "TaskStoreWarning");
}
