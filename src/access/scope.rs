//! The one place that decides whether an agent may see or change a device.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use super::Caller;
use crate::config::{AgentSettings, Permit};
use crate::crypto::Digest;
use crate::model::{Action, Command, Device, Named, Opening, Step, text};

/// What a tool asks of a scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    ReadHome,
    WriteHome,
}

/// A verified agent's rights at one moment.
#[derive(Clone)]
pub struct Scope {
    caller: Caller,
    rules: Arc<Rules>,
}

impl Scope {
    pub(super) fn new(caller: Caller, rules: Arc<Rules>) -> Self {
        Self { caller, rules }
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn settings(&self) -> &AgentSettings {
        &self.rules.settings
    }

    pub fn is_rate_limited(&self) -> bool {
        self.settings().calls_per_minute > 0
    }

    pub fn has(&self, need: Need) -> bool {
        match need {
            Need::ReadHome => self.rules.reads_home,
            Need::WriteHome => self.rules.writes_home,
        }
    }

    pub fn sees(&self, device: &Device) -> bool {
        let rules = &self.rules;
        rules.sees_all
            || rules.reads_home
                && (device.exposed && rules.narrowing_admits(device)
                    || rules.grants.contains(&*device.id))
    }

    pub fn allow(
        &self,
        device: &Device,
        command: Command,
        opens: Vec<Opening>,
        holds: Option<Digest>,
    ) -> Option<Allowed<Step>> {
        (self.rules.writes_home && self.sees(device)).then(|| {
            Allowed(Step {
                device: device.id.clone(),
                name: text::one_line(&device.name),
                area: device.area_name().map(text::one_line),
                command,
                opens,
                holds,
            })
        })
    }
}

/// Proof that a scope let its agent propose this.
#[derive(Debug)]
pub struct Allowed<T>(T);

impl Allowed<Action> {
    pub fn action(steps: Vec<Allowed<Step>>, left_out: Vec<String>) -> Self {
        Self(Action { steps: steps.into_iter().map(|step| step.0).collect(), left_out })
    }
}

impl<T> Deref for Allowed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

/// An agent's settings, in the form that is quick to check.
pub(super) struct Rules {
    settings: AgentSettings,
    sees_all: bool,
    reads_home: bool,
    writes_home: bool,
    areas: Vec<String>,
    labels: Vec<String>,
    devices: HashSet<String>,
    grants: HashSet<String>,
}

impl Rules {
    pub fn new(settings: AgentSettings) -> Self {
        let folded = |names: &[String]| names.iter().map(|name| text::fold(name)).collect();
        Self {
            sees_all: false,
            reads_home: settings.scopes.iter().any(Permit::reads_home),
            writes_home: settings.scopes.iter().any(Permit::writes_home),
            areas: folded(&settings.areas),
            labels: folded(&settings.labels),
            devices: settings.devices.iter().cloned().collect(),
            grants: settings.grants.iter().cloned().collect(),
            settings,
        }
    }

    pub fn seeing_all(settings: AgentSettings) -> Self {
        Self { sees_all: true, ..Self::new(settings) }
    }

    fn narrowing_admits(&self, device: &Device) -> bool {
        let among = |keys: &[String], named: &Named| keys.iter().any(|key| key == named.key());
        (self.areas.is_empty() && self.labels.is_empty() && self.devices.is_empty())
            || device.area.as_ref().is_some_and(|area| among(&self.areas, &area.named))
            || device.labels.iter().any(|label| among(&self.labels, label))
            || self.devices.contains(&*device.id)
    }
}
