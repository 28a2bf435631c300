//! Square matrices as shaded tables, and the traffic of a replayed pattern as one.

use super::html::{escape, figure};
use crate::metrics::{self, TrafficMatrix};
use crate::results::{Record, Section};
use crate::units::{counted, format_bytes};

/// Up to this many columns, cells have room for their text. Beyond, it is their tooltip.
const MOST_WITH_TEXT: usize = 8;

/// `cell(row, column)` gives a shade from 0 to 1 and a text. `corner` says what the rows and
/// columns are.
pub fn draw(
    corner: &str,
    labels: &[String],
    cell: &dyn Fn(usize, usize) -> Option<(f64, String)>,
) -> String {
    let has_text = labels.len() <= MOST_WITH_TEXT;
    let heading = |label: &str| format!("<th><span>{}</span></th>", escape(label));
    let mut html = format!(
        "<table class=\"heat{}\">\n<tr><td>{}</td>{}</tr>\n",
        if has_text { "" } else { " dense" },
        escape(corner),
        labels.iter().map(|label| heading(label)).collect::<String>()
    );
    for (row, from) in labels.iter().enumerate() {
        html += &format!("<tr>{}", heading(from));
        for (column, to) in labels.iter().enumerate() {
            let Some((shade, text)) = cell(row, column) else {
                html += "<td></td>";
                continue;
            };
            let lightness = 92.0 - 57.0 * shade.clamp(0.0, 1.0);
            let ink = if lightness < 52.0 { ";color:#fff" } else { "" };
            html += &format!(
                "<td style=\"background:hsl(205,75%,{lightness:.0}%){ink}\" title=\"{}\">{}</td>",
                escape(&format!("{from} to {to}: {text}")),
                if has_text { escape(&text) } else { String::new() }
            );
        }
        html += "</tr>\n";
    }
    html + "</table>\n"
}

/// A figure for each different pattern in the section.
pub fn traffic(section: &Section) -> Vec<String> {
    let of_group = |rows: &Vec<&Record>| rows.iter().find_map(|row| traffic_of(row, section));
    section.groups.iter().filter_map(of_group).collect()
}

/// The table, and its largest cell.
pub fn of_bytes(matrix: &TrafficMatrix) -> Option<(String, u64)> {
    let most = *matrix.bytes.iter().flatten().max()?;
    let labels: Vec<_> = (0..matrix.bytes.len()).map(|cell| matrix.label(cell)).collect();
    let cell = |source: usize, target: usize| {
        let bytes = *matrix.bytes[source].get(target).filter(|&&bytes| bytes > 0)?;
        // The root lets light traffic show beside heavy.
        Some(((bytes as f64 / most as f64).sqrt(), format_bytes(bytes)))
    };
    Some((draw("from \\ to", &labels, &cell), most))
}

fn traffic_of(row: &Record, section: &Section) -> Option<String> {
    let matrix = row.metrics.get(metrics::TRAFFIC_MATRIX)?;
    let (table, most) = of_bytes(&matrix)?;
    let (total, crossing) =
        (row.metrics.get(metrics::TOTAL_BYTES)?, row.metrics.get(metrics::INTERNODE_BYTES)?);
    let summary = format!(
        "{} in {}, of which {} ({:.0}%) crosses nodes. The darkest cell is {}.",
        format_bytes(total),
        counted(row.metrics.get(metrics::TOTAL_MESSAGES)? as usize, "message"),
        format_bytes(crossing),
        100.0 * crossing as f64 / total.max(1) as f64,
        format_bytes(most)
    );
    let caption =
        format!("Traffic matrix of one exchange {}", row.describe(section.problem.iter().copied()));
    let html = format!("{table}<p class=dim>{summary}</p>\n");
    Some(figure(caption.trim_end(), &html, false))
}
