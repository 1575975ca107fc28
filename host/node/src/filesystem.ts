/**
 * The part of `wasi:filesystem` that the component uses, confined to one folder.
 *
 * jco's own shim sends each operation to a worker thread, which costs more than the commit itself.
 */
import fs from "node:fs";
import { join } from "node:path";

const { O_CREAT, O_DIRECTORY, O_EXCL, O_NOFOLLOW, O_RDONLY, O_RDWR } = fs.constants;

const ERROR_CODES: Record<string, string> = {
  EACCES: "access",
  EDQUOT: "quota",
  EEXIST: "exist",
  EFBIG: "file-too-large",
  EISDIR: "is-directory",
  ELOOP: "loop",
  ENOENT: "no-entry",
  ENOSPC: "insufficient-space",
  ENOTDIR: "not-directory",
  ENOTEMPTY: "not-empty",
  ENOTSUP: "unsupported",
  EPERM: "not-permitted",
  EROFS: "read-only",
};

/** jco takes a thrown string for the error of a WIT result. */
function attempt<T>(operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    throw typeof error === "string" ? error : (ERROR_CODES[(error as NodeJS.ErrnoException).code ?? ""] ?? "io");
  }
}

export class DirectoryEntryStream {
  constructor(private readonly names: string[]) {}

  readDirectoryEntry(): { type: string; name: string } | undefined {
    const name = this.names.pop();
    return name === undefined ? undefined : { type: "unknown", name };
  }
}

export class Descriptor {
  /** `open` has every descriptor of the instance, so that they can be closed after a trap. */
  constructor(
    private readonly path: string,
    private readonly open: Set<number>,
    private readonly descriptor = -1,
  ) {}

  /** Follows no symbolic link, so no path leads out. The callers do not follow one in the last part. */
  private inside(relative: string): string {
    const parts = relative.split("/");
    if (parts.some((part) => part === "" || part === ".." || /[\\:\0]/.test(part))) throw "not-permitted";
    const folder = parts.slice(0, -1).reduce((folder, part) => {
      if (fs.lstatSync(join(folder, part)).isSymbolicLink()) throw "not-permitted";
      return join(folder, part);
    }, this.path);
    return join(folder, parts[parts.length - 1]);
  }

  openAt(_: unknown, relative: string, how: Record<string, boolean>, access: { write?: boolean }): Descriptor {
    return attempt(() => {
      const creation = (how.create ? O_CREAT : 0) | (how.exclusive ? O_EXCL : 0) | (how.directory ? O_DIRECTORY : 0);
      const path = this.inside(relative);
      const descriptor = fs.openSync(path, O_NOFOLLOW | creation | (access.write ? O_RDWR : O_RDONLY));
      this.open.add(descriptor);
      return new Descriptor(path, this.open, descriptor);
    });
  }

  linkAt(_: unknown, from: string, folder: Descriptor, to: string): void {
    attempt(() => fs.linkSync(this.inside(from), folder.inside(to)));
  }

  renameAt(from: string, folder: Descriptor, to: string): void {
    attempt(() => fs.renameSync(this.inside(from), folder.inside(to)));
  }

  unlinkFileAt(relative: string): void {
    attempt(() => fs.unlinkSync(this.inside(relative)));
  }

  createDirectoryAt(relative: string): void {
    attempt(() => fs.mkdirSync(this.inside(relative)));
  }

  removeDirectoryAt(relative: string): void {
    attempt(() => fs.rmdirSync(this.inside(relative)));
  }

  readDirectory(): DirectoryEntryStream {
    return attempt(() => new DirectoryEntryStream(fs.readdirSync(this.path)));
  }

  read(length: bigint, offset: bigint): [Uint8Array, boolean] {
    const count = attempt(() =>
      fs.readSync(this.descriptor, scratch, 0, Math.min(Number(length), scratch.length), offset),
    );
    return [scratch.subarray(0, count), count === 0];
  }

  write(bytes: Uint8Array, offset: bigint): bigint {
    return BigInt(attempt(() => fs.writeSync(this.descriptor, bytes, 0, bytes.length, Number(offset))));
  }

  sync(): void {
    attempt(() => fs.fsyncSync(this.descriptor));
  }

  syncData(): void {
    attempt(() => fs.fdatasyncSync(this.descriptor));
  }

  stat(): { type: string; linkCount: bigint; size: bigint; dataModificationTimestamp: object } {
    const { nlink, size, mtimeMs } = attempt(() => fs.fstatSync(this.descriptor));
    const millis = Math.max(0, Math.floor(mtimeMs));
    const dataModificationTimestamp = { seconds: BigInt(Math.floor(millis / 1e3)), nanoseconds: (millis % 1e3) * 1e6 };
    return { type: "unknown", linkCount: BigInt(nlink), size: BigInt(size), dataModificationTimestamp };
  }

  /** jco calls this when the component drops the descriptor. */
  [Symbol.dispose](): void {
    if (this.open.delete(this.descriptor)) fs.closeSync(this.descriptor);
  }
}

/** jco copies what is read into the component's memory at once, so one buffer serves every read. */
const scratch = new Uint8Array(64 << 10);
