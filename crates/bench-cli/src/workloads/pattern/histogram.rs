//! Recovers the sizes of messages from the totals and the histogram that monitoring keeps of a
//! pair of ranks.
//!
//! Bin 0 counts empty messages, and bin `k` those of `2^(k-1)` up to `2^k - 1` bytes. One histogram
//! holds both the program's own messages and those that MPI sent inside collectives.

/// All messages of one kind between two ranks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub bytes: u64,
    pub messages: u64,
}

/// So many messages of about one size.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Class {
    pub bytes: f64,
    pub count: u64,
}

impl Total {
    fn mean(self) -> Vec<Class> {
        let class = Class { bytes: self.bytes as f64 / self.messages as f64, count: self.messages };
        Vec::from_iter((self.messages > 0).then_some(class))
    }

    /// By how much the least sizes of these bins must grow to give the total: from 1 up to 2, if
    /// the total fits them.
    fn stretch(self, bins: &[u64]) -> f64 {
        let least: f64 = bins.iter().enumerate().map(|(bin, &n)| floor(bin) * n as f64).sum();
        if least == 0.0 && self.bytes == 0 { 1.0 } else { self.bytes as f64 / least }
    }

    /// How far the total lies outside what these bins can hold, as a logarithm.
    fn misfit(self, bins: &[u64]) -> f64 {
        let stretch = self.stretch(bins).log2();
        (-stretch).max(stretch - 1.0).max(0.0)
    }

    fn spread(self, bins: &[u64]) -> Vec<Class> {
        let stretch = self.stretch(bins);
        if !stretch.is_finite() {
            return self.mean();
        }
        let used = bins.iter().enumerate().filter(|(_, count)| **count > 0);
        used.map(|(bin, &count)| Class { bytes: floor(bin) * stretch, count }).collect()
    }
}

fn floor(bin: usize) -> f64 {
    if bin == 0 { 0.0 } else { 2_f64.powi(bin as i32 - 1) }
}

/// The sizes of the `wanted` ones of two kinds, the largest first. Their counts and bytes add up to
/// the totals. Without a histogram that agrees with the totals, each kind has its mean size.
pub fn classes(kinds: [Total; 2], wanted: [bool; 2], bins: &[u64]) -> Vec<Class> {
    let [first, second] = kinds;
    let both =
        Total { bytes: first.bytes + second.bytes, messages: first.messages + second.messages };
    let counted = bins.iter().fold(0_u64, |all, &count| all.saturating_add(count));
    let chosen = || (0..2).filter(|&kind| wanted[kind]);
    let mut classes: Vec<Class> = if counted != both.messages || both.misfit(bins) > 0.0 {
        chosen().flat_map(|kind| kinds[kind].mean()).collect()
    } else {
        match divide(kinds, bins) {
            (_, misfit) if misfit > 0.0 && wanted == [true; 2] => both.spread(bins),
            (parts, _) => chosen().flat_map(|kind| kinds[kind].spread(&parts[kind])).collect(),
        }
    };
    classes.sort_by(|a, b| b.bytes.total_cmp(&a.bytes));
    classes
}

/// Divides a histogram between the two kinds, and gives the misfit that is left. One kind gets
/// messages that are neighbours in size, which it does if it has the largest or the smallest.
fn divide(kinds: [Total; 2], bins: &[u64]) -> ([Vec<u64>; 2], f64) {
    let edges = bins.iter().scan(0, |below, count| Some(std::mem::replace(below, *below + count)));
    let edges: Vec<u64> = edges.chain([kinds[0].messages + kinds[1].messages]).collect();
    let mut best = ([bins.to_vec(), Vec::new()], f64::INFINITY);
    for (inner, Total { messages, .. }) in kinds.into_iter().enumerate() {
        let starts = edges.iter().flat_map(|&edge| [Some(edge), edge.checked_sub(messages)]);
        for start in starts.flatten().filter(|start| start + messages <= edges[bins.len()]) {
            let overlap =
                |bin: &[u64]| bin[1].min(start + messages).saturating_sub(bin[0].max(start));
            let inside: Vec<u64> = edges.windows(2).map(overlap).collect();
            let outside = bins.iter().zip(&inside).map(|(all, inside)| all - inside).collect();
            let mut parts = [inside, outside];
            parts.rotate_left(inner);
            let misfit = kinds[0].misfit(&parts[0]) + kinds[1].misfit(&parts[1]);
            if misfit < best.1 {
                best = (parts, misfit);
            }
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    /// What monitoring keeps of two kinds of messages, each listed by size and count.
    fn monitored(kinds: [&[(u64, u64)]; 2]) -> ([Total; 2], Vec<u64>) {
        let mut bins = vec![0; 66];
        let totals = kinds.map(|kind| {
            kind.iter().fold(Total::default(), |total, &(bytes, count)| {
                bins[(u64::BITS - bytes.leading_zeros()) as usize] += count;
                Total { bytes: total.bytes + bytes * count, messages: total.messages + count }
            })
        });
        (totals, bins)
    }

    #[test]
    fn each_kind_of_one_size_gets_that_size_back() {
        for (own, inner) in [(100_000, 24), (12, 5000), (600, 1000)] {
            let (totals, bins) = monitored([&[(own, 100)], &[(inner, 900)]]);
            for (wanted, bytes, count) in [([true, false], own, 100), ([false, true], inner, 900)] {
                let found = classes(totals, wanted, &bins);
                assert_eq!(found, [Class { bytes: bytes as f64, count }]);
            }
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_totals_are_kept(
            own in prop::collection::vec((0..100_000_u64, 1..50_u64), 0..5),
            inner in prop::collection::vec((0..300_u64, 1..50_u64), 0..5),
        ) {
            let (totals, bins) = monitored([&own, &inner]);
            for wanted in [[true, true], [true, false], [false, true]] {
                let found = classes(totals, wanted, &bins);
                let right = || (0..2).filter(|&kind| wanted[kind]).map(|kind| totals[kind]);
                let bytes: f64 = found.iter().map(|class| class.bytes * class.count as f64).sum();
                prop_assert_eq!(bytes.round() as u64, right().map(|total| total.bytes).sum::<u64>());
                let count: u64 = found.iter().map(|class| class.count).sum();
                prop_assert_eq!(count, right().map(|total| total.messages).sum::<u64>());
            }
        }
    }
}
