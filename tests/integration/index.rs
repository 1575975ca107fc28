//! The index is a cache: whatever happens to it, the answers stay the same.

use crate::prelude::*;

/// With an index of several runs.
fn worked_on() -> Project {
    let link =
        |number: usize| task(&format!("t{number}")).blocked_by(number.checked_sub(40).map(|it| format!("t{it}")));
    let (project, _) = project_with((0..600).map(link));
    for number in 0..30 {
        project.json(&format!("complete t{number} --force"));
    }
    assert!(project.files(".store/index").len() > 1);
    project
}

fn answers(project: &Project) -> [Value; 3] {
    ["list --all", "ready", "show t45"].map(|command| project.json(command))
}

#[test]
fn it_may_be_deleted_emptied_damaged_or_swapped_for_another_stores() {
    let (project, other) = (worked_on(), worked_on());
    let (truth, runs) = (answers(&project), project.files(".store/index"));
    let flipped = |bytes: &Vec<u8>| bytes.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at > 3_500)).collect();
    for ((path, bytes), foreign) in runs.iter().zip(other.files(".store/index").into_values()) {
        for damaged in [Vec::new(), flipped(bytes), foreign] {
            fs::write(path, damaged).unwrap();
            assert_eq!(answers(&project), truth);
            assert_eq!(project.cli("--json doctor").expect(1).json()["problems"][0]["kind"], "stale_index");
        }
        fs::remove_file(path).unwrap();
        assert_eq!(answers(&project), truth);
        fs::write(path, bytes).unwrap();
    }
    runs.iter().for_each(|(path, bytes)| fs::write(path, flipped(bytes)).unwrap());
    project.json("create new --blocked-by t0");
    project.cli("doctor").expect(0);
    assert_eq!(project.files(".store/index").len(), 1, "the next writer has made it anew");
}

#[test]
fn a_cold_command_reads_a_small_part_of_a_large_store() {
    let (project, _) = project_with((0..20_000).map(|number| task(&format!("t{number}"))));
    let small = || project.builder("agent").token("t").memory_limit(4 << 20).open().unwrap();
    let id = small().claim(Claim::new()).unwrap().task.stored.id;
    small().complete(&id).unwrap();
    assert_eq!(small().ready(Ready::new()).unwrap().total, 19_999);
    refused(small().export(), Unavailable);
}

#[test]
fn damage_behind_it_is_told_by_the_log_and_the_doctor_and_costs_no_task() {
    let project = worked_on();
    let truth = answers(&project);
    fs::write(project.journal(), fs::read_to_string(project.journal()).unwrap().replace("\"t3\"", "\"t?\"")).unwrap();
    assert_eq!(answers(&project), truth);
    assert!(project.cli("log").expect(0).err.contains("damaged after commit 4"));
    project.cli("prune --older-than 0").expect(4);
    project.cli("doctor").expect(1);
    fs::remove_file(project.tasks().join("t3.json")).unwrap();
    assert_eq!(project.json("doctor --repair")["lost"].as_array().unwrap().len(), 1);
    assert_eq!(answers(&project), truth);
}
