//! Runs a confirmed action once, and sums up what was observed.

use crate::access::Scope;
use crate::confirm::Confirmed;
use crate::home::Home;
use crate::model::{Action, Status, Step, StepResult};
use crate::shelves::Keeper;

/// Devices go at once; the steps of one device go in order.
pub(super) async fn run(home: &Home, scope: &Scope, write: Confirmed<Action>) -> Vec<StepResult> {
    let mut by_device: Vec<Vec<Confirmed<Step>>> = Vec::new();
    for step in write.into_steps() {
        let same_device = |steps: &&mut Vec<Confirmed<Step>>| {
            steps.iter().all(|other| other.action().device == step.action().device)
        };
        match by_device.last_mut().filter(same_device) {
            Some(steps) => steps.push(step),
            None => by_device.push(vec![step]),
        }
    }
    let runs = by_device.into_iter().map(|steps| in_order(home, scope, steps));
    futures::future::join_all(runs).await.into_iter().flatten().collect()
}

pub(super) async fn run_errand(keeper: &dyn Keeper, write: Confirmed<Action>) -> Vec<StepResult> {
    match write.into_errand() {
        Some(errand) => vec![keeper.carry_out(errand).await],
        None => Vec::new(),
    }
}

/// The result of the last step that ran. A step runs only if the one before it is done.
async fn in_order(home: &Home, scope: &Scope, steps: Vec<Confirmed<Step>>) -> Option<StepResult> {
    let mut last: Option<StepResult> = None;
    for step in steps {
        if let Some(stuck) = last.as_mut().filter(|result| result.status != Status::Done) {
            stuck.note.get_or_insert_default().push_str(" Its further steps were not sent.");
            break;
        }
        let result = home.carry_out(scope, step).await;
        last = Some(StepResult { sent: result.sent || last.is_some(), ..result });
    }
    last
}

pub(super) fn sum_up(results: &[StepResult]) -> (Status, String) {
    let any = |status| results.iter().any(|result| result.status == status);
    let (status, opening) = if any(Status::Failed) {
        (Status::Failed, "It failed.")
    } else if any(Status::Unknown) || results.is_empty() {
        (
            Status::Unknown,
            "It is not known whether it worked. Do not say that it did, and do not repeat it unasked.",
        )
    } else {
        (Status::Done, "Done.")
    };
    let done = results.iter().filter(|result| result.status == Status::Done).count();
    let share = (status != Status::Done && done > 0)
        .then(|| format!("{done} of {} devices did follow.", results.len()));
    let notes = results.iter().filter_map(|result| result.note.clone()).take(3);
    (
        status,
        [opening.to_owned()].into_iter().chain(notes).chain(share).collect::<Vec<_>>().join(" "),
    )
}
