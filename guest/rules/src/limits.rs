//! Every bound that the store enforces. Past one, a request is refused with `limit_exceeded`.

use std::ops::RangeInclusive;

const MIB: usize = 1 << 20;

/// Characters in a subject.
pub const SUBJECT_CHARS: usize = 1_000;
/// Characters in a checkpoint.
pub const CHECKPOINT_CHARS: usize = 4_000;
/// Bytes in a description, result, error, reason, answer or `extra`, and in all evidence together.
pub const TEXT_BYTES: usize = MIB;
/// Characters in a label, an agent name or a plan key.
pub const NAME_CHARS: usize = 256;
/// Characters in an artifact, a token or a part of an origin.
pub const PATH_CHARS: usize = 4_096;
/// Levels of nesting in `extra`. JSON parsers stop at 128, and a commit wraps the value in a few more.
pub const EXTRA_DEPTH: usize = 64;
/// Artifacts of one task.
pub const ARTIFACTS: usize = 200;
/// Labels of one task.
pub const LABELS: usize = 100;
/// Blockers of one task.
pub const BLOCKERS: usize = 10_000;
/// Ancestors of one task.
pub const PARENT_DEPTH: usize = 32;
/// Tasks in one plan or import.
pub const PLAN_TASKS: usize = 200_000;
/// Bytes in one plan or import.
pub const PLAN_BYTES: usize = 256 * MIB;
/// Tasks in a store.
pub const STORE_TASKS: usize = 1_000_000;
/// The priority that is handed out last.
pub const LOWEST_PRIORITY: u8 = 4;
/// The lease of a claim that asks for none.
pub const DEFAULT_LEASE_SECONDS: u32 = 300;
/// A lease outside this range is clamped, not refused.
pub const LEASE_SECONDS: RangeInclusive<u32> = 30..=3_600;
