//! What became of a write. Receipts are stored as JSON, so their field names are a file format.

use serde::{Deserialize, Serialize};

use super::{Device, DeviceId, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    Running,
    Done,
    Failed,
    Unknown,
    Denied,
    Expired,
    /// Only of a batch's step: the batch ended before it.
    NotRun,
}

impl Status {
    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Pending | Self::Running)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub status: Status,
    pub confirmation_id: String,
    pub preview: String,
    pub targets: Vec<DeviceId>,
    pub message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<StepResult>,
    /// In place of `results`, for a batch that has begun.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<PartReceipt>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartReceipt {
    /// Counted from 1.
    pub step: usize,
    pub status: Status,
    pub preview: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<StepResult>,
}

impl Receipt {
    /// Only a write whose token was spent has results or steps.
    pub fn has_run(&self) -> bool {
        !self.results.is_empty() || !self.steps.is_empty()
    }

    pub fn all_results(&self) -> impl Iterator<Item = &StepResult> {
        self.results.iter().chain(self.steps.iter().flat_map(|step| &step.results))
    }

    /// The results of the part at this place, counted from 0.
    pub fn results_of(&self, place: usize) -> &[StepResult] {
        self.steps.get(place).map_or(&self.results, |step| &step.results)
    }

    /// The receipt that the part at this place would have had as a call of its own.
    pub fn of_part(&self, place: usize) -> Self {
        let Some(step) = self.steps.get(place) else { return self.clone() };
        Self {
            status: if step.status == Status::Pending { Status::Running } else { step.status },
            confirmation_id: self.confirmation_id.clone(),
            preview: step.preview.clone(),
            targets: step.results.iter().map(|result| result.id.clone()).collect(),
            message: format!("This is step {} of the batch with this confirmation_id.", step.step),
            results: step.results.clone(),
            steps: Vec::new(),
        }
    }

    /// The preview's first line, and that of each numbered step.
    pub fn headline(&self) -> String {
        let mut lines = self.preview.lines();
        let first = lines.next();
        let numbered = lines.filter(|line| line.starts_with(|c: char| c.is_ascii_digit()));
        let headline = first.into_iter().chain(numbered).collect::<Vec<_>>().join(" ");
        // An undo's first line leads up to what it does.
        headline.strip_suffix(':').map(|lead| format!("{lead}.")).unwrap_or(headline)
    }

    /// Which steps ended how, as sentences. Empty unless this is a batch's receipt.
    pub fn tally(&self) -> String {
        let groups = [
            (Status::Done, "Done"),
            (Status::Failed, "Failed"),
            (Status::Unknown, "Not known"),
            (Status::NotRun, "Not run"),
        ];
        let sentences = groups.into_iter().filter_map(|(status, words)| {
            let steps = self.steps.iter().filter(|step| step.status == status);
            let numbers: Vec<_> = steps.map(|step| step.step.to_string()).collect();
            let noun = if numbers.len() == 1 { "step" } else { "steps" };
            (!numbers.is_empty()).then(|| format!("{words}: {noun} {}.", text::listed(numbers)))
        });
        sentences.collect::<Vec<_>>().join(" ")
    }
}

impl StepResult {
    /// For a target to which nothing was sent.
    pub fn unsent(id: DeviceId, why: String) -> Self {
        Self { id, status: Status::Failed, sent: false, observed: None, note: Some(why) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepResult {
    pub id: DeviceId,
    pub status: Status,
    /// Whether the command left Hearthgate.
    pub sent: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed: Option<Observed>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// A device's state and values at the end of a write.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Observed {
    pub state: String,
    #[serde(flatten)]
    pub values: serde_json::Value,
}

impl From<&Device> for Observed {
    fn from(device: &Device) -> Self {
        Self { state: device.state.to_string(), values: serde_json::json!(device.values) }
    }
}
