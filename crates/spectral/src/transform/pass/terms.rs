//! What a pass takes to the grid, and how it combines what comes back.

use std::ops::{Add, Mul, Neg, Sub};

use serde::Serialize;

use crate::kernels::legendre::Direction;
use crate::kernels::series::Series;
use crate::kernels::simd::{Split, Vector, dispatch};
use crate::kernels::winds::Stencil;
use crate::transform::portion::Portion;
use crate::{Error, Result};

/// No kernel has more outputs on a level. A larger number is a mistake.
const MOST_OUTPUTS: usize = 1 << 16;

/// Something to synthesise. The numbers are fields of the [`Coefficients`](super::Coefficients).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Input {
    /// One field on the grid: the field's value.
    Value(usize),
    /// Two fields on the grid: the eastward and the northward component of the vector with this
    /// vorticity and this divergence.
    Wind(usize, usize),
    /// Two fields on the grid: the field's eastward and northward slope.
    Gradient(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
enum Operator {
    Value,
    Laplacian,
    Curl,
    Divergence,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
struct Term {
    operator: Operator,
    output: usize,
    factor: f64,
}

/// A sum of derivatives of the kernel's outputs, such as `curl(0) - laplacian(2)`.
///
/// The algorithms that add up partial results send only these sums, not each output.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Tendency(Vec<Term>);

fn term(operator: Operator, output: usize) -> Tendency {
    Tendency(vec![Term { operator, output, factor: 1.0 }])
}

/// The kernel's scalar `output` itself.
pub fn value(output: usize) -> Tendency {
    term(Operator::Value, output)
}

/// The Laplacian of the kernel's scalar `output`.
pub fn laplacian(output: usize) -> Tendency {
    term(Operator::Laplacian, output)
}

/// The curl of the vector whose eastward component is the kernel's `output`, and whose northward
/// component is the next.
pub fn curl(output: usize) -> Tendency {
    term(Operator::Curl, output)
}

/// The divergence of the vector whose eastward component is the kernel's `output`, and whose
/// northward component is the next.
pub fn divergence(output: usize) -> Tendency {
    term(Operator::Divergence, output)
}

impl Add for Tendency {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self([self.0, other.0].concat())
    }
}

impl Mul<f64> for Tendency {
    type Output = Self;

    fn mul(mut self, factor: f64) -> Self {
        self.0.iter_mut().for_each(|term| term.factor *= factor);
        self
    }
}

impl Neg for Tendency {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1.0
    }
}

impl Sub for Tendency {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

/// The checked inputs and tendencies of each level, or of the surface.
#[derive(Clone, Debug, Default)]
pub(super) struct Recipe {
    inputs: Vec<Input>,
    pub tendencies: Vec<Tendency>,
    /// The inputs use only this many of the state's fields.
    pub fields_read: usize,
    /// For each field that goes to the grid: whether it is a component of a vector.
    pub input_is_vector: Vec<bool>,
    /// The same for each field that comes back.
    pub output_is_vector: Vec<bool>,
}

impl Recipe {
    pub fn new(inputs: &[Input], tendencies: &[Tendency]) -> Result<Self> {
        let (mut input_is_vector, mut fields_read) = (Vec::new(), 0);
        for input in inputs {
            let (kinds, last): (&[bool], usize) = match *input {
                Input::Value(field) => (&[false], field),
                Input::Wind(vorticity, divergence) => (&[true; 2], vorticity.max(divergence)),
                Input::Gradient(field) => (&[true; 2], field),
            };
            input_is_vector.extend(kinds);
            fields_read = fields_read.max(last.saturating_add(1));
        }
        Ok(Self {
            inputs: inputs.to_vec(),
            tendencies: tendencies.to_vec(),
            fields_read,
            input_is_vector,
            output_is_vector: classify_outputs(tendencies)?,
        })
    }

    /// Fills `panel` with the series of the inputs, level after level, from a `state` of `fields`
    /// fields on each. A vector's series are those of its components times cos(lat).
    pub fn load(
        &self,
        portion: &Portion,
        series: Series,
        state: &[f64],
        fields: usize,
        panel: &mut [f64],
    ) {
        let (size, stencil) =
            (series.size(), portion.stencil(series, Direction::Synthesis, false).weights());
        let levels = panel.len() / (self.input_is_vector.len() * size).max(1);
        let (from, to) = ((fields * size, levels), (self.input_is_vector.len() * size, levels));
        dispatch!(portion.vectors.cpu, V => {
            let (series, mut start) = (series, 0);
            for input in &self.inputs {
                let out = &mut panel[start..];
                match *input {
                    Input::Value(field) => {
                        let keep = &V::slice(&portion.ones[series.m..])[series.vectors::<V>()];
                        for (value, mut out) in series.views::<V, 1>(&state[field * size..], from).zip(series.views_mut::<V, 1>(out, to)) {
                            // Whatever a kernel has left beyond the truncation must not be synthesised.
                            for i in series.vectors::<V>() {
                                out.put(0, i, value.at(0, i) * keep[i]);
                            }
                        }
                    }
                    Input::Wind(vorticity, divergence) => {
                        let a = series.views::<V, 1>(&state[vorticity * size..], from);
                        let b = series.views::<V, 1>(&state[divergence * size..], from);
                        for ((a, b), mut out) in a.zip(b).zip(series.views_mut::<V, 2>(out, to)) {
                            for i in series.vectors::<V>() {
                                let (u, v) = Stencil::apply(Stencil::at(stencil, i), a.around(0, i), b.around(0, i));
                                out.put(0, i, u);
                                out.put(1, i, v);
                            }
                        }
                    }
                    Input::Gradient(field) => for level in 0..levels {
                        let out = &mut panel[level * to.0 + start..];
                        load_gradient(portion, series, &state[level * from.0 + field * size..], out);
                    },
                }
                start += size * if matches!(input, Input::Value(_)) { 1 } else { 2 };
            }
            // A synthesis reads only the guard before a series.
            for out in panel.chunks_exact_mut(size) {
                V::zero().store(out);
                if series.m == 0 {
                    out[series.part(1)..].fill(0.0);
                }
            }
        });
    }

    /// Fills `sums` with the tendencies, level after level, from the `analyzed` outputs. A vector's
    /// series are those of its components divided by cos(lat).
    pub fn combine(&self, portion: &Portion, series: Series, analyzed: &[f64], sums: &mut [f64]) {
        let (size, stencil) =
            (series.size(), portion.stencil(series, Direction::Analysis, false).weights());
        let levels = sums.len() / (self.tendencies.len() * size).max(1);
        let from = (self.output_is_vector.len() * size, levels);
        let to = (self.tendencies.len() * size, levels);
        dispatch!(portion.vectors.cpu, V => {
            for (index, tendency) in self.tendencies.iter().enumerate() {
                for (number, term) in tendency.0.iter().enumerate() {
                    let (series, factor) = (series, V::splat(term.factor));
                    let (outputs, sums) = (&analyzed[term.output * size..], &mut sums[index * size..]);
                    // Adds the value of `$from`, a view of `$count` series, at each vector `$i`.
                    macro_rules! add_each {
                        ($from:ident, $count:literal, $i:ident => $value:expr) => {
                            for ($from, mut sum) in series.views::<V, $count>(outputs, from).zip(series.views_mut::<V, 1>(sums, to)) {
                                for $i in series.vectors::<V>() {
                                    let before = if number == 0 { Split::zero() } else { sum.at(0, $i) };
                                    sum.put(0, $i, before.plus($value, factor));
                                }
                            }
                        };
                    }
                    match term.operator {
                        Operator::Value | Operator::Laplacian => {
                            let is_value = term.operator == Operator::Value;
                            let weights = if is_value { &portion.ones } else { &portion.laplacians };
                            let weights = &V::slice(&weights[series.m..])[series.vectors::<V>()];
                            add_each!(from, 1, i => from.at(0, i) * weights[i]);
                        }
                        Operator::Curl => {
                            add_each!(from, 2, i => Stencil::apply(Stencil::at(stencil, i), from.around(0, i), from.around(1, i)).0);
                        }
                        Operator::Divergence => {
                            add_each!(from, 2, i => Stencil::apply(Stencil::at(stencil, i), from.around(0, i), from.around(1, i)).1);
                        }
                    }
                }
            }
        });
    }
}

/// A gradient is the wind with no vorticity whose divergence is the Laplacian.
#[inline(never)]
fn load_gradient(portion: &Portion, series: Series, field: &[f64], out: &mut [f64]) {
    let (vorticity, divergence) = out[..2 * series.size()].split_at_mut(series.size());
    vorticity.fill(0.0);
    let laplacian = series.values(field).zip(&portion.laplacians[series.m..]);
    series.assign(divergence, laplacian.map(|(value, factor)| value * factor));
    portion.stencil(series, Direction::Synthesis, false).map(portion.vectors, out);
}

/// Says for each output whether it is a component of a vector. Each must be used, and in one way.
fn classify_outputs(tendencies: &[Tendency]) -> Result<Vec<bool>> {
    const ROLES: [&str; 3] = ["a scalar", "an eastward component", "a northward component"];
    let unused = |output: usize| {
        Error::Invalid(format!("no tendency uses output {output}; number the outputs from 0 on"))
    };
    let mut roles: Vec<Option<usize>> = Vec::new();
    for term in tendencies.iter().flat_map(|tendency| &tendency.0) {
        if term.output >= MOST_OUTPUTS {
            return Err(Error::Invalid(format!("a pass cannot have an output {}", term.output)));
        }
        let is_vector = matches!(term.operator, Operator::Curl | Operator::Divergence);
        for (output, role) in (term.output..).zip(if is_vector { 1..3 } else { 0..1 }) {
            roles.resize(roles.len().max(output + 1), None);
            if let Some(other) = roles[output].replace(role).filter(|&other| other != role) {
                return Err(Error::Invalid(format!(
                    "the tendencies use output {output} as {} and as {}; a vector takes two numbers",
                    ROLES[other], ROLES[role]
                )));
            }
        }
    }
    let is_vector = |(output, role): (usize, Option<usize>)| Ok(role.ok_or(unused(output))? > 0);
    roles.into_iter().enumerate().map(is_vector).collect()
}
