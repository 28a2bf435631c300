//! The radiation's formulas, one after the other, with every flux in an array of its own.

/// The heating in K/s of a column with the temperatures `t`.
pub fn heating(t: &[f64], ps: f64, mu: f64, gravity: f64) -> Vec<f64> {
    let levels = t.len();
    let m = ps / (gravity * levels as f64);
    let s = |k: usize| (k as f64 + 0.5) / levels as f64;
    let v = |k: usize| 0.01 * m * s(k).powi(3) * (17.67 * (t[k] - 288.0) / t[k]).exp();
    let e = |k: usize| (-1e-4 * m - 0.1 * v(k)).exp();
    let b = |k: usize| (1.0 - e(k)) * 5.67e-8 * t[k].powi(4);
    let mut down = vec![0.0; levels + 1];
    let mut up = vec![5.67e-8 * t[levels - 1].powi(4); levels + 1];
    (0..levels).for_each(|k| down[k + 1] = e(k) * down[k] + b(k));
    (0..levels).rev().for_each(|k| up[k] = e(k) * up[k + 1] + b(k));
    let mut net: Vec<_> = (0..=levels).map(|k| down[k] - up[k]).collect();
    for j in (0..15).filter(|_| mu > 0.001) {
        let layers: Vec<_> = (0..levels).map(|k| layer(j, m, s(k), v(k), mu)).collect();
        let (mut af, mut ab) = (vec![0.1; levels + 1], vec![0.1; levels + 1]);
        for (k, &[rf, tf, rb, tb, x0]) in layers.iter().enumerate().rev() {
            af[k] = rf + tf * tf * af[k + 1] / (1.0 - rf * af[k + 1]);
            ab[k] = rb + tf * (x0 * ab[k + 1] + tb * af[k + 1]) / (1.0 - rf * af[k + 1]);
        }
        let (mut i, mut d) = (vec![1361.0 * mu / 15.0; levels + 1], vec![0.0; levels + 1]);
        for (k, &[rf, tf, _, tb, x0]) in layers.iter().enumerate() {
            i[k + 1] = x0 * i[k];
            d[k + 1] = (tf * d[k] + tb * i[k] + rf * ab[k + 1] * i[k + 1]) / (1.0 - rf * af[k + 1]);
        }
        (0..=levels).for_each(|k| net[k] += i[k] + d[k] - (af[k] * d[k] + ab[k] * i[k]));
    }
    (0..levels).map(|k| (net[k] - net[k + 1]) / (1004.5 * m)).collect()
}

fn layer(j: i32, m: f64, s: f64, v: f64, mu: f64) -> [f64; 5] {
    let cloud = 3.6e-3 * m * s * s * (1.0 - s);
    let scat = 5e-5 * m * 0.6f64.powi(j) + (1.0 - 0.85 * 0.85) * cloud;
    let tau = scat + 2e-6 * m + 4e-6 * 2f64.powi(j) * v;
    let (o, y) = (scat / tau, 0.85 * (1.0 - 0.85) * cloud / scat);
    let (g1, g2) = (2.0 - o * (5.0 + 3.0 * y) / 4.0, 3.0 * o * (1.0 - y) / 4.0);
    let (g3, g4) = ((2.0 - 3.0 * y * mu) / 4.0, (2.0 + 3.0 * y * mu) / 4.0);
    let l = (g1 * g1 - g2 * g2).sqrt();
    let n = if (1.0 / mu - l).abs() < 1e-4 { 1.0 / mu + 2e-4 } else { 1.0 / mu };
    let (x, x0) = ((-l * tau).exp(), (-n * tau).exp());
    let z = l + g1 + (l - g1) * x * x;
    let (rf, tf) = (g2 * (1.0 - x * x) / z, 2.0 * l * x / z);
    let cu = o * n * (g3 * (g1 - n) + g2 * g4) / (l * l - n * n);
    let cd = o * n * (g4 * (g1 + n) + g2 * g3) / (l * l - n * n);
    [rf, tf, cu - rf * cd - tf * cu * x0, cd * x0 - tf * cd - rf * cu * x0, x0]
}
