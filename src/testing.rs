//! What the unit tests share.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Property tests draw the same cases on every run.
pub fn seeded() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Text made of the pieces that values are made of, and of anything else.
pub fn typed_text() -> impl Strategy<Value = String> {
    let pieces = "0 1 8 42 99999999999999999999 4294967296 . .. , - e e308 x T L : d h hPa = \u{b5} \u{130} _";
    let pieces: Vec<String> = pieces.split(' ').chain([" "]).map(String::from).collect();
    let piece =
        prop_oneof![9 => prop::sample::select(pieces), 1 => any::<char>().prop_map(String::from)];
    prop::collection::vec(piece, 0..6).prop_map(|pieces| pieces.concat())
}
