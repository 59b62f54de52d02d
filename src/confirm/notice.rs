//! Something that a person should know without having asked.

use crate::config::ApproverSettings;
use crate::model::Realms;

#[derive(Clone, Debug, Default)]
pub struct Notice {
    /// Absent when it is for the owner.
    pub approver: Option<String>,
    /// The agent that it is about. Only those who decide for that agent are shown it.
    pub agent: Option<String>,
    pub text: String,
    /// The realms that `text` draws on, and what is said to anyone who lacks one.
    pub veil: Option<(Realms, String)>,
}

impl Notice {
    pub fn is_for(&self, person: &ApproverSettings) -> bool {
        // What agents are refused, and what they change at home, belongs to the family.
        let realms = self.veil.as_ref().map_or(Realms::FAMILY, |(realms, _)| *realms);
        let decides = |agent| person.decides(agent, realms);
        self.approver.as_ref().map_or(person.owner, |name| *name == person.name)
            && self.agent.as_deref().is_none_or(decides)
    }

    pub fn text_for(&self, reader: Realms) -> &str {
        match &self.veil {
            Some((realms, veiled)) if !reader.covers(*realms) => veiled,
            _ => &self.text,
        }
    }
}
