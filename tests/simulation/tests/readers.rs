//! The fuzz targets, on what the fuzzer has found and on seeded changes to their examples.

use std::fs;

use strum::VariantArray;
use taskstore_simulation::Reader;

#[test]
fn each_reader_takes_its_examples_with_bytes_changed() {
    let mut random = fastrand::Rng::with_seed(1);
    for reader in Reader::VARIANTS {
        assert!(!reader.examples().is_empty());
        for example in reader.examples() {
            reader.feed(&example);
            for _ in 0..100 {
                let mut changed = example.clone();
                changed[random.usize(..example.len())] = example[random.usize(..example.len())];
                reader.feed(&changed);
            }
        }
    }
}

#[test]
fn what_once_made_a_reader_fail_no_longer_does() {
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/findings")).unwrap().map(Result::unwrap) {
        let name = file.file_name().into_string().unwrap();
        name.split_once('.').unwrap().0.parse::<Reader>().unwrap().feed(&fs::read(file.path()).unwrap());
    }
}
