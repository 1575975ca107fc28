//! The fuzz targets, on seeded changes to their examples.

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
