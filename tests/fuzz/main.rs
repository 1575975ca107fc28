//! Fuzzes the reader that `READER` names, with the folder of that name as its corpus. `make fuzz` runs this.
#![no_main]

use std::sync::LazyLock;
use std::{env, fs};

use taskstore_simulation::Reader;

static READER: LazyLock<Reader> =
    LazyLock::new(|| env::var("READER").ok().and_then(|name| name.parse().ok()).expect("READER names a reader"));

fn write_examples() {
    for (number, example) in READER.examples().iter().enumerate() {
        fs::write(format!("{}/example-{number}", *READER), example).expect("the corpus can be written");
    }
}

libfuzzer_sys::fuzz_target!(init: write_examples(), |input: &[u8]| READER.feed(input));
