//! Everything that reads result files, on the kept file of format 1 and on damaged copies of it.

use commlayer::measure::{Sample, Verdict};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{compare, page};
use crate::metrics::{self, Phases};
use crate::results::{ResultFile, Seconds, csv, rank, table};
use crate::testing::{damaged, seeded};

const KEPT: &str = include_str!("../../../../tests/fixtures/results-format-1.json");
const MARKUP: &str = "=<script>\"&,\n";

/// Puts a file through all its readers, and gives the page.
fn read_in_every_way(text: &str) -> Result<String, String> {
    let (mut file, kept) = (ResultFile::parse(text)?, ResultFile::parse(KEPT)?);
    rank(&mut file.results);
    table::render(&file.results, Some("acceptance"));
    csv::render(&file).unwrap();
    let _ = compare::compare(std::slice::from_ref(&kept), &file, 0.1);
    let _ = compare::compare(std::slice::from_ref(&file), &kept, 0.1);
    file.machine.ranks = file.machine.ranks.saturating_mul(2);
    Ok(page(&super::body(vec![(MARKUP.into(), file), ("kept".into(), kept)])))
}

/// The JSON pointer of everything inside `value`, with only the first of each list of samples.
fn pointers(value: &Value, at: &str) -> Vec<String> {
    let inner: Vec<(String, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(list) => {
            let most = if at.ends_with("samples") { 1 } else { list.len() };
            list.iter().take(most).enumerate().map(|(i, value)| (i.to_string(), value)).collect()
        }
        _ => Vec::new(),
    };
    let below = inner.iter().flat_map(|(key, value)| pointers(value, &format!("{at}/{key}")));
    below.chain([at.to_string()]).collect()
}

/// The kept file, with a few of its values replaced by awkward ones.
fn with_awkward_values() -> impl Strategy<Value = String> {
    let kept: Value = serde_json::from_str(KEPT).unwrap();
    let awkward = json!([0, -1, 1e308, 1e-308, u64::MAX, MARKUP, "", null, [], {}, {MARKUP: 1}]);
    let awkward = awkward.as_array().unwrap().clone();
    let edit = (prop::sample::select(pointers(&kept, "")), prop::sample::select(awkward));
    prop::collection::vec(edit, 1..4).prop_map(move |edits| {
        let mut file = kept.clone();
        for (pointer, value) in edits {
            file.pointer_mut(&pointer).into_iter().for_each(|place| *place = value.clone());
        }
        file.to_string()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn a_damaged_file_is_shown_or_refused(
        text in prop_oneof![1 => damaged(KEPT), 4 => with_awkward_values()],
    ) {
        match read_in_every_way(&text) {
            Ok(page) => prop_assert!(!page.contains("<script") && page.len() < 1 << 20),
            Err(cause) => prop_assert!(cause.contains("result file") || cause.contains("format")),
        }
    }
}

#[test]
fn text_stays_text_in_html_and_csv() {
    let mut file = ResultFile::parse(KEPT).unwrap();
    (file.job, file.machine.cpu) = (Some(MARKUP.into()), MARKUP.into());
    for (index, row) in file.results.iter_mut().enumerate() {
        row.config.set(MARKUP, MARKUP);
        row.config.set("transport", format!("{MARKUP}{}", index % 2));
        row.metrics.set(metrics::PHASE_SECONDS, Phases(vec![(MARKUP.into(), 1.0)]));
        (row.label, row.reason) = (Some(MARKUP.into()), Some(MARKUP.into()));
        row.notes.push(MARKUP.into());
    }
    let page = read_in_every_way(&serde_json::to_string(&file).unwrap()).unwrap();
    assert!(!page.contains("<script") && page.contains("=&lt;script&gt;&quot;&amp;"));

    let text = csv::render(&file).unwrap();
    let mut reader = ::csv::ReaderBuilder::new().has_headers(false).from_reader(text.as_bytes());
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    assert_eq!(rows.len(), 1 + file.results.len());
    for row in rows {
        assert!(row.iter().any(|cell| cell == format!("'{MARKUP}")));
        assert!(row.iter().all(|cell| !cell.starts_with('=')));
    }
}

fn undisturbed(seconds: &[f64]) -> Option<Seconds> {
    Seconds::of(&Vec::from_iter(
        seconds.iter().map(|&seconds| Sample { seconds, disturbed: false }),
    ))
}

#[test]
fn other_calls_save_at_most_the_recorded_time_in_messages() {
    let mut own = ResultFile::parse(KEPT).unwrap().results.remove(0);
    let mut best = own.clone();
    (own.seconds, best.seconds) = (undisturbed(&[4.0; 9]), undisturbed(&[1.0; 9]));
    own.metrics.set(metrics::RECORDED_MPI_SHARE, 0.6);
    for (in_messages, saved) in [(0.5, "45.0%"), (0.2, "20.0%")] {
        own.metrics.set(metrics::RECORDED_MESSAGE_SHARE, in_messages);
        assert!(crate::results::advice::saving(&own, &best).unwrap().contains(saved));
    }
}

#[test]
fn only_like_is_ranked_with_like_and_ties_share_a_rank() {
    let mut row = ResultFile::parse(KEPT).unwrap().results.remove(0);
    let cases = [(8, 1.3), (8, 1.0), (8, 1.02), (8, 1.32), (16, 0.1), (16, 0.2), (32, 5.0)];
    let mut rows = cases.map(|(bytes, seconds)| {
        row.config.set("bytes", bytes);
        row.seconds = undisturbed(&[seconds; 9]);
        row.repeat += 1;
        row.clone()
    });
    rank(&mut rows);
    let shown = rows.each_ref().map(|row| row.ranking.map(|place| (place.rank, place.show())));
    let expected =
        [(3, "+30%"), (1, "tie"), (1, "tie +2.0%"), (3, "+32%"), (1, "best"), (2, "+100%")];
    assert_eq!(shown[..6], expected.map(|(rank, loss)| Some((rank, loss.to_string()))));
    assert_eq!(shown[6], None, "it has no rival");

    rows[1].seconds = undisturbed(&[1.0, 1.0, 1.0, 1.0, 1.0, 9.0]);
    rank(&mut rows);
    assert_eq!(rows[0].ranking.unwrap().verdict, Verdict::Behind, "despite the best row's outlier");

    rows[5].seconds = undisturbed(&[0.2; 5]);
    rank(&mut rows);
    assert_eq!(rows[5].ranking.unwrap().verdict, Verdict::Unsure);
}

#[test]
fn auto_is_never_ranked_apart_from_what_it_became() {
    let mut row = ResultFile::parse(KEPT).unwrap().results.remove(0);
    let cases = [("auto", "shared", 1.2), ("shared", "shared", 1.0), ("neighbor", "neighbor", 2.0)];
    let mut rows = cases.map(|(asked, used, seconds)| {
        row.config.set("transport", asked);
        row.metrics.set(metrics::TRANSPORT_USED, used.to_string());
        row.seconds = undisturbed(&[seconds; 9]);
        row.clone()
    });
    rank(&mut rows);
    let places = rows.map(|row| row.ranking.map(|place| (place.rank, place.verdict)).unwrap());
    assert_eq!(places, [(1, Verdict::Tie), (1, Verdict::Tie), (3, Verdict::Behind)]);
}
