//! What is said of an action beside its commands: edits, the names of parts, and an undo's caveats.

use super::Language;
use super::errands::{Spoken, audible, length};
use crate::model::{
    About, Action, CaveatKind, Change, Edit, Errand, Part, Phrase, Reach, Remark, Step,
};

impl Language {
    /// Whole sentences, said before anything else of it.
    pub(super) fn lead(&self, action: &Action) -> Option<Vec<String>> {
        let mut lead = Vec::new();
        if action.undoing().is_some() {
            lead.push(self.say("undo", &[])?);
        }
        for (kind, key) in [(CaveatKind::Changed, "changed_since"), (CaveatKind::Stays, "stays")] {
            let caveats = action.caveats().iter().filter(|caveat| caveat.kind == kind);
            let names = caveats.map(|caveat| match &caveat.about {
                About::Named(name) => Some(name.as_str()),
                About::Shelf(shelf) => self.shelf_name(*shelf),
                About::Other => None,
            });
            let mut names = names.collect::<Option<Vec<_>>>()?;
            names.dedup();
            lead.extend(self.about(key, &names));
        }
        Some(lead)
    }

    /// Where a part does less than its words suggest.
    pub(super) fn remarks(&self, part: &Part) -> Vec<String> {
        let said = |(step, remark): (&Step, &Remark)| match remark {
            Remark::Off => self.about("is_off", &[&step.name]),
            Remark::InMode(mode) => {
                self.say("is_in_mode", &[("it", &step.name), ("mode", &self.mode(mode)?)])
            }
            Remark::NotTheRoom => self.about("not_the_room", &[&step.name]),
        };
        match part {
            Part::Home(change) => change.remarked().filter_map(said).collect(),
            Part::Errand(Errand { change: Change::Mail(mail), .. }) if mail.seems_forwarded => {
                Vec::from_iter(self.say("not_forwarded", &[]))
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn edit(&self, edit: &Edit) -> Option<Spoken> {
        let phrase = edit.spoken.as_ref()?;
        let lead: Vec<_> =
            phrase.warning.iter().map(|it| self.phrase(it)).collect::<Option<_>>()?;
        Some(Spoken { uncounted: length(&lead), lead, clause: self.phrase(phrase)? })
    }

    fn phrase(&self, phrase: &Phrase) -> Option<String> {
        let slots = phrase.slots.iter().map(|(slot, text)| match *slot {
            "value" => Some((*slot, self.number(text.parse().ok()?)?)),
            _ => Some((*slot, audible(text)?)),
        });
        let slots: Vec<_> = slots.collect::<Option<_>>()?;
        self.say(phrase.key, &slots.iter().map(|(slot, text)| (*slot, &**text)).collect::<Vec<_>>())
    }

    /// What an announcement calls a part without devices. It says nothing of its content.
    pub(super) fn part_name(&self, part: &Part) -> Option<&str> {
        match (part, part.reach()) {
            (Part::Edit(edit), _) => self.phrases.get(edit.called).map(String::as_str),
            (_, Reach::Shelf(shelf, _)) => self.shelf_name(shelf),
            _ => None,
        }
    }
}
