//! The gate on every write: proposals, a person's decision, and the proof that an adapter demands.
//!
//! Only [`Book::redeem`] makes a [`Confirmed`], after the token is spent on disk together with its
//! audit row. Nothing here knows how a write is done.

mod approver;
mod book;
mod notice;
mod people;
mod proposal;
mod records;
mod repeats;
mod standing;
mod strikes;
mod token;

pub use approver::Approver;
pub use book::{Book, Call, PartCall, Placed, Presented, changed_since_preview};
pub use notice::Notice;
pub use people::{Approvers, Person};
pub use proposal::{Outcome, Proposal, Stage};
pub use repeats::REMEMBERED;
pub use standing::{MAX_USES_PER_HOUR, StandingYeses};
pub use token::Token;

use crate::model::{Action, Edit, Errand, Part, Step};

/// An action that a person approved, and that may now run once.
///
/// It can be used,
/// ```
/// # use hearthgate::{confirm::Confirmed, home::Source, model::Step};
/// fn run(source: &dyn Source, write: Confirmed<Step>) {
///     let _ = source.apply(write);
/// }
/// ```
/// but not twice,
/// ```compile_fail,E0382
/// # use hearthgate::{confirm::Confirmed, home::Source, model::Step};
/// fn run(source: &dyn Source, write: Confirmed<Step>) {
///     let _ = source.apply(write);
///     let _ = source.apply(write);
/// }
/// ```
/// and it cannot be made elsewhere.
/// ```compile_fail,E0451
/// # use hearthgate::{confirm::Confirmed, home::Source, model::Step};
/// fn run(source: &dyn Source, action: Step) {
///     let _ = source.apply(Confirmed { action });
/// }
/// ```
#[must_use]
pub struct Confirmed<A> {
    action: A,
}

impl<A> Confirmed<A> {
    pub fn action(&self) -> &A {
        &self.action
    }
}

pub enum ConfirmedPart {
    Home(Vec<Confirmed<Step>>),
    Errand(Confirmed<Errand>),
    Edit(Confirmed<Edit>),
    /// It ran a moment ago, and must not run now.
    Ran,
}

impl Confirmed<Action> {
    pub fn into_parts(self) -> impl Iterator<Item = ConfirmedPart> {
        self.action.parts.into_iter().map(|part| match part {
            Part::Home(change) => ConfirmedPart::Home(
                change.steps.into_iter().map(|action| Confirmed { action }).collect(),
            ),
            Part::Errand(action) => ConfirmedPart::Errand(Confirmed { action }),
            Part::Edit(edit) => ConfirmedPart::Edit(Confirmed { action: *edit }),
            Part::Ran(_) => ConfirmedPart::Ran,
        })
    }
}
