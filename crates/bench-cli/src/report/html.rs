//! Small pieces of HTML. Arguments are plain text, unless they are called `html`.

pub fn escape(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;"), ('\'', "&#39;")];
    entities
        .iter()
        .fold(text.to_string(), |text, (character, entity)| text.replace(*character, entity))
}

pub fn code(text: &str) -> String {
    format!("<code>{}</code>", escape(text))
}

pub fn list(html: &[String]) -> String {
    let items: String = html.iter().map(|item| format!("<li>{item}</li>\n")).collect();
    if html.is_empty() { items } else { format!("<ul>\n{items}</ul>\n") }
}

pub fn details(summary: &str, html: &str, open: bool) -> String {
    format!(
        "<details{}><summary>{}</summary>\n{html}</details>\n",
        if open { " open" } else { "" },
        escape(summary)
    )
}

pub fn figure(caption: &str, html: &str, wide: bool) -> String {
    format!(
        "<figure{}><figcaption>{}</figcaption>\n{html}</figure>\n",
        if wide { " class=wide" } else { "" },
        escape(caption)
    )
}

/// The first `shown` figures side by side, and the rest folded away.
pub fn gallery(html: &[String], shown: usize, kind: &str) -> String {
    let grid = |html: &[String]| {
        if html.is_empty() {
            String::new()
        } else {
            format!("<div class=figures>\n{}</div>\n", html.concat())
        }
    };
    let (first, rest) = html.split_at(shown.min(html.len()));
    let more = if first.is_empty() { "" } else { " more" };
    let folded = (!rest.is_empty())
        .then(|| details(&format!("{kind}: {}{more}", rest.len()), &grid(rest), false));
    grid(first) + &folded.unwrap_or_default()
}

/// A heading and its cells.
pub type Column = (String, Vec<String>);

pub fn column<T>(heading: &str, rows: &[T], cell: impl Fn(&T) -> String) -> Column {
    (heading.into(), rows.iter().map(cell).collect())
}

/// Columns whose cells are all empty are left out.
pub fn table(columns: &[Column]) -> String {
    let is_filled = |(_, cells): &&Column| cells.iter().any(|cell| !cell.is_empty());
    let columns = Vec::from_iter(columns.iter().filter(is_filled));
    let headings: String =
        columns.iter().map(|(heading, _)| format!("<th>{}</th>", escape(heading))).collect();
    let row = |row: usize| {
        let cells: String =
            columns.iter().map(|(_, cells)| format!("<td>{}</td>", escape(&cells[row]))).collect();
        format!("<tr>{cells}</tr>\n")
    };
    let rows: String = (0..columns.first().map_or(0, |(_, cells)| cells.len())).map(row).collect();
    format!("<table>\n<tr>{headings}</tr>\n{rows}</table>\n")
}
