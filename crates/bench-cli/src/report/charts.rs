//! Line and bar charts in SVG, and heat maps.

use super::html::escape;

const WIDTH: f64 = 560.0;
/// The width of a character of a label, at most.
const CHARACTER: f64 = 7.8;
/// Okabe and Ito's colours, which colour-blind readers can tell apart.
pub const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#b8ad1c"];
pub const GREY: &str = "#c3c9d1";
/// The bars of the fastest methods, of the one that they replace, and of all others.
pub const LEADING: &str = "#4dbb99";
pub const USUAL: &str = "#e69f00";
pub const PLAIN: &str = "#9dbcd9";

/// The ideal line, as the legend shows it.
const DASHES: &str =
    "repeating-linear-gradient(90deg,#555 0 4px,#fff 4px 7px) center/100% 2px no-repeat";

pub fn colour(index: usize) -> &'static str {
    COLOURS.get(index).unwrap_or(&GREY)
}

fn svg(height: f64, body: &str) -> String {
    format!("<svg role=img viewBox=\"0 0 {WIDTH} {height}\">\n{body}</svg>\n")
}

fn text(x: f64, y: f64, anchor: &str, text: &str) -> String {
    format!("<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\">{}</text>\n", escape(text))
}

pub fn legend<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let entry = |(colour, name)| {
        format!("<span><i style=\"background:{colour}\"></i>{}</span>", escape(name))
    };
    format!("<div class=legend>{}</div>\n", entries.into_iter().map(entry).collect::<String>())
}

pub struct Series {
    pub name: String,
    pub points: Vec<(f64, f64)>,
    /// A dashed line in the same colour.
    pub ideal: Vec<(f64, f64)>,
    /// By default, its place in the chart decides.
    pub colour: Option<&'static str>,
}

impl Series {
    pub fn new(name: &str, points: Vec<(f64, f64)>) -> Self {
        Self { name: name.into(), points, ideal: Vec::new(), colour: None }
    }
}

/// How the numbers along an axis are written.
pub type Label<'a> = &'a dyn Fn(f64) -> String;

/// Round values that span `low..high` on a logarithmic axis.
fn log_ticks(low: f64, high: f64) -> Vec<f64> {
    let steps: &[f64] = if high / low > 100.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
    let decades = low.log10().floor() as i32 - 1..=high.log10().ceil() as i32 + 1;
    let all: Vec<f64> = decades
        .flat_map(|decade| steps.iter().map(move |step| step * 10f64.powi(decade)))
        .collect();
    let first = all.partition_point(|&tick| tick <= low).saturating_sub(1);
    let last = all.partition_point(|&tick| tick < high).max(first + 1);
    all.into_iter().take(last + 1).skip(first).collect()
}

/// Round values from zero up to `high`.
fn linear_ticks(high: f64) -> Vec<f64> {
    let decade = 10f64.powf((high / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .map(|step| step * decade)
        .into_iter()
        .find(|step| 5.0 * step >= high)
        .unwrap_or(high);
    (0..=((high / step).ceil() as usize).clamp(1, 5)).map(|tick| tick as f64 * step).collect()
}

/// Lines over a logarithmic x axis, which has a title. Series after the eighth are grey.
pub fn lines(
    series: &[Series],
    (x_title, x_label): (&str, Label),
    y_label: Label,
    log_y: bool,
) -> String {
    let (left, right, top, bottom) = (72.0, WIDTH - 24.0, 10.0, 250.0);
    let lowest = if log_y { 1e-30 } else { 0.0 };
    let drawable = |(x, y): &&(f64, f64)| (1e-30..1e30).contains(x) && (lowest..1e30).contains(y);
    let points =
        || series.iter().flat_map(|line| line.points.iter().chain(&line.ideal)).filter(drawable);
    let mut xs: Vec<f64> = points().map(|point| point.0).collect();
    xs.sort_by(f64::total_cmp);
    xs.dedup();
    let (Some(&first), Some(&last)) = (xs.first(), xs.last()) else { return String::new() };
    let (low, high) =
        points().fold((f64::MAX, 0.0), |(low, high), (_, y)| (y.min(low), y.max(high)));
    let ticks = if log_y { log_ticks(low, high) } else { linear_ticks(high.max(0.01)) };
    let scale = |y: f64| if log_y { y.ln() } else { y };
    let (floor, ceiling) = (scale(ticks[0]), scale(ticks[ticks.len() - 1]));
    let along = |x: f64| if last > first { (x / first).ln() / (last / first).ln() } else { 0.5 };
    let at_x = |x: f64| left + (right - left) * along(x);
    let at_y = |y: f64| bottom - (bottom - top) * (scale(y) - floor) / (ceiling - floor);

    let mut body = String::new();
    for &tick in &ticks {
        body += &format!("<path class=grid d=\"M{left} {:.1}H{right}\"/>", at_y(tick));
        body += &text(left - 6.0, at_y(tick) + 4.0, "end", &y_label(tick));
    }
    let mut free_from = 0.0;
    for &x in &xs {
        if at_x(x) >= free_from {
            body += &format!("<path class=grid d=\"M{:.1} {top}V{bottom}\"/>", at_x(x));
            body += &text(at_x(x), bottom + 17.0, "middle", &x_label(x));
            free_from = at_x(x) + 56.0;
        }
    }
    body += &text((left + right) / 2.0, bottom + 33.0, "middle", x_title);
    let colour = |index: usize| series[index].colour.unwrap_or(colour(index));
    for (index, line) in series.iter().enumerate().rev() {
        let (colour, points) = (colour(index), || line.points.iter().filter(drawable));
        body += &format!("<g fill=\"{colour}\"><title>{}</title>", escape(&line.name));
        for (points, class) in [(&line.ideal, "ideal"), (&line.points, "measured")] {
            let place = |&(x, y): &(f64, f64)| format!("{:.1},{:.1} ", at_x(x), at_y(y));
            let path: String = points.iter().filter(drawable).map(place).collect();
            body += &format!("<polyline class={class} points=\"{path}\" stroke=\"{colour}\"/>");
        }
        for &(x, y) in points().filter(|_| colour != GREY || line.points.len() == 1) {
            let tip = escape(&format!("{} {}: {}", line.name, x_label(x), y_label(y)));
            body += &format!(
                "<circle cx=\"{:.1}\" cy=\"{:.1}\" r=\"2.6\"><title>{tip}</title></circle>",
                at_x(x),
                at_y(y)
            );
        }
        body += "</g>\n";
    }
    let (grey, named): (Vec<_>, Vec<_>) = (0..series.len())
        .map(|index| (colour(index), series[index].name.as_str()))
        .partition(|&(colour, _)| colour == GREY);
    let others = format!("{} more", grey.len());
    let has_ideal = series.iter().any(|line| !line.ideal.is_empty());
    let entries = (named.into_iter().filter(|(_, name)| !name.is_empty()))
        .chain((!grey.is_empty()).then_some((GREY, others.as_str())))
        .chain(has_ideal.then_some((DASHES, "ideal scaling")));
    svg(bottom + 38.0, &body) + &legend(entries)
}

pub struct Bar {
    pub name: String,
    /// Lengths laid end to end, each with its colour and its tooltip.
    pub parts: Vec<(f64, &'static str, String)>,
    pub interval: Option<(f64, f64)>,
    pub value: String,
}

/// Horizontal bars from zero. Long names go above their bars.
pub fn bars(bars: &[Bar]) -> String {
    let widest = |part: fn(&Bar) -> &String| {
        bars.iter().map(|bar| part(bar).chars().count()).max().unwrap_or(0) as f64 * CHARACTER + 8.0
    };
    let above = widest(|bar| &bar.name) > 0.45 * WIDTH;
    let (left, pitch) = if above { (0.0, 34.0) } else { (widest(|bar| &bar.name), 19.0) };
    let length = |bar: &Bar| bar.parts.iter().map(|part| part.0).sum::<f64>();
    let longest = bars.iter().map(length).fold(f64::MIN_POSITIVE, f64::max);
    let reach = bars
        .iter()
        .filter_map(|bar| bar.interval)
        .map(|(_, high)| high)
        .fold(longest, f64::max)
        .min(1.5 * longest);
    let at = |value: f64| {
        left + (WIDTH - left - widest(|bar| &bar.value)) * (value / reach).clamp(0.0, 1.0)
    };
    let mut body = String::new();
    for (row, bar) in bars.iter().enumerate() {
        let y = (row + 1) as f64 * pitch - 16.0;
        body += &if above {
            text(0.0, y - 4.0, "start", &bar.name)
        } else {
            text(left - 6.0, y + 11.0, "end", &bar.name)
        };
        let mut start = 0.0;
        for (part, colour, tip) in &bar.parts {
            let (x, width) = (at(start), at(start + part) - at(start));
            body += &format!(
                "<rect x=\"{x:.1}\" y=\"{y}\" width=\"{width:.1}\" height=\"14\" \
                 fill=\"{colour}\"><title>{}</title></rect>",
                escape(tip)
            );
            start += part;
        }
        if let Some((low, high)) = bar.interval {
            let (low, high, top) = (at(low), at(high), y + 3.0);
            body += &format!(
                "<path d=\"M{low:.1} {top}v8m0 -4H{high:.1}m0 -4v8\" fill=\"none\" \
                 stroke=\"#111\"/>"
            );
        }
        body += &text(
            at(bar.interval.map_or(start, |(_, high)| high.max(start))) + 5.0,
            y + 11.0,
            "start",
            &bar.value,
        );
    }
    svg(bars.len() as f64 * pitch + 2.0, &body)
}

/// A table of losses against the best, each with its tooltip: green at none, red at threefold.
pub fn heat_map(
    rows: &[String],
    columns: &[String],
    cell: &dyn Fn(usize, usize) -> Option<(f64, String)>,
) -> String {
    let heading = |name: &String| format!("<th>{}</th>", escape(name));
    let mut html = format!(
        "<table class=heat>\n<tr><th></th>{}</tr>\n",
        columns.iter().map(heading).collect::<String>()
    );
    for (row, name) in rows.iter().enumerate() {
        html += &format!("<tr>{}", heading(name));
        html.extend((0..columns.len()).map(|column| match cell(row, column) {
            None => "<td></td>".to_string(),
            Some((loss, tip)) => {
                let heat = (loss.ln_1p() / 3f64.ln()).clamp(0.0, 1.0).sqrt();
                let (hue, light) = (150.0 - 145.0 * heat, 88.0 - 16.0 * heat);
                let style = format!("background:hsl({hue:.0},70%,{light:.0}%)");
                format!("<td style=\"{style}\" title=\"{}\">{:.2}</td>", escape(&tip), 1.0 + loss)
            }
        }));
        html += "</tr>\n";
    }
    html + "</table>\n"
}
