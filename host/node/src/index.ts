/** A durable task graph for AI agents. Start with {@link Store.open}. */
export { TaskStoreError, type ErrorCode, type ErrorDetails } from "./errors.js";
export { Store } from "./store.js";
export type * from "./types.js";
