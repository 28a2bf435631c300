//! What `report` says, mostly about presets whose rows have made-up times.

use serde_json::{Value, json};

use crate::common::Sandbox;

const STUDIES: [&str; 5] = ["worley-1996", "worley-1998", "worley-2000", "worley-2005", "putman"];

/// The result file of a preset, in which each row took `seconds(config)`.
fn made_up(preset: &str, ranks: usize, seconds: impl Fn(&Value) -> f64) -> Value {
    let plan = Sandbox::new().run(&format!("run {preset} --ranks {ranks} --dry-run --json -")).ok();
    let plan: Value = serde_json::from_str(&plan.stdout).unwrap();
    let mut rows = plan["planned"].as_array().unwrap().clone();
    // What needs MPI is skipped in this process, but has its settings.
    rows.extend(plan["results"].as_array().unwrap().iter().cloned());
    for row in &mut rows {
        let time = seconds(&row["config"]);
        row["status"] = json!("ok");
        row["seconds"] =
            json!({"median": time, "low": time, "high": time, "samples": vec![time; 9]});
        row["metrics"] = json!({
            "bytes_per_second": 1, "messages_per_second": 1, "mflops": 1, "days_per_day": 1,
            "columns_per_second": 1, "communication_share": 0.4, "overlap_share": 0.5,
            "phase_seconds": {"fft": 0.6 * time, "pack": 0.1 * time, "wait": 0.3 * time},
            "idle_seconds": 0.05 * time, "pairs": [{}, {}],
        });
        if row["workload"] == "pop" {
            row["metrics"]["barotropic_seconds"] = json!(1);
            row["metrics"]["baroclinic_seconds"] = json!(1);
        }
    }
    json!({"format": 1, "study": preset, "machine": {"ranks": ranks}, "results": rows})
}

fn report(files: &[Value]) -> String {
    let sandbox = Sandbox::new();
    let names = Vec::from_iter((0..files.len()).map(|index| format!("file{index}.json")));
    names.iter().zip(files).for_each(|(name, file)| sandbox.write(name, file.to_string()));
    sandbox.run(&format!("report {} --output -", names.join(" "))).ok().stdout
}

/// The words of a page between two marks, without the markup.
fn words(page: &str, from: &str, to: &str) -> String {
    let part = page[page.find(from).unwrap()..].split(to).next().unwrap();
    part.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text)).collect()
}

/// What a reader sees before the first chart.
fn opening(page: &str) -> String {
    words(page, "<h1>", "<svg")
}

fn shared_wins(config: &Value) -> f64 {
    if config["transport"] == "shared" { 2.0 } else { 3.0 }
}

#[test]
fn every_study_recommends_something_and_has_the_rows_for_its_questions() {
    for preset in STUDIES.into_iter().chain(["acceptance"]) {
        let page = report(&[made_up(preset, 8, |_| 1.0)]);
        let answers = words(&page, "<h2>Questions", "<h2>All");
        assert!(answers.matches("Compare with").count() >= 5, "{answers}");
        assert!(!answers.contains("Not measured") && !answers.contains("Yes."), "{answers}");
        let opening = opening(&page);
        assert!(opening.split_whitespace().count() < 100, "{opening}");
        assert!(!opening.contains("bench-cli tune"), "{opening}");
        let keeps = opening.contains("No other method in this run was measurably faster");
        assert!(keeps || preset == "acceptance", "{opening}");
    }
}

#[test]
fn disturbed_samples_do_not_confirm_the_usual_method() {
    let usual = |config: &Value| config["transport"] == "p2p:sendrecv";
    let mut file = made_up("worley-1996", 8, |config| if usual(config) { 1.0 } else { 1.5 });
    assert!(opening(&report(std::slice::from_ref(&file))).contains("keep MPI_Sendrecv"));
    for row in file["results"].as_array_mut().unwrap() {
        row["seconds"]["disturbed"] = json!(Vec::from_iter(0..9));
    }
    let opening = opening(&report(&[file]));
    assert!(opening.contains("measure again") && opening.contains("undisturbed"), "{opening}");
}

#[test]
fn the_recommendation_and_the_answers_follow_the_times() {
    let file = made_up("worley-1996", 8, |config| match config["transport"].as_str().unwrap() {
        "p2p:sendrecv" => 3.0,
        "shared" => 4.0,
        "p2p:irsend" => 1.5,
        _ => 2.0,
    });
    let page = report(std::slice::from_ref(&file));
    for text in ["--transport p2p:irsend", "2.00 times as fast as MPI_Sendrecv", "8 ranks, T85L16"]
    {
        assert!(opening(&page).contains(text), "{text}: {}", opening(&page));
    }
    assert!(page.contains("protocol?</b> Yes. MPI_Sendrecv takes 2.00 times as long"));
    assert!(page.contains("shared memory?</b> No."));

    let mut disturbed = file;
    for row in disturbed["results"].as_array_mut().unwrap() {
        row["seconds"]["disturbed"] = json!([0, 1, 2, 3, 4]);
    }
    let page = report(&[disturbed]);
    assert!(opening(&page).contains("Measure again"), "{}", opening(&page));
    assert!(page.contains("protocol?</b> Unclear") && !page.contains("Yes."));
}

#[test]
fn one_rank_is_no_tie_and_cases_are_named_by_their_ranks() {
    let on = |ranks: usize| made_up("putman", ranks, |config| shared_wins(config) / ranks as f64);
    let page = report(&[on(4), made_up("putman", 1, |_| 3.0), on(2)]);
    for text in ["For fvcore, use shared memory.", "1.50 times as fast", "--transport shared"] {
        assert!(opening(&page).contains(text), "{text}: {}", opening(&page));
    }
    assert!(page.contains("another transport?</b> Yes."), "{page}");
    let text = words(&page, "<h2>Questions", "<h2>All");
    assert!(text.contains("4 ranks") && !text.contains(".json"), "{text}");

    assert!(text.contains("to 4 ranks, the speed-up is 6.00"), "{text}");
    assert_eq!(text.matches("speed-up is").count(), 1, "ghosting has no speed-up: {text}");
    assert!(text.contains("copying 10.0%, communication 25.0%, idle 5.0%"), "{text}");
    let curves =
        ["ideal scaling", "days per day", "share of the time", "default protocol", "each phase"];
    assert!(curves.iter().all(|curve| text.contains(curve)), "{text}");
}

#[test]
fn an_old_file_is_reported_and_the_page_needs_nothing_else() {
    let kept: Value = serde_json::from_str(include_str!("fixtures/results-format-1.json")).unwrap();
    let mut larger = kept.clone();
    larger["machine"]["ranks"] = json!(8);
    for row in larger["results"].as_array_mut().unwrap() {
        if let Some(time) = row["seconds"]["median"].as_f64() {
            row["seconds"]["median"] = json!(time / 3.0);
        }
    }
    let page = report(&[kept, larger]);
    assert!(opening(&page).contains("For swap, use shared memory."), "{}", opening(&page));
    for text in [
        "the speed-up is 3.00, and the efficiency per core 75%",
        "communication and idle",
        "could not run here",
        "Bandwidth against bytes",
        "95% intervals",
        "by legendre and transport",
        "by phase",
    ] {
        assert!(page.contains(text), "{text}");
    }
    for outside in ["<script", "<link", "src=", "href=", "url("] {
        assert!(!page.contains(outside), "{outside}");
    }
    let sandbox = Sandbox::new();
    sandbox.write("2.json", "{}");
    sandbox.run("report 2.json --output 2.json").refused("also an input");
}

#[test]
fn two_launches_open_with_the_faster_one() {
    let launch = |label: &str, seconds: f64| {
        let mut file = made_up("halo", 2, |_| seconds);
        file["label"] = json!(label);
        file
    };
    for (after, advice) in [(2.0, "of \u{201c}old"), (0.5, "of \u{201c}new"), (1.01, "Use either")]
    {
        let opening = opening(&report(&[launch("old", 1.0), launch("new", after)]));
        assert!(opening.contains(advice), "{opening}");
    }
}

#[test]
fn idle_time_is_a_part_of_the_wait() {
    for ranks in [1, 3] {
        let rows =
            Sandbox::new().results(&format!("pstswm --ranks {ranks} --problem T10L2 --steps 9"));
        let metrics = &rows[0]["metrics"];
        let idle = metrics["idle_seconds"].as_f64().unwrap();
        let wait = metrics["phase_seconds"]["wait"].as_f64().unwrap_or(0.0);
        assert!(if ranks == 1 { idle < 1e-15 } else { 0.0 < idle && idle < wait }, "{metrics}");
    }
}

#[test]
fn the_radiation_is_the_same_for_any_length_of_its_loop() {
    let rows =
        Sandbox::new().results("radiation --ranks 1 --levels 2 --longitudes 1,37,512 --samples 1");
    assert_eq!(rows.len(), 3);
    for row in rows {
        let rate = row["metrics"]["columns_per_second"].as_f64().unwrap();
        assert!((rate * row["seconds"]["median"].as_f64().unwrap() - 512.0).abs() < 1e-9, "{row}");
    }
}
