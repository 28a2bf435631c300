//! A map of one field as a PNG or SVG file.

use std::error::Error as Fault;
use std::path::Path;

use ndarray::{Array2, ArrayView2};
use plotters::coord::Shift;
use plotters::prelude::*;

use crate::io::Horizontal;
use crate::io::files::write_atomically;
use crate::{Error, Result};

const FONT: &str = "DejaVu Sans, sans-serif";
const SIZE: (u32, u32) = (1290, 630);
/// The width of the map with its axis; the colour bar has the rest.
const MAP_WIDTH: u32 = 1150;
/// The field is sampled so often in a degree, which is about once a pixel.
const SAMPLES_PER_DEGREE: usize = 3;
/// Colours come in this many bands, whose edges are contour lines.
const BANDS: usize = 25;
/// The colour of cells with no value.
const LAND: RGBColor = RGBColor(150, 140, 125);

type Drawn<T> = Result<T, Box<dyn Fault>>;

enum Format {
    Png,
    Svg,
}

impl Format {
    fn of(path: &Path) -> Result<Self> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        match ending.as_str() {
            "svg" => Ok(Self::Svg),
            "png" => Ok(Self::Png),
            // A name such as `map` or `map-0.5` asks for no format.
            _ if !ending.starts_with(char::is_alphabetic) => Ok(Self::Png),
            _ => Err(Error::Input(format!(
                "plot: {} cannot be written as {ending}; end its name in .png or .svg",
                path.display()
            ))),
        }
    }
}

/// A global field to draw, with longitude 0 at the left and north at the top.
pub struct Map<'a> {
    /// The line above the map.
    pub title: &'a str,
    /// The line above the colour bar.
    pub units: &'a str,
    /// Degrees north, in either order.
    pub latitudes: &'a [f64],
    /// Degrees east, evenly spaced and rising.
    pub longitudes: &'a [f64],
    /// `[lat, lon]`. A NaN is drawn as land.
    pub values: ArrayView2<'a, f64>,
}

impl Map<'_> {
    /// Refuses a name that asks for a format that cannot be written. Call it before a long run.
    pub fn check_name(path: &Path) -> Result<()> {
        Format::of(path).map(drop)
    }

    /// Writes the picture as SVG if its name ends in `.svg`, and as PNG if in `.png` or nothing.
    pub fn save(&self, path: &Path) -> Result<()> {
        self.save_on(&Horizontal::Globe, path)
    }

    /// As [`Self::save`], on any kind of grid.
    pub(crate) fn save_on(&self, grid: &Horizontal, path: &Path) -> Result<()> {
        let bytes = match Format::of(path)? {
            Format::Png => self.png(grid),
            Format::Svg => self.svg(grid),
        };
        let failed = |fault| Error::Failed(format!("cannot draw {}: {fault}", path.display()));
        Ok(write_atomically(path, &bytes.map_err(failed)?)?)
    }

    fn pixels(&self, grid: &Horizontal) -> Drawn<Vec<u8>> {
        let mut pixels = vec![0; (3 * SIZE.0 * SIZE.1) as usize];
        self.draw(grid, BitMapBackend::with_buffer(&mut pixels, SIZE).into_drawing_area())?;
        Ok(pixels)
    }

    fn png(&self, grid: &Horizontal) -> Drawn<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, SIZE.0, SIZE.1);
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&self.pixels(grid)?)?;
        writer.finish()?;
        Ok(bytes)
    }

    fn svg(&self, grid: &Horizontal) -> Drawn<Vec<u8>> {
        let mut text = String::new();
        self.draw(grid, SVGBackend::with_string(&mut text, SIZE).into_drawing_area())?;
        // Smoothed edges would show as seams between the strips of colour.
        Ok(text.replacen("<svg ", "<svg shape-rendering=\"crispEdges\" ", 1).into_bytes())
    }

    fn draw<B: DrawingBackend<ErrorType: 'static>>(
        &self,
        grid: &Horizontal,
        page: DrawingArea<B, Shift>,
    ) -> Drawn<()> {
        // A cluster's nodes have no fonts, so the program brings its own.
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "the font is damaged")?;
        page.fill(&WHITE)?;
        page.draw_text(&printable(self.title), &(FONT, 20).into(), (60, 12))?;
        page.draw_text(&printable(self.units), &(FONT, 20).into(), (MAP_WIDTH as i32 + 10, 12))?;
        let (left, right) = page.margin(44, 6, 0, 0).split_horizontally(MAP_WIDTH);
        let scale = Scale::of(self.values);

        let (columns, rows) = (360 * SAMPLES_PER_DEGREE as i32, 180 * SAMPLES_PER_DEGREE as i32);
        let ticks =
            |count: i32| (0..count).with_key_points((0..=6).map(|i| i * count / 6).collect());
        let mut map = ChartBuilder::on(&left)
            .margin_right(10)
            .x_label_area_size(36)
            .y_label_area_size(60)
            .build_cartesian_2d(ticks(columns), ticks(rows))?;
        map.draw_series(strips(self.samples(grid).view(), &scale))?;
        let [longitudes, latitudes] = match grid {
            Horizontal::Plane => [self.longitudes, self.latitudes].map(kilometres),
            _ => [
                ["0", "60E", "120E", "180", "120W", "60W", "0"].map(String::from),
                ["90S", "60S", "30S", "0", "30N", "60N", "90N"].map(String::from),
            ],
        };
        map.configure_mesh()
            .disable_mesh()
            .label_style((FONT, 17))
            .x_label_formatter(&|x| longitudes[(6 * x / columns) as usize].clone())
            .y_label_formatter(&|y| latitudes[(6 * y / rows) as usize].clone())
            .draw()?;

        let mut bar = ChartBuilder::on(&right)
            .margin_left(10)
            .margin_bottom(36)
            .right_y_label_area_size(110)
            .build_cartesian_2d(0..1, scale.low..scale.high)?;
        bar.draw_series((0..BANDS).map(|band| {
            let corners = [(0, scale.edge(band)), (1, scale.edge(band + 1))];
            Rectangle::new(corners, scale.colour(band).filled())
        }))?;
        let label = |value: &f64| scale.label(*value);
        bar.configure_mesh()
            .set_all_tick_mark_size(5)
            .disable_mesh()
            .label_style((FONT, 17))
            .y_label_formatter(&label)
            .draw()?;
        Ok(page.present()?)
    }

    /// The field at the map's samples, with the rows counted from the south.
    fn samples(&self, grid: &Horizontal) -> Array2<f64> {
        let (height, width) = (180 * SAMPLES_PER_DEGREE, 360 * SAMPLES_PER_DEGREE);
        let degrees = |sample: usize| (sample as f64 + 0.5) / SAMPLES_PER_DEGREE as f64;
        match grid {
            Horizontal::Curvilinear(grid) => grid.sampled(self.values, SAMPLES_PER_DEGREE),
            Horizontal::Plane => Array2::from_shape_fn((height, width), |(y, x)| {
                self.values[[y * self.values.nrows() / height, x * self.values.ncols() / width]]
            }),
            Horizontal::Globe => {
                let columns = Vec::from_iter((0..width).map(|x| self.columns_around(degrees(x))));
                let rows = Vec::from_iter((0..height).map(|y| self.rows_around(degrees(y) - 90.0)));
                Array2::from_shape_fn((height, width), |(y, x)| {
                    let ((j0, j1, up), (i0, i1, along)) = (rows[y], columns[x]);
                    let row = |j| mix(self.values[[j, i0]], self.values[[j, i1]], along);
                    mix(row(j0), row(j1), up)
                })
            }
        }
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

/// The samples as rectangles of one colour, each within a row.
fn strips(samples: ArrayView2<f64>, scale: &Scale) -> Vec<Rectangle<(i32, i32)>> {
    let mut strips = Vec::new();
    for (row, y) in samples.rows().into_iter().zip(0..) {
        let bands =
            Vec::from_iter(row.iter().map(|&value| (!value.is_nan()).then(|| scale.band(value))));
        let mut x = 0;
        for run in bands.chunk_by(|a, b| a == b) {
            let (end, colour) =
                (x + run.len() as i32, run[0].map_or(LAND, |band| scale.colour(band)));
            strips.push(Rectangle::new([(x, y), (end, y + 1)], colour.filled()));
            x = end;
        }
    }
    strips
}

/// The seven labels of an axis of a plane, from the `centres` of its cells in metres.
fn kilometres(centres: &[f64]) -> [String; 7] {
    let width = centres.get(1).map_or(2.0 * centres[0], |second| second - centres[0]);
    let (start, length) = (centres[0] - width / 2.0, width * centres.len() as f64);
    let digits = if length < 1e4 { 1 } else { 0 };
    std::array::from_fn(|tick| {
        let unit = if tick == 0 { " km" } else { "" };
        format!("{:.digits$}{unit}", (start + length * tick as f64 / 6.0) / 1e3)
    })
}

/// XML has no way to write control characters, which a file's name may hold.
fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || "\u{fffe}\u{ffff}".contains(letter), "?")
}

fn mix(a: f64, b: f64, share: f64) -> f64 {
    a + share * (b - a)
}

/// Values to colours.
struct Scale {
    low: f64,
    high: f64,
    /// Whether it goes from blue through white to red, for values on both sides of zero.
    diverges: bool,
}

impl Scale {
    fn of(values: ArrayView2<f64>) -> Self {
        let finite = || values.iter().copied().filter(|value| value.is_finite());
        let low = finite().reduce(f64::min).unwrap_or_default();
        let high = finite().fold(low, f64::max);
        let reach = high.max(-low);
        if high.min(-low) > 0.1 * reach {
            return Self { low: -reach, high: reach, diverges: true };
        }
        // A field that is constant but for rounding gets one colour.
        let least = if reach > 0.0 { 1e-6 * reach } else { 1.0 };
        Self { low, high: high.max(low + least), diverges: false }
    }

    fn band(&self, value: f64) -> usize {
        let share = (value - self.low) / (self.high - self.low);
        ((share * BANDS as f64) as usize).min(BANDS - 1)
    }

    /// The value at which a band starts.
    fn edge(&self, band: usize) -> f64 {
        mix(self.low, self.high, band as f64 / BANDS as f64)
    }

    fn colour(&self, band: usize) -> RGBColor {
        let colorous::Color { r, g, b } = match self.diverges {
            true => colorous::RED_BLUE.eval_rational(BANDS - 1 - band, BANDS),
            false => colorous::VIRIDIS.eval_rational(band, BANDS),
        };
        RGBColor(r, g, b)
    }

    /// A value with as many digits as tell it from its neighbours on the bar.
    fn label(&self, value: f64) -> String {
        let digits = |size: f64| size.log10().floor() as i32;
        let (span, reach) = (digits(self.high - self.low), digits(self.high.max(-self.low)));
        // The middle of a diverging bar is zero but for rounding.
        if value.abs() < 1e-9 * (self.high - self.low) {
            return "0".into();
        }
        match reach {
            -2..6 => format!("{value:.*}", (1 - span).max(0) as usize),
            _ => format!("{value:.*e}", (1 + reach - span).clamp(1, 7) as usize),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_is_labelled_as_zero() {
        let scale = Scale { low: -1.2e-4, high: 1.2e-4, diverges: true };
        assert_eq!([-1.4e-20, 5e-5].map(|value| scale.label(value)), ["0", "5.0e-5"]);
    }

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
                Map { title: "a<b\u{1}", units: "m", latitudes, longitudes, values: values.view() };
            let pixels = map.pixels(&Horizontal::Globe).unwrap();
            // The map's corner is at (60, 44), and a degree is three pixels.
            let red = |lon: usize, colatitude: usize| {
                pixels[3 * ((44 + 3 * colatitude) * SIZE.0 as usize + 60 + 3 * lon)]
            };
            assert!(red(60, 60) > 200, "{}", red(60, 60));
            assert_eq!([red(60, 120), red(240, 60)], [colorous::VIRIDIS.eval_continuous(0.0).r; 2]);
            assert!(
                String::from_utf8(map.svg(&Horizontal::Globe).unwrap())
                    .unwrap()
                    .contains("a&lt;b?")
            );
        }
    }

    #[test]
    fn a_name_that_asks_for_another_format_is_refused() {
        let names = ["a.png", "a.SVG", "a", "a-0.5", "a.pdf", "a.JPG", "a.png.eps"];
        let accepted = names.map(|name| Map::check_name(Path::new(name)).is_ok());
        assert_eq!(accepted, [true, true, true, true, false, false, false]);
    }
}
