//! Joins steps that were each allowed into one action, unless they do not go together.

use super::Writes;
use crate::access::{Allowed, Scope};
use crate::model::{Action, Code, Command, Origin, Part, Refusal};

/// As for one write: more would make a preview that nobody reads.
const MAX_DEVICES: usize = 250;

impl Writes {
    pub fn join(
        &self,
        scope: &Scope,
        steps: Vec<Allowed<Action>>,
        origin: Origin,
    ) -> Result<Allowed<Action>, Refusal> {
        let mut action =
            scope.allow_together(steps, origin).ok_or_else(super::execute::out_of_scope)?;
        let devices: usize = action
            .parts
            .iter()
            .filter(|it| !it.steps().is_empty())
            .map(|it| it.targets().len())
            .sum();
        if devices > MAX_DEVICES {
            let message = format!(
                "These steps reach {devices} devices, and one batch takes at most {MAX_DEVICES}."
            );
            return Err(Refusal::new(Code::OutOfRange, message));
        }
        let refuse = |first: usize, second: usize, why: &str| {
            Err(Refusal::invalid(format!("Steps {} and {} {why}", first + 1, second + 1)))
        };
        for (second, part) in action.parts.iter().enumerate() {
            for (first, earlier) in action.parts.iter().enumerate().take(second) {
                if let Some(why) = clash(earlier, part) {
                    return refuse(first, second, why);
                }
            }
        }
        while let Some((first, second, step)) = self.home.contradiction(&action.parts) {
            let targets = |place: usize| action.parts.get(place).map(Part::targets);
            let [wide, narrow] = [first, second].map(|place| targets(place).unwrap_or_default());
            // "All lights off, and the night light on": the later step is an exception.
            if narrow.len() < wide.len() && narrow.iter().all(|id| wide.contains(id)) {
                action.leave_out(first, &narrow);
                continue;
            }
            let why = format!(
                "contradict each other about {}. Leave it out of one of them, naming devices one by one if need be.",
                step.name
            );
            return refuse(first, second, &why);
        }
        Ok(action)
    }
}

/// Why the two cannot be in one batch, as the end of a sentence.
fn clash(one: &Part, other: &Part) -> Option<&'static str> {
    const SAME: &str = "do the same. Leave one out.";
    const SAME_THING: &str = "change the same thing, or the same series of events. Propose the \
                              second once the first is done.";
    match (one, other) {
        (Part::Home(one), Part::Home(other)) => {
            let skips =
                one.steps.iter().all(|it| matches!(it.command, Command::Next | Command::Previous));
            (one == other && !skips).then_some(SAME)
        }
        (Part::Errand(one), Part::Errand(other)) if one.account == other.account => {
            let (one, other) = (one.change.described(), other.change.described());
            if one.sameness() == other.sameness() {
                return Some(SAME);
            }
            (one.alters().is_some() && one.alters() == other.alters()).then_some(SAME_THING)
        }
        (Part::Edit(one), Part::Edit(other)) => ((one.ledger, one.realm, &one.target)
            == (other.ledger, other.realm, &other.target))
            .then_some(SAME_THING),
        _ => None,
    }
}
