/** One instance of the component, with the store's folder, a clock and random numbers, and nothing else. */
import { randomBytes } from "node:crypto";
import fs from "node:fs";

import { instantiate, type ImportObject, type Root } from "../generated/taskstore.js";
import { Descriptor, DirectoryEntryStream } from "./filesystem.js";

const modules = new Map<string, WebAssembly.Module>();

function compiled(name: string): WebAssembly.Module {
  const module =
    modules.get(name) ?? new WebAssembly.Module(fs.readFileSync(new URL(`../generated/${name}`, import.meta.url)));
  modules.set(name, module);
  return module;
}

class Pollable {
  constructor(private readonly nanoseconds: bigint) {}

  /** Only a writer that keeps losing races sleeps, and for 16 ms at most. */
  block(): void {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(this.nanoseconds) / 1e6);
  }
}

/** Stands for whatever the component imports for its command line. */
function denied(): never {
  throw new Error("the component asked for something that it is not given");
}

function random(): bigint {
  return randomBytes(8).readBigUInt64LE();
}

/**
 * jco tries `WebAssembly.promising` on each export. Where that is missing, V8 parses jco's whole module again to word
 * each error, which takes most of 200 ms. One that throws by itself costs nothing.
 */
const globals = { WebAssembly: Object.create(WebAssembly, { promising: { value: denied } }) };

export class Instance {
  readonly exports: Root;
  private readonly open = new Set<number>();

  constructor(folder: string | undefined) {
    const given: Record<string, object> = {
      "wasi:filesystem/types": { Descriptor, DirectoryEntryStream },
      "wasi:filesystem/preopens": {
        getDirectories: () => (folder ? [[new Descriptor(fs.realpathSync(folder), this.open), folder]] : []),
      },
      "wasi:clocks/wall-clock": {
        now: (millis = Date.now()) => ({
          seconds: BigInt(Math.floor(millis / 1e3)),
          nanoseconds: (millis % 1e3) * 1e6,
        }),
      },
      "wasi:clocks/monotonic-clock": {
        now: () => process.hrtime.bigint(),
        subscribeDuration: (nanoseconds: bigint) => new Pollable(nanoseconds),
      },
      "wasi:io/poll": { Pollable },
      "wasi:random/random": { getRandomU64: random },
      "wasi:random/insecure-seed": { insecureSeed: () => [random(), random()] },
    };
    const orDenied = (names: object) => new Proxy(names, { get: (_, name) => Reflect.get(names, name) ?? denied });
    const imports = new Proxy({}, { get: (_, name) => orDenied(given[String(name)] ?? {}) });
    this.exports = instantiate(compiled, imports as ImportObject, undefined, { shim: { globals } });
    this.exports.session.configure({ deferTaskFiles: true, folderOnDemand: true });
  }

  close(): void {
    this.open.forEach((descriptor) => fs.closeSync(descriptor));
    this.open.clear();
  }
}
