//! The one place that decides whether an agent may see or change a device or an account.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::Arc;

use super::Caller;
use crate::config::{AgentSettings, Permit};
use crate::crypto::Digest;
use crate::model::{
    Action, Command, Device, DeviceId, Edit, Errand, HomeChange, Level, Named, Opening, Origin,
    Part, Ran, Reach, Realm, Shelf, Step, text,
};
use crate::store::Sight;

/// The caller that has no agent. No agent can have this name.
pub(super) const LOCAL: &str = "(local)";

/// What a tool asks of a scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Need {
    ReadHome,
    WriteHome,
    /// In any realm.
    Shelf(Shelf, Level),
    /// To the home or to any shelf.
    AnyWrite,
    /// Of the home or of any shelf.
    AnyRead,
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

    /// Whether it is the command line or a stdio server with no agent.
    pub fn is_nameless(&self) -> bool {
        self.caller.name() == LOCAL
    }

    pub fn is_rate_limited(&self) -> bool {
        self.settings().calls_per_minute > 0
    }

    pub fn has(&self, need: Need) -> bool {
        match need {
            Need::ReadHome => self.rules.reads_home,
            Need::WriteHome => self.rules.writes_home,
            Need::Shelf(shelf, least) => {
                self.rules.levels.iter().any(|(&(_, on), &level)| on == shelf && level >= least)
            }
            Need::AnyRead => self.rules.reads_home || !self.rules.levels.is_empty(),
            Need::AnyWrite => {
                self.rules.writes_home || self.rules.levels.values().any(|&it| it == Level::Write)
            }
        }
    }

    pub fn level(&self, realm: Option<Realm>, shelf: Shelf) -> Option<Level> {
        self.rules.levels.get(&(realm, shelf)).copied()
    }

    /// Whether what Hearthgate keeps for this realm is the agent's. One that has only the home
    /// belongs to the family, as the house does.
    pub fn belongs_to(&self, realm: Realm) -> bool {
        // Seeing when someone is busy gives no part in their realm.
        let reads = |realm| {
            Shelf::ALL.into_iter().any(|shelf| self.level(Some(realm), shelf) >= Some(Level::Read))
        };
        reads(realm) || realm == Realm::Family && self.rules.reads_home && !reads(Realm::Work)
    }

    /// Whether it may still read of its own write, which told of this.
    pub fn may_follow(&self, reach: Reach) -> bool {
        match reach {
            Reach::Home => self.rules.writes_home,
            Reach::Shelf(shelf, realms) => {
                realms.iter().all(|realm| self.level(Some(realm), shelf) >= Some(Level::Read))
            }
            Reach::Own(realm) => self.belongs_to(realm),
        }
    }

    pub fn sight(&self) -> &Sight {
        &self.rules.sight
    }

    pub fn allow_errand(&self, errand: Errand) -> Option<Allowed<Errand>> {
        let shelf = errand.shelf();
        let writes = self.level(Some(errand.realm), shelf) == Some(Level::Write);
        (writes && self.may_follow(Reach::Shelf(shelf, errand.realms))).then_some(Allowed(errand))
    }

    /// Whether it writes to anything that belongs to this realm.
    pub fn writes_in(&self, realm: Realm) -> bool {
        let writes = |shelf| self.level(Some(realm), shelf) == Some(Level::Write);
        let writes_home = realm == Realm::Family && self.rules.writes_home;
        self.belongs_to(realm) && (writes_home || Shelf::ALL.into_iter().any(writes))
    }

    pub fn allow_edit(&self, edit: Edit) -> Option<Allowed<Action>> {
        self.writes_in(edit.realm).then(|| Allowed::part(Part::Edit(edit.into())))
    }

    pub fn allow_ran(&self, ran: Ran) -> Option<Allowed<Action>> {
        self.may_follow(ran.reach).then(|| Allowed::part(Part::Ran(ran.into())))
    }

    /// The parts of all these, in their order.
    pub fn allow_together(
        &self,
        actions: Vec<Allowed<Action>>,
        origin: Origin,
    ) -> Option<Allowed<Action>> {
        let parts = actions.into_iter().flat_map(|action| action.0.parts).collect();
        let action = Action { parts, origin };
        action.reaches().into_iter().all(|reach| self.may_follow(reach)).then_some(Allowed(action))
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
    /// `rest` is what is said beside the steps.
    pub fn action(steps: Vec<Allowed<Step>>, rest: HomeChange) -> Self {
        let steps = steps.into_iter().map(|step| step.0).collect();
        Self::part(Part::Home(HomeChange { steps, ..rest }))
    }

    pub fn errand(errand: Allowed<Errand>) -> Self {
        Self::part(Part::Errand(errand.0))
    }

    /// Takes these devices out of one part. To do less needs no further leave.
    pub fn leave_out(&mut self, place: usize, devices: &[DeviceId]) {
        if let Some(Part::Home(change)) = self.0.parts.get_mut(place) {
            change.steps.retain(|step| !devices.contains(&step.device));
        }
    }

    fn part(part: Part) -> Self {
        Self(Action { parts: vec![part], origin: Origin::Call })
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
    levels: HashMap<(Option<Realm>, Shelf), Level>,
    areas: Vec<String>,
    labels: Vec<String>,
    devices: HashSet<String>,
    grants: HashSet<String>,
    sight: Sight,
}

impl Rules {
    pub fn new(settings: AgentSettings) -> Self {
        let folded = |names: &[String]| Vec::from_iter(names.iter().map(|name| text::fold(name)));
        let (areas, labels) = (folded(&settings.areas), folded(&settings.labels));
        Self {
            sees_all: false,
            reads_home: settings.scopes.iter().any(Permit::reads_home),
            writes_home: settings.scopes.iter().any(Permit::writes_home),
            levels: levels(&settings),
            sight: Sight::new(&areas, &labels, &settings.devices, &settings.grants),
            areas,
            labels,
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

fn levels(agent: &AgentSettings) -> HashMap<(Option<Realm>, Shelf), Level> {
    let mut levels = HashMap::new();
    for shelf in Shelf::ALL {
        if agent.name == LOCAL {
            levels.insert((None, shelf), Level::Read);
        }
        for realm in Realm::ALL {
            let most = agent.scopes.iter().filter_map(|scope| scope.level(realm, shelf)).max();
            levels.extend(most.map(|level| ((Some(realm), shelf), level)));
        }
    }
    levels
}
