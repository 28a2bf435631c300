//! The top of a page: one recommendation, and the chart that shows it.

/// All parts are HTML.
pub struct Opening {
    pub tone: Tone,
    /// What to do, in one sentence.
    pub advice: String,
    /// What that gains, and the evidence.
    pub reasons: Vec<String>,
    pub chart: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    /// The measurements support the advice.
    Sure,
    /// They are too few or too scattered.
    Doubtful,
    /// Something is wrong with the machine or the run.
    Alarming,
}

impl Opening {
    pub fn html(&self) -> String {
        let class = match self.tone {
            Tone::Sure => "sure",
            Tone::Doubtful => "doubtful",
            Tone::Alarming => "alarming",
        };
        let reasons: String = self.reasons.iter().map(|text| format!("<p>{text}</p>\n")).collect();
        format!(
            "<section class=opening>\n<div class=\"advice {class}\">\n<p class=lead>{}</p>\n\
             {reasons}</div>\n{}</section>\n",
            self.advice, self.chart
        )
    }
}
