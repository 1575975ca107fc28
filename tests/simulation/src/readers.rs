//! What the fuzzer feeds. Checksums are made right for it, or it would never get past them.

use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use serde_json::json;
use strum::{Display, EnumString, VariantArray};
use taskstore_rules::request::*;
use taskstore_rules::{Caller, Request};
use taskstore_store::{Safeguard, Tuning};
use xxhash_rust::xxh64::xxh64;

use crate::sample::{Files, ask, done, sample};
use crate::{Calm, Disk, Process, Surroundings};

const JOURNAL: &str = ".store/journal-1.jsonl";
/// A line's nonce, checksum and the checksum before it.
const HEADING: usize = 104;
/// The checksum and the space with which the header of a run starts.
const SEAL: usize = 17;

static SAMPLES: LazyLock<[Files; 2]> = LazyLock::new(|| [false, true].map(sample));

/// Code that reads bytes from outside.
#[derive(Clone, Copy, Debug, Display, EnumString, VariantArray)]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "named after what they read")]
pub enum Reader {
    Journal,
    Index,
    TaskFile,
    Plan,
    Import,
}

fn samples_with(part: &'static str) -> impl Iterator<Item = (&'static String, &'static Vec<u8>)> {
    SAMPLES.iter().flatten().filter(move |(path, _)| path.contains(part))
}

fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

impl Reader {
    /// Sound inputs to start from.
    pub fn examples(self) -> Vec<Vec<u8>> {
        let texts = |texts: &[&str]| texts.iter().map(|text| text.as_bytes().to_vec()).collect();
        match self {
            Self::Journal => {
                let bodies = |journal: &[u8]| lines(journal).flat_map(|line| &line[HEADING..]).copied().collect();
                samples_with("journal-").map(|(_, journal)| bodies(journal)).collect()
            }
            Self::Index => samples_with("index/1-0-").map(|(_, run)| run[SEAL..].to_vec()).collect(),
            Self::TaskFile => samples_with("a.json").filter(|it| !it.0.contains('/')).map(|it| it.1.clone()).collect(),
            Self::Plan => texts(&[
                r#"{"tasks": [{"id": "a", "subject": "A", "extra": {"k": [1]}}, {"key": "k", "title": "B", "blockedBy": "a"}]}"#,
                "```yaml\n- &x {id: a, subject: A, priority: 1, labels: [l]}\n- <<: *x\n  id: b\n  parent: a\n  review: true\n```",
            ]),
            Self::Import => texts(&[
                &format!("{}\n", done(&Disk::with_files(&SAMPLES[0]), Export::new())["tasks"][2]),
                r#"{"id": "x-1", "title": "A", "status": "closed", "priority": 1, "updated_at": "2026-01-01T00:00:00Z"}
                {"id": "x-1.1", "title": "B", "dependencies": [{"depends_on_id": "x-1", "type": "parent-child"}]}"#,
                r#"{"master": {"tasks": [{"id": 1, "title": "A", "status": "done", "subtasks": [{"id": 1, "title": "B",
                "dependencies": [2, "1.2"]}]}, {"id": 2, "title": "C", "priority": "high", "dependencies": [1]}]}}"#,
                "<<<<<<< a\n{\"id\": \"1\", \"subject\": \"A\", \"blocks\": [\"2\"]}\n=======\n{\"id\": \"1\", \"subject\": \"B\"}\n>>>>>>> b\n",
            ]),
        }
    }

    /// Panics if the store does, or if the input leaves it in a state that it should not.
    pub fn feed(self, input: &[u8]) {
        let (disk, text) = (Disk::new(0, 512), String::from_utf8_lossy(input));
        match self {
            Self::Journal => {
                samples_with("large/").for_each(|(path, bytes)| disk.put(path, bytes));
                disk.put(JOURNAL, &chained(input));
                work_on(&disk);
                if let (Ok(repair), _) = ask(&disk, Doctor::new().repair(true)) {
                    assert!(!repair["problems"].to_string().contains("damaged_journal"), "{repair}");
                }
            }
            Self::Index => {
                let disk = Disk::with_files(&SAMPLES[0]);
                let header = lines(input).next().unwrap_or_default().trim_ascii_end();
                let (path, _) = samples_with("index/1-0-").next().expect("the sample has an index");
                disk.put(path, &[format!("{:016x} ", xxh64(header, 0)).as_bytes(), input].concat());
                work_on(&disk);
            }
            Self::TaskFile => {
                // Once to be adopted, and once beside a journal.
                disk.put("a.json", input);
                work_on(&disk);
                require_sound(&disk);
                let disk = Disk::with_files(&SAMPLES[0]);
                disk.put("a.json", input);
                done(&disk, Doctor::new().repair(true));
                require_sound(&disk);
            }
            Self::Plan => {
                let Ok(tasks) = taskstore_commands::parse_plan(Path::new("-"), &text) else { return };
                if ask(&disk, Plan::new(tasks)).0.is_ok() {
                    assert_eq!(done(&disk, Doctor::new())["problems"], json!([]));
                }
            }
            Self::Import => {
                let import = Import::new([SourceFile::new("input", &text)]).prefer(Side::Theirs);
                if let (Ok(report), _) = ask(&disk, import) {
                    assert_eq!(done(&disk, List::new().all(true))["total"], report["created"]);
                    require_sound(&disk);
                }
            }
        }
    }
}

/// A journal with a line for each of `bodies`, chained unless it starts with `!`.
fn chained(bodies: &[u8]) -> Vec<u8> {
    let (mut journal, mut previous) = (Vec::new(), 0);
    for body in lines(bodies) {
        let start = format!(r#"{{"nonce":"{:032x}","checksum":""#, journal.len());
        let rest = [format!(r#"","previous":"{previous:016x}","#).as_bytes(), body].concat();
        previous = xxh64(&rest, xxh64(start.as_bytes(), 0));
        journal.extend(
            body.strip_prefix(b"!")
                .map_or_else(|| [format!("{start}{previous:016x}").as_bytes(), &rest].concat(), <[u8]>::to_vec),
        );
    }
    journal
}

struct Credulous;

impl Surroundings for Credulous {
    fn tuning(&self) -> Option<Tuning> {
        Calm.tuning()
    }

    fn dropped(&self) -> Option<Safeguard> {
        Some(Safeguard::IndexChecksums)
    }
}

fn work_on(disk: &Rc<Disk>) {
    let requests: [Request; 8] = [
        List::new().all(true).order(Order::Topological).into(),
        Why::new("d").into(),
        Log::new().into(),
        Claim::new().into(),
        Complete::new("a").force(true).into(),
        NewTask::new("new").blocked_by(["a"]).into(),
        Doctor::new().into(),
        Prune::new(0_u32).into(),
    ];
    let mut store = Process::start(disk, Rc::new(Credulous));
    for request in requests {
        store.execute(&Caller { agent: "fuzzer".to_owned(), ..Caller::default() }, &request).ok();
        store.flush();
    }
}

/// All that was taken in can be read back from the journal, the index and its task file.
fn require_sound(disk: &Rc<Disk>) {
    let (Ok(diagnosis), _) = ask(disk, Doctor::new()) else { return };
    for kind in ["damaged_journal", "stale_index", "stale_file"] {
        assert!(diagnosis["problems"].as_array().into_iter().flatten().all(|it| it["kind"] != kind), "{diagnosis}");
    }
}
