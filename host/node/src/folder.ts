/** The store's folder. This package makes it, empty, and never writes in it. */
import fs from "node:fs";
import { dirname, join } from "node:path";

import { TaskStoreError, unavailable } from "./errors.js";

/** Linux's numbers for NFS, SMB, SMB2, CIFS, two of AFS, Coda, Ceph, Lustre and GPFS. */
const NETWORK = [
  0x6969, 0x517b, 0xfe534d42, 0xff534d42, 0x5346414f, 0x6b414653, 0x73757245, 0xc36400, 0xbd00bd0, 0x47504653,
];

export function make(folder: string): void {
  try {
    fs.mkdirSync(folder, { recursive: true });
  } catch (cause) {
    const { code = "", message } = cause as NodeJS.ErrnoException;
    if (!["EACCES", "EPERM", "EROFS"].includes(code)) throw unavailable(`Cannot make ${folder}: ${message}`);
    throw new TaskStoreError(
      "read_only",
      `Cannot make ${folder}: ${message}.`,
      "Get write access there, or name another folder.",
    );
  }
}

/** Whether the folder exists. If so, does for it what the component cannot do from inside. */
export function prepare(folder: string): boolean {
  const stat = fs.statSync(folder, { throwIfNoEntry: false });
  if (!stat) return false;
  if (!stat.isDirectory()) throw unavailable(`${folder} is not a folder`);
  if (process.platform === "linux" && NETWORK.includes(fs.statfsSync(folder).type >>> 0)) {
    const hint = "Keep the store on a local disk. Sharing between machines takes a database such as PostgreSQL.";
    throw unavailable(`${folder} is on a network file system`, false, hint);
  }
  // Whoever made the folder may not have synced the names that lead to it.
  if (!fs.existsSync(join(folder, ".store"))) syncAncestors(fs.realpathSync(folder));
  return true;
}

function syncAncestors(folder: string): void {
  const parent = dirname(folder);
  if (parent === folder) return;
  let descriptor: number | undefined;
  try {
    fs.fsyncSync((descriptor = fs.openSync(parent, "r")));
  } catch {
    // A folder that we may not read is not one that we have just made.
  }
  if (descriptor !== undefined) fs.closeSync(descriptor);
  syncAncestors(parent);
}
