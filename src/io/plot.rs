//! A map of one field as a PNG file.

use std::io;
use std::path::Path;

use commlayer::{Error, Result};
use ndarray::ArrayView2;
use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use crate::io::files::write_atomically;

type Colour = [u8; 3];

const INK: Colour = [30, 30, 30];
/// Dark to light, for values of one sign.
const SEQUENTIAL: &[Colour] =
    &[[45, 20, 90], [50, 90, 145], [35, 150, 140], [110, 200, 95], [250, 235, 70]];
/// Blue through white to red, for values on both sides of zero.
const DIVERGING: &[Colour] =
    &[[20, 60, 130], [105, 165, 210], [248, 248, 246], [230, 135, 100], [140, 15, 35]];

const PIXELS_PER_DEGREE: usize = 3;
const MAP_WIDTH: usize = 360 * PIXELS_PER_DEGREE;
const MAP_HEIGHT: usize = 180 * PIXELS_PER_DEGREE;
const LEFT: usize = 50;
const TOP: usize = 40;
const WIDTH: usize = LEFT + MAP_WIDTH + 140;
const HEIGHT: usize = TOP + MAP_HEIGHT + 36;
/// Colours come in this many bands, whose edges are contour lines.
const BANDS: f64 = 24.0;
const LETTER: usize = get_raster_width(FontWeight::Regular, RasterHeight::Size16);

/// A global field to draw, with longitude 0 at the left and north at the top.
pub struct Map<'a> {
    pub title: &'a str,
    pub units: &'a str,
    /// Degrees north, in either order.
    pub latitudes: &'a [f64],
    /// Degrees east, evenly spaced and rising.
    pub longitudes: &'a [f64],
    /// `[lat, lon]`.
    pub values: ArrayView2<'a, f64>,
}

impl Map<'_> {
    /// Writes the picture.
    pub fn save(&self, path: &Path) -> Result<()> {
        let bytes = self.draw().encode().map_err(|error| Error::Io(error.to_string()))?;
        write_atomically(path, &bytes).map_err(|error| Error::Io(error.to_string()))
    }

    fn draw(&self) -> Canvas {
        let mut canvas = Canvas(vec![[255; 3]; WIDTH * HEIGHT]);
        let scale = Scale::of(self.values);
        let degrees = |pixel: usize| (pixel as f64 + 0.5) / PIXELS_PER_DEGREE as f64;
        let columns: Vec<_> = (0..MAP_WIDTH).map(|x| self.columns_around(degrees(x))).collect();
        for y in 0..MAP_HEIGHT {
            let (j0, j1, up) = self.rows_around(90.0 - degrees(y));
            for (x, &(i0, i1, along)) in columns.iter().enumerate() {
                let row = |j| mix(self.values[[j, i0]], self.values[[j, i1]], along);
                canvas.fill(LEFT + x, TOP + y, 1, 1, scale.colour(mix(row(j0), row(j1), up)));
            }
        }
        canvas.text(LEFT, 12, self.title);
        canvas.axes();
        canvas.legend(&scale, self.units);
        canvas
    }

    /// The columns on both sides of a longitude, and how far it is from the first to the second.
    fn columns_around(&self, longitude: f64) -> (usize, usize, f64) {
        let count = self.longitudes.len();
        let place = (longitude - self.longitudes[0]).rem_euclid(360.0) / 360.0 * count as f64;
        (place as usize % count, (place as usize + 1) % count, place.fract())
    }

    /// The same for a latitude. The outermost rows reach to the poles.
    fn rows_around(&self, latitude: f64) -> (usize, usize, f64) {
        let rows = self.latitudes;
        let between = |pair: &[f64]| (pair[0] - latitude) * (pair[1] - latitude) <= 0.0;
        if let Some(j) = rows.windows(2).position(between) {
            return (j, j + 1, (latitude - rows[j]) / (rows[j + 1] - rows[j]));
        }
        let edge = if (rows[0] > 0.0) == (latitude > 0.0) { 0 } else { rows.len() - 1 };
        (edge, edge, 0.0)
    }
}

fn mix(a: f64, b: f64, share: f64) -> f64 {
    a + share * (b - a)
}

/// Values to colours.
struct Scale {
    low: f64,
    high: f64,
    colours: &'static [Colour],
}

impl Scale {
    fn of(values: ArrayView2<f64>) -> Self {
        let low = values.fold(f64::INFINITY, |low, &value| low.min(value));
        let high = values.fold(f64::NEG_INFINITY, |high, &value| high.max(value));
        let reach = high.max(-low);
        if high.min(-low) > 0.1 * reach {
            return Self { low: -reach, high: reach, colours: DIVERGING };
        }
        // A field that is constant but for rounding gets one colour.
        let least = if reach > 0.0 { 1e-6 * reach } else { 1.0 };
        Self { low, high: high.max(low + least), colours: SEQUENTIAL }
    }

    fn colour(&self, value: f64) -> Colour {
        let share = ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0);
        let place = (share * BANDS).round() / BANDS * (self.colours.len() - 1) as f64;
        let below = (place as usize).min(self.colours.len() - 2);
        blend(self.colours[below], self.colours[below + 1], place - below as f64)
    }

    fn label(&self, value: f64) -> String {
        let digits = |size: f64| size.log10().floor() as i32;
        let (span, reach) = (digits(self.high - self.low), digits(self.high.max(-self.low)));
        match reach {
            -2..6 => format!("{value:.*}", (2 - span).max(0) as usize),
            _ => format!("{value:.*e}", (2 + reach - span).clamp(2, 6) as usize),
        }
    }
}

fn blend(a: Colour, b: Colour, share: f64) -> Colour {
    [0, 1, 2].map(|part| mix(a[part].into(), b[part].into(), share).round() as u8)
}

/// Pixels, row by row from the top.
struct Canvas(Vec<Colour>);

impl Canvas {
    fn fill(&mut self, x: usize, y: usize, width: usize, height: usize, colour: Colour) {
        for row in y..y + height {
            self.0[row * WIDTH + x..][..width].fill(colour);
        }
    }

    fn frame(&mut self, x: usize, width: usize) {
        self.fill(x - 1, TOP - 1, width + 2, 1, INK);
        self.fill(x - 1, TOP + MAP_HEIGHT, width + 2, 1, INK);
        self.fill(x - 1, TOP, 1, MAP_HEIGHT, INK);
        self.fill(x + width, TOP, 1, MAP_HEIGHT, INK);
    }

    fn text(&mut self, x: usize, y: usize, text: &str) {
        for (place, letter) in text.chars().take((WIDTH - x) / LETTER).enumerate() {
            let Some(glyph) = get_raster(letter, FontWeight::Regular, RasterHeight::Size16) else {
                continue;
            };
            for (row, shades) in glyph.rows().enumerate() {
                let pixels = &mut self.0[(y + row) * WIDTH + x + place * LETTER..];
                for (pixel, &shade) in pixels.iter_mut().zip(shades) {
                    *pixel = blend(*pixel, INK, f64::from(shade) / 255.0);
                }
            }
        }
    }

    fn axes(&mut self) {
        self.frame(LEFT, MAP_WIDTH);
        for (index, label) in ["0", "60E", "120E", "180", "120W", "60W", "0"].iter().enumerate() {
            let x = LEFT + index * MAP_WIDTH / 6;
            self.fill(x, TOP + MAP_HEIGHT, 1, 6, INK);
            self.text(x - label.len() * LETTER / 2, TOP + MAP_HEIGHT + 10, label);
        }
        for (index, label) in ["90N", "60N", "30N", "0", "30S", "60S", "90S"].iter().enumerate() {
            let y = TOP + index * MAP_HEIGHT / 6;
            self.fill(LEFT - 6, y, 6, 1, INK);
            self.text(LEFT - 10 - label.len() * LETTER, y - 8, label);
        }
    }

    fn legend(&mut self, scale: &Scale, units: &str) {
        let (x, width) = (LEFT + MAP_WIDTH + 24, 18);
        let value = |y: usize| mix(scale.high, scale.low, y as f64 / MAP_HEIGHT as f64);
        for y in 0..MAP_HEIGHT {
            self.fill(x, TOP + y, width, 1, scale.colour(value(y)));
        }
        self.frame(x, width);
        self.text(x, 12, units);
        for y in (0..=MAP_HEIGHT).step_by(MAP_HEIGHT / 6) {
            self.fill(x + width, TOP + y, 5, 1, INK);
            self.text(x + width + 8, TOP + y - 8, &scale.label(value(y)));
        }
    }

    fn encode(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, WIDTH as u32, HEIGHT as u32);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(self.0.as_flattened())?;
        writer.finish()?;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    #[test]
    fn a_peak_is_drawn_where_it_lies_in_any_orientation() {
        for (north_first, first_longitude) in [(1.0, 0.0), (-1.0, -180.0)] {
            let latitudes: Vec<_> = (0..17).map(|j| north_first * (80 - 10 * j) as f64).collect();
            let longitudes: Vec<_> = (0..36).map(|i| first_longitude + 10.0 * i as f64).collect();
            let values = Array2::from_shape_fn((17, 36), |(j, i)| {
                f64::from(latitudes[j] == 30.0 && longitudes[i] == 60.0)
            });
            let (latitudes, longitudes) = (&latitudes[..], &longitudes[..]);
            let map =
                Map { title: "peak", units: "m", latitudes, longitudes, values: values.view() };
            let canvas = map.draw();
            let at = |lon: usize, colatitude: usize| {
                canvas.0[(TOP + PIXELS_PER_DEGREE * colatitude) * WIDTH
                    + LEFT
                    + PIXELS_PER_DEGREE * lon]
            };
            assert!(at(60, 60)[0] > 200, "{:?}", at(60, 60));
            assert_eq!([at(60, 120), at(240, 60)], [SEQUENTIAL[0]; 2]);
        }
    }
}
