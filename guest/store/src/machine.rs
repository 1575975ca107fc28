use std::time::Duration;

use strum::{EnumString, VariantArray};
use taskstore_rules::Timestamp;

/// The clock and the randomness of the machine that the store runs on.
pub trait Machine {
    /// The time of day.
    fn now(&self) -> Timestamp;

    /// A number that nobody can predict.
    fn random(&self) -> u64;

    /// Blocks for `duration`.
    fn sleep(&self, duration: Duration);

    /// The simulation makes these small, so that a short run passes them all.
    fn tuning(&self) -> Tuning {
        Tuning::default()
    }

    /// The simulation drops each safeguard in turn, to prove that its checker would miss none.
    fn keeps(&self, _: Safeguard) -> bool {
        true
    }
}

/// Sizes that decide how fast the store is, and never what it answers.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// A larger commit goes in a side file, so that losing a race, or helping its writer, stays cheap.
    pub largest_inline: usize,
    /// How much of the index is read at a time.
    pub node_bytes: usize,
    /// How many commits and changed tasks a cold start replays before there is an index.
    pub first_run: u64,
    /// The same once there is one.
    pub next_run: u64,
    /// How many heartbeats a journal may hold, if they outnumber its other entries.
    pub most_heartbeats: u64,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { largest_inline: 64 << 10, node_bytes: 2 << 10, first_run: 64, next_run: 12, most_heartbeats: 2_000 }
    }
}

/// A step of the protocol that matters only in a race or a crash. `docs/architecture.md` gives the reason for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantArray)]
#[expect(missing_docs, reason = "each is explained where it is taken")]
pub enum Safeguard {
    LookBeforeWriting,
    KeepSlotUntilFilled,
    SyncBeforeAnswering,
    SyncOnRepeat,
    SyncAfterLateLink,
    RewriteAfterFailedSync,
    RecheckReads,
    KeepRubbishInSlot,
    StopAtUnreadableSlot,
    NonceFirst,
    ConfirmNonce,
    PadOverTail,
    WitnessBeforeDamage,
    RereadBeforeDamage,
    SyncFolders,
    SyncSideFile,
    SyncSuccessor,
    SyncPreviousJournal,
    CarryOver,
    SyncStub,
    SyncStubName,
    RemoveOlderStubs,
    PublishOnlySynced,
    PublishOnlyNewest,
    RemoveOlderStaged,
    CallOffRemoval,
    IndexChecksums,
}
