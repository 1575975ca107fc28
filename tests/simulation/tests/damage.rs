//! Every byte of a store's private files is flipped in turn, and every file cut short or removed.

use std::rc::Rc;

use serde_json::{Value, json};
use taskstore_rules::request::*;
use taskstore_rules::{ErrorCode, Request};
use taskstore_simulation::Disk;
use taskstore_simulation::sample::{Files, ask, done, sample};

fn without(mut files: Files, part: &str) -> Files {
    files.retain(|path, _| !path.contains(part));
    files
}

/// Each way to damage one private file, taking every `stride`th byte.
fn damaged(files: &Files, stride: usize) -> impl Iterator<Item = (String, Rc<Disk>)> {
    let private = files.iter().filter(|(path, _)| path.starts_with(".store/") && !path.ends_with(".gitignore"));
    private.flat_map(move |(path, bytes)| {
        let with =
            move |bytes: Vec<u8>| Disk::with_files(&files.clone().into_iter().chain([(path.clone(), bytes)]).collect());
        let flips = (0..bytes.len()).step_by(stride).map(move |at| {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << (at % 8);
            (format!("{path} flipped at {at}"), with(flipped))
        });
        let cuts = (0..bytes.len())
            .step_by(7 * stride)
            .map(move |at| (format!("{path} cut at {at}"), with(bytes[..at].to_vec())));
        // Without its only journal, a store is adopted anew from its task files.
        let is_only_journal =
            path.contains("journal-") && files.keys().filter(|it| it.contains("journal-")).count() == 1;
        let removal =
            (!is_only_journal).then(|| (format!("{path} removed"), Disk::with_files(&without(files.clone(), path))));
        flips.chain(cuts).chain(removal)
    })
}

fn samples() -> impl Iterator<Item = Files> {
    [false, true].map(sample).into_iter().flat_map(|files| [without(files.clone(), "index/"), files])
}

#[test]
fn damage_anywhere_is_reported_or_harmless() {
    let reads: [Request; 4] =
        [List::new().all(true).into(), Log::new().into(), Show::new("a").into(), Ready::new().into()];
    let (mut reported, mut cases) = (0, 0);
    for files in samples() {
        let truth = reads.clone().map(|read| done(&Disk::with_files(&files), read));
        for (how, disk) in damaged(&files, 1) {
            for (read, truth) in reads.iter().zip(&truth) {
                match ask(&disk, read.clone()) {
                    (Ok(reply), false) => assert_eq!(reply, *truth, "{how}"),
                    (Ok(_), true) => reported += 1,
                    (Err(error), _) => assert_eq!(error.code, ErrorCode::Corrupt, "{how}"),
                }
            }
            match ask(&disk, Complete::new("c")).0 {
                Ok(reply) => assert_eq!(reply["unblocked"], json!(["b", "d"]), "{how}"),
                Err(error) => assert_eq!(error.code, ErrorCode::Corrupt, "{how}"),
            }
            cases += 1;
        }
    }
    println!("{cases} kinds of damage");
    assert!(reported > 10_000 && cases > 10_000);
}

/// A claim whose token is lost is over.
fn work(export: Value) -> Vec<Value> {
    let mut tasks = export["tasks"].as_array().unwrap().clone();
    tasks.iter_mut().for_each(|task| task["leaseExpiresAt"] = Value::Null);
    tasks
}

#[test]
fn the_doctor_finds_any_damage_to_a_journal_and_repairs_it_from_the_task_files() {
    for files in samples() {
        let truth = work(done(&Disk::with_files(&files), Export::new()));
        for (how, disk) in damaged(&files, 11) {
            let before = disk.files();
            let problems = done(&disk, Doctor::new())["problems"].as_array().unwrap().len();
            assert!(problems > 0 || how.contains("index/") || how.contains("published"), "{how}");
            assert_eq!(disk.files(), before, "{how}");

            let repair = done(&disk, Doctor::new().repair(true));
            assert_eq!(repair["problems"], json!([]), "{how}");
            assert_eq!(done(&disk, Doctor::new())["problems"], json!([]), "{how}");
            let after = disk.files();
            for (path, bytes) in before.iter().filter(|(path, _)| path.contains("journal-") || path.contains("large/"))
            {
                assert!(after.values().any(|kept| kept.starts_with(bytes)), "{how}: {path} is not kept");
            }
            // Only the journal knows of a deletion. A task that comes back must be named.
            let mut tasks = work(done(&disk, Export::new()));
            let is_named = |id: &Value| {
                repair["lost"].as_array().unwrap().iter().any(|it| it["ids"].as_array().unwrap().contains(id))
            };
            tasks.retain(|task| task["id"] != "gone" || !is_named(&task["id"]));
            assert_eq!(tasks, truth, "{how}");
            assert!(done(&disk, Claim::new().id("first"))["task"]["claim"].as_u64() > Some(2), "{how}");
        }
    }
}

#[test]
fn without_task_files_a_repair_names_every_task_that_is_not_as_it_was() {
    for files in samples() {
        let truth = work(done(&Disk::with_files(&files), Export::new()));
        let private = files.into_iter().filter(|(path, _)| path.starts_with(".store/")).collect();
        for (how, disk) in damaged(&private, 37) {
            let lost = done(&disk, Doctor::new().repair(true))["lost"].as_array().unwrap().clone();
            let tasks = work(done(&disk, Export::new()));
            for task in tasks.iter().filter(|task| !truth.contains(task)) {
                assert!(lost.iter().any(|it| it["ids"].as_array().unwrap().contains(&task["id"])), "{how}: {task}");
            }
            assert!(tasks == truth || !lost.is_empty(), "{how}");
            done(&disk, NewTask::new("It can be written again"));
        }
    }
}
