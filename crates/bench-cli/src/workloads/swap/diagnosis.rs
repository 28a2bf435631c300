//! From the times of all pairs of nodes to the node, or the single link, that is slow.

use commlayer::measure::{Estimate, lower_median};

/// A link is slow if its whole 95% interval lies this many times above the usual time. Links
/// through more switches are somewhat slower by design.
pub const SLOW: f64 = 1.5;

/// The time between two nodes.
pub type LinkTime = ([usize; 2], Estimate);

#[derive(Debug, Default, PartialEq)]
pub struct Diagnosis {
    /// The seconds of a healthy link.
    pub usual: f64,
    /// Each node of which most links are slow, with the indices of those links.
    pub nodes: Vec<(usize, Vec<usize>)>,
    /// The indices of the slow links that no slow node explains.
    pub links: Vec<usize>,
}

pub fn diagnose(links: &[LinkTime]) -> Diagnosis {
    let nodes = links.iter().flat_map(|(ends, _)| ends).max().map_or(0, |last| last + 1);
    let mut links_of = vec![Vec::new(); nodes];
    for (index, (ends, _)) in links.iter().enumerate() {
        ends.iter().for_each(|&node| links_of[node].push(index));
    }
    // Among a few nodes, one slow node spoils half of all links, but few of any other node's.
    let of_node = |own: &Vec<usize>| lower_median(own.iter().map(|&link| links[link].1.median));
    let usual = lower_median(links_of.iter().filter_map(of_node)).unwrap_or_default();

    let mut unexplained: Vec<bool> =
        links.iter().map(|(_, time)| time.low > SLOW * usual).collect();
    let mut diagnosis = Diagnosis { usual, ..Diagnosis::default() };
    loop {
        let slow_links = |node: usize| links_of[node].iter().filter(|&&link| unexplained[link]);
        let Some(worst) = (0..nodes).max_by_key(|&node| slow_links(node).count()) else { break };
        let slow: Vec<usize> = slow_links(worst).copied().collect();
        let healthy_partners = nodes - 1 - diagnosis.nodes.len();
        if slow.len() < 2 || 2 * slow.len() <= healthy_partners {
            break;
        }
        slow.iter().for_each(|&link| unexplained[link] = false);
        diagnosis.nodes.push((worst, slow));
    }
    diagnosis.links = (0..links.len()).filter(|&link| unexplained[link]).collect();
    diagnosis
}

#[cfg(test)]
mod tests {
    use super::*;
    use commlayer::measure::estimate;

    /// The slow nodes and links that are found when `slowed` links take twice as long. Samples
    /// jitter by 30%, and one in twenty is interrupted.
    fn found(nodes: usize, slowed: impl Fn([usize; 2]) -> bool) -> (Vec<usize>, Vec<[usize; 2]>) {
        let mut rng = fastrand::Rng::with_seed(nodes as u64);
        let time = |ends| {
            let factor = if slowed(ends) { 2.0 } else { 1.0 };
            let sample = |_| factor * (1.0 + 0.3 * rng.f64()) + f64::from(rng.f64() < 0.05) * 9.0;
            (ends, estimate(&(0..20).map(sample).collect::<Vec<_>>()).unwrap())
        };
        let links: Vec<_> =
            (0..nodes).flat_map(|b| (0..b).map(move |a| [a, b])).map(time).collect();
        let diagnosis = diagnose(&links);
        let mut nodes: Vec<_> = diagnosis.nodes.iter().map(|(node, _)| *node).collect();
        nodes.sort();
        (nodes, diagnosis.links.iter().map(|&link| links[link].0).collect())
    }

    #[test]
    fn a_slow_node_a_slow_link_and_none_are_told_apart() {
        for nodes in [3, 4, 5, 16, 100] {
            assert_eq!(found(nodes, |_| false), (vec![], vec![]));
            assert_eq!(found(nodes, |ends| ends.contains(&1)), (vec![1], vec![]));
            assert_eq!(found(nodes, |ends| ends == [0, 2]), (vec![], vec![[0, 2]]));
        }
        let several = |ends: [usize; 2]| ends.contains(&3) || ends.contains(&9) || ends == [4, 5];
        assert_eq!(found(12, several), (vec![3, 9], vec![[4, 5]]));
        assert_eq!(found(2, |_| true), (vec![], vec![]), "one link has no other to compare with");
    }
}
