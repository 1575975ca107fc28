export type Role = "worker" | "reviewer" | "operator";
export type Status = "pending" | "in_progress" | "in_review" | "paused" | "completed" | "failed" | "cancelled";
export type State =
  "ready" | "blocked" | "scheduled" | "running" | "reclaimable" | Exclude<Status, "pending" | "in_progress">;
export type ToolFormat = "anthropic" | "openai" | "openai-strict" | "mcp";

/** Where work was done, so that a successor can find it. */
export interface Origin {
  run?: string | null;
  workspace?: string | null;
  branch?: string | null;
}

export interface OpenOptions {
  /** The name that goes into the log; `anonymous` by default. */
  agent?: string;
  /** The secret that proves this handle's claims. By default it makes its own. */
  token?: string;
  /** By default the handle is an operator, and its tools act as a worker. */
  role?: Role;
  origin?: Origin;
  /** Whether several conversations use this handle. */
  shared?: boolean;
  /** Whether the handle renews its leases while it is open. It does by default. */
  renewLeases?: boolean;
}

/** The fields that create, plan and edit set alike. */
export interface Work {
  description?: string;
  parent?: string;
  /** 0 (first) to 4. */
  priority?: number;
  review?: boolean;
  maxAttempts?: number;
  extra?: unknown;
}

export interface CreateOptions extends Work {
  /** Makes the call safe to repeat. */
  id?: string;
  blockedBy?: string[];
  labels?: string[];
}

export interface PlanEntry extends CreateOptions {
  subject: string;
  /** A name by which the other entries refer to this one. */
  key?: string;
}

export interface Versioned {
  /** Refuses the change unless the task has this version. */
  ifVersion?: number;
}

export interface Forceable extends Versioned {
  force?: boolean;
}

/** An empty description or parent removes it. */
export interface EditOptions extends Work, Versioned {
  subject?: string;
  addBlockers?: string[];
  removeBlockers?: string[];
  addLabels?: string[];
  removeLabels?: string[];
}

export interface ClaimOptions extends Versioned {
  id?: string;
  label?: string;
  /** Seconds; 300 by default. */
  lease?: number;
  /** Seconds to wait for a task. */
  wait?: number;
}

export interface PageOptions {
  label?: string;
  limit?: number;
  cursor?: string;
}

export interface ListOptions extends PageOptions {
  states?: (State | Status)[];
  owner?: string;
  search?: string;
  order?: "priority" | "topological";
  /** Includes finished tasks, and lifts the default limit. */
  all?: boolean;
}

/** Times are RFC 3339 in UTC. */
export interface Task {
  id: string;
  subject: string;
  description: string | null;
  blockedBy: string[];
  parent: string | null;
  priority: number;
  labels: string[];
  review: boolean;
  maxAttempts: number;
  extra: unknown;
  status: Status;
  owner: string | null;
  leaseExpiresAt: string | null;
  claim: number | null;
  failures: number;
  notBefore: string | null;
  reason: string | null;
  answer: string | null;
  checkpoint: string | null;
  artifacts: string[];
  result: string | null;
  evidence: string[];
  error: string | null;
  origin: Origin | null;
  createdBy: string;
  completedBy: string | null;
  verifiedBy: string | null;
  createdAt: string;
  updatedAt: string;
  version: number;
  schemaVersion: number;
  state: State;
  waitingOn: string[];
  /** Its direct dependents. Absent in lists. */
  blocks?: string[];
}

/** What came of a completed task. */
export type Outcome = Pick<Task, "id" | "subject" | "result" | "artifacts" | "origin">;

/** A claimed task, with all that a successor needs. */
export interface Claimed extends Task {
  blockers: Outcome[];
  children: Outcome[];
  previousOwner: string | null;
  previousOrigin: Origin | null;
}

export interface Lease {
  id: string;
  leaseExpiresAt: string;
}

export interface Resumed {
  /** The task to work on. Null only for a shared identity, which is given none. */
  task: Claimed | null;
  held: Task[];
  /** What this agent holds under other tokens. */
  heldElsewhere: Lease[];
  message?: string;
}

export interface Completed extends Task {
  /** The tasks that this call made ready. */
  unblocked: string[];
}

export interface Cancelled extends Completed {
  /** Unfinished tasks that wait for this one. */
  stranded: string[];
}

export interface Reopened extends Task {
  /** Tasks that depend on this one and have already started. */
  started: string[];
}

export interface Planned {
  created: string[];
  updated: { id: string; fields: string[] }[];
  unchanged: string[];
  /** The id given to each key. */
  keys: Record<string, string>;
  total: number;
  dryRun: boolean;
}

export interface ImportOptions {
  /** The side to take where two versions of a task clash. Without one, such an import is refused. */
  prefer?: "ours" | "theirs" | "newer";
  /** Put before every id. */
  prefix?: string;
  dryRun?: boolean;
}

export interface ImportReport {
  total: number;
  created: number;
  updated: Planned["updated"];
  unchanged: number;
  kept: number;
  skipped: number;
  dryRun: boolean;
  problems: { kind: string; ids: string[]; message: string }[];
}

/** One thing that is wrong with a store. */
export interface Finding {
  kind: string;
  ids: string[];
  /** Within the store's folder. */
  path: string | null;
  message: string;
  /** What to do about it, or what was done. */
  remedy: string;
}

export interface Diagnosis {
  /** What is wrong now. */
  problems: Finding[];
  repaired: Finding[];
  /** What a repair could not bring back. */
  lost: Finding[];
}

export interface Pruned {
  removed: string[];
  /** How many events of the log. */
  events: number;
  dryRun: boolean;
}

export interface TaskList {
  tasks: Task[];
  /** How many match, on all pages. */
  total: number;
  /** Where to read on. Absent on the last page. */
  cursor?: string;
}

export interface Cause {
  id: string;
  /** Null, like the state, if the task is missing. */
  subject: string | null;
  state: State | null;
  wait: "blocker" | "inherited_blocker" | "ancestor" | "child";
  depth: number;
  repeated: boolean;
}

export interface Explanation extends Task {
  /** The tree of what the task waits for, depth first. */
  causes: Cause[];
  /** The commands that would move the root causes on. */
  remedies: string[];
}

/** A task in a drawing, with those of its blockers and children that are in it too. */
export interface Node extends Pick<Task, "id" | "subject" | "state" | "owner" | "blockedBy"> {
  children: string[];
}

export interface Drawing {
  /** Each after all that it waits for. */
  nodes: Node[];
  /** How many finished tasks are left out. */
  folded: number;
  /** How many more the limit has left out. */
  omitted: number;
}

export interface Summary {
  store: string;
  now: string;
  total: number;
  counts: Record<State, number>;
  inProgress: TaskList;
  ready: TaskList;
  needsPerson: TaskList;
}

export interface Event {
  sequence: number;
  at: string;
  agent: string;
  operation: string;
  id: string;
  /** The new value of each field that changed. */
  changes: Partial<Task>;
}

export interface History {
  events: Event[];
  total: number;
  /** The store's latest commit: pass it as `after` to read only what is new. */
  sequence: number;
}
