//! A row of Courant numbers, cut into runs that need no choice from cell to cell.

use std::ops::Range;

use commlayer::simd::MAX_LANES;

/// Consecutive columns whose Courant numbers have the same sign and the same whole part.
#[derive(Clone, Copy)]
pub(crate) struct UpwindRun {
    pub start: usize,
    pub len: usize,
    /// Whether the air moves towards higher indices.
    pub forward: bool,
    /// The size of the whole part.
    pub whole: usize,
}

impl UpwindRun {
    #[inline(always)]
    pub fn sign(self) -> f64 {
        if self.forward { 1.0 } else { -1.0 }
    }

    #[inline(always)]
    pub fn columns(self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// The index that lies `cells` upwind of `index`.
    #[inline(always)]
    pub fn upwind(self, index: usize, cells: usize) -> usize {
        if self.forward { index - cells } else { index + cells }
    }

    /// For the face at the lower edge of cell `index`, three cells in the order of the flow. A part
    /// of the middle one crosses the face.
    #[inline(always)]
    pub fn donors(self, index: usize) -> [usize; 3] {
        let cell = self.upwind(index - usize::from(self.forward), self.whole);
        if self.forward { [cell - 1, cell, cell + 1] } else { [cell + 1, cell, cell - 1] }
    }
}

/// Winds in cells per step.
pub(crate) struct Courant {
    /// The size of each fractional part, and room for a vector more.
    pub fractions: Vec<f64>,
    /// They are in order from west to east. A run's last vector may write past its end, and the next
    /// run then overwrites that.
    pub runs: Vec<UpwindRun>,
    /// The greatest whole part.
    pub reach: usize,
}

impl Courant {
    pub fn new(nlon: usize) -> Self {
        Self { fractions: vec![0.0; nlon + MAX_LANES], runs: Vec::new(), reach: 0 }
    }

    #[inline(always)]
    pub fn set(&mut self, numbers: impl Iterator<Item = f64>) {
        let nlon = self.fractions.len() - MAX_LANES;
        let row = &mut self.fractions[..nlon];
        for (cell, number) in row.iter_mut().zip(numbers) {
            *cell = number;
        }
        self.runs.clear();
        let mut start = 0;
        while let Some(&first) = row.get(start) {
            let mut run =
                UpwindRun { start, len: 0, forward: first >= 0.0, whole: first.abs() as usize };
            let (sign, whole) = (run.sign(), run.whole as f64);
            let fits = |number: &f64| (sign * number >= whole) & (sign * number < whole + 1.0);
            let blocks = row[start + 1..].as_chunks::<8>().0.iter();
            let all_fit = |block: &&[f64; 8]| block.iter().fold(true, |all, one| all & fits(one));
            run.len = 1 + 8 * blocks.take_while(all_fit).count();
            run.len += row[start + run.len..].iter().take_while(|number| fits(number)).count();
            for number in &mut row[start..start + run.len] {
                *number = sign * *number - whole;
            }
            self.runs.push(run);
            start += run.len;
        }
        self.reach = self.runs.iter().map(|run| run.whole).max().unwrap_or(0);
    }
}
