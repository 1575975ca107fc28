//! The requests of one run: a seed's own mix of operations, on so few tasks that they collide.

use fastrand::Rng;
use taskstore_rules::request::*;
use taskstore_rules::{Caller, Request};

use crate::weather::one_of;

pub const IDS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const OPERATIONS: usize = 17;

pub struct Workload {
    ids: &'static [&'static str],
    /// Each operation as often as its weight.
    operations: Vec<usize>,
}

/// Text that only the task `id` has.
pub fn secret(id: &str) -> String {
    format!("secret of {id}")
}

pub fn caller(random: &mut Rng) -> Caller {
    let agent = one_of(random, &["one", "two"]);
    Caller { agent: agent.to_owned(), token: Some(format!("token of {agent}")), ..Caller::default() }
}

impl Workload {
    pub fn draw(random: &mut Rng) -> Self {
        if random.u8(..4) == 0 {
            // Nearly every commit overturns the others' decisions.
            return Self { ids: &IDS[..1], operations: vec![0, 6, 11, 12, 12] };
        }
        let operations = (0..OPERATIONS).flat_map(|operation| vec![operation; one_of(random, &[0, 0, 1, 1, 6])]);
        Self { operations: operations.chain([0, 0, 2, 2]).collect(), ids: &IDS[..random.usize(1..=IDS.len())] }
    }

    pub fn request(&self, random: &mut Rng) -> Request {
        let (id, other) = (one_of(random, self.ids), one_of(random, self.ids));
        // The same each time, so that a second create is a repeat.
        let task = |id: &str| NewTask::new(id).id(id).description(secret(id).repeat(if id < "c" { 1 } else { 30 }));
        match one_of(random, &self.operations) {
            0 => task(id).into(),
            1 => Plan::new(self.ids.iter().filter(|_| random.bool()).map(|id| task(id))).into(),
            2 => Edit::new(id).subject(random.u32(..).to_string()).priority(random.u8(..3)).into(),
            3 => Edit::new(id).add_blockers([other]).into(),
            4 => Edit::new(id).remove_blockers([other]).parent(one_of(random, &["", other])).into(),
            5 => Claim::new().lease(30_u32).into(),
            6 => Claim::new().id(id).into(),
            7 => Renew::new(id).lease(random.u32(30..3_600)).into(),
            8 => KeepAlive::new().into(),
            9 => Checkpoint::new(id, random.u32(..).to_string()).into(),
            10 => Complete::new(id).force(random.bool()).into(),
            11 => one_request(random, [Release::new(id).into(), Reopen::new(id).into(), Cancel::new(id).into()]),
            12 => Delete::new(id).into(),
            13 => Prune::new(one_of(random, &[0_u32, 1])).into(),
            14 => Doctor::new().repair(random.bool()).into(),
            15 => Log::new().into(),
            _ => List::new().all(true).into(),
        }
    }
}

fn one_request(random: &mut Rng, requests: [Request; 3]) -> Request {
    random.choice(requests).expect("there are three")
}
