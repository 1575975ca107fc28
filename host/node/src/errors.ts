import type { Lease, State, Status } from "./types.js";

export type ErrorCode =
  | "invalid_argument"
  | "limit_exceeded"
  | "not_found"
  | "conflict"
  | "version_conflict"
  | "cycle"
  | "blocked"
  | "already_claimed"
  | "not_owner"
  | "lease_expired"
  | "wrong_status"
  | "attempts_exhausted"
  | "forbidden"
  | "nothing_ready"
  | "corrupt"
  | "unsupported_version"
  | "read_only"
  | "unavailable";

/** The cause as data. Each code fills in the fields that apply to it. */
export interface ErrorDetails {
  id?: string;
  field?: string;
  limit?: number;
  status?: Status;
  version?: number;
  path?: string[];
  clashes?: string[];
  waitingOn?: string[];
  owner?: string;
  leaseExpiresAt?: string;
  notBefore?: string;
  canWait?: boolean;
  retryAfterMs?: number;
  counts?: Record<State, number>;
  heldElsewhere?: Lease[];
  mayHaveBeenMade?: boolean;
}

/** A refusal, after which nothing has changed, or a fault of the store. */
export class TaskStoreError extends Error {
  override readonly name = "TaskStoreError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** The next step, in words. */
    readonly hint: string,
    readonly details: ErrorDetails = {},
  ) {
    super(message);
  }
}

export function fromJson(json: string): TaskStoreError {
  const { code, message, hint, ...details } = JSON.parse(json);
  return new TaskStoreError(code, message, hint, details);
}

export function unavailable(cause: string, mayHaveBeenMade = false, hint?: string): TaskStoreError {
  const outcome = mayHaveBeenMade ? "The change may still have been made" : "Nothing was changed";
  hint ??= "Remove the cause, then look at the task before you try again.";
  return new TaskStoreError("unavailable", `${cause}. ${outcome}.`, hint, { mayHaveBeenMade });
}
