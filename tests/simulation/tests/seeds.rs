//! The simulation, and the proof that its checker can fail.

use strum::VariantArray;
use taskstore_simulation::{Statistics, simulate};
use taskstore_store::Safeguard;

#[test]
fn five_thousand_seeds_hold_and_meet_every_kind_of_fault() {
    let mut total = Statistics::new();
    for seed in 0..5_000 {
        let statistics = simulate(seed, None, false).unwrap_or_else(|cause| panic!("make replay SEED={seed}: {cause}"));
        statistics.into_iter().for_each(|(what, count)| *total.entry(what).or_default() += count);
    }
    for what in
        ["Freeze", "Death", "PowerCut", "Error", "FullDisk", "ClockJump", "commits", "index runs", "new journals"]
    {
        assert!(total[what] > 1_000, "{total:?}");
    }
}

#[test]
fn a_seed_runs_the_same_each_time() {
    (0..200).for_each(|seed| assert_eq!(simulate(seed, None, false), simulate(seed, None, false), "seed {seed}"));
}

#[test]
fn dropping_any_safeguard_is_caught() {
    for &safeguard in Safeguard::VARIANTS {
        let caught = (0..200_000).find_map(|seed| Some((seed, simulate(seed, Some(safeguard), false).err()?)));
        let (seed, cause) = caught.unwrap_or_else(|| panic!("no seed misses {safeguard:?}"));
        assert!(simulate(seed, None, false).is_ok(), "seed {seed} fails with {safeguard:?} too");
        println!("{safeguard:?}: seed {seed}: {:.100}", cause.replace('\n', " "));
    }
}
