//! From a target and a wish to an exact, allowed action; and the same checks again before it runs.

use std::collections::HashSet;

use super::names::{self, Certainty, Purpose};
use super::wish::unsupported;
use super::{Home, SwitchWish, Target, Verb, View, Wish};
use crate::access::{Allowed, Scope};
use crate::crypto::{self, Digest};
use crate::model::{
    Action, Code, Command, Device, DeviceId, HomeChange, Kind, Refusal, Step, text,
};

/// More than this would make a preview that nobody reads.
const MAX_DEVICES: usize = 250;

impl Home {
    pub async fn plan(
        &self,
        scope: &Scope,
        target: &Target,
        wish: &Wish,
    ) -> Result<Allowed<Action>, Refusal> {
        let here = self.here(scope, [target.name.as_deref(), target.area.as_deref()]).await;
        let plan = || {
            let view = self.mirror.view(scope).heard_in(here.clone());
            view.plan(target, wish).map_err(|refusal| view.or_the_room(target, refusal))
        };
        let first = plan()?;
        self.refresh(first.targets()).await?;
        plan()
    }

    /// The stored change as the house and the agent's scope allow it now.
    pub async fn review(
        &self,
        scope: &Scope,
        change: &HomeChange,
    ) -> Result<Allowed<Action>, Refusal> {
        self.refresh(change.targets()).await?;
        let view = self.mirror.view(scope);
        let steps = change.steps.iter().map(|step| {
            let device = view.device(&step.device).ok_or_else(|| {
                Refusal::new(
                    Code::NotFound,
                    format!("No device is called {} any more.", text::quoted(&step.name)),
                )
            })?;
            view.usable(device)?;
            view.step(device, step.command.clone())
        });
        Ok(Allowed::action(steps.collect::<Result<_, _>>()?, change.clone()))
    }

    /// Has the sources read these devices again, and then whatever those hold.
    pub(super) async fn refresh(&self, mut ids: Vec<DeviceId>) -> Result<(), Refusal> {
        let mut seen: HashSet<DeviceId> = ids.iter().cloned().collect();
        while !ids.is_empty() {
            for source in &self.sources {
                source.refresh(&ids).await.map_err(source_unavailable)?;
            }
            let house = self.mirror.house.read();
            let members =
                ids.iter().filter_map(|id| house.device(id)).flat_map(|device| device.members());
            ids = members
                .map(|member| member.id.clone())
                .filter(|id| seen.insert(id.clone()))
                .collect();
        }
        Ok(())
    }
}

impl View<'_> {
    fn plan<'a>(&'a self, target: &Target, wish: &'a Wish) -> Result<Allowed<Action>, Refusal> {
        let (mut steps, mut left_out, mut first_refusal) = (Vec::new(), Vec::new(), None);
        // Nothing may get a command twice, so groups go first, and stand for their members.
        let with_members = |device: &'a Device| {
            let held = self.house.held_by(device).into_iter().map(|(id, _)| id);
            (device, held.chain([&device.id]).collect::<Vec<_>>())
        };
        // "Make it warmer" needs no more where there is one thermostat.
        let thermostats = Target::thermostats();
        let is_plain = target.is_empty()
            && matches!(wish, Wish::Climate(_))
            && !self.freshness().partial
            && self.find(&thermostats)?.len() == 1;
        let target = if is_plain { &thermostats } else { target };
        let found = self.resolve_some(target, Purpose::Write(wish))?;
        let mut chosen = choose(found.devices, target, wish)?;
        if found.are_all_meant && !target.lists_names() {
            self.drop_groups_that_stray(&mut chosen, target);
        }
        let mut chosen: Vec<_> = chosen.into_iter().map(with_members).collect();
        chosen.sort_by_key(|(_, reach)| std::cmp::Reverse(reach.len()));
        let (several, mut reached, mut overlapping) =
            (chosen.len() > 1, HashSet::new(), Vec::new());
        for (device, reach) in chosen {
            if reach.iter().any(|id| reached.contains(id)) {
                overlapping.push((device, reach));
                continue;
            }
            match self.commands(device, wish) {
                Ok(commands) => {
                    for command in commands {
                        steps.push(self.step(device, command)?);
                    }
                    reached.extend(reach);
                }
                Err(refusal) if matches!(refusal.code, Code::Unavailable | Code::Unsupported) => {
                    left_out.push(text::one_line(&device.name));
                    first_refusal.get_or_insert(refusal);
                }
                Err(refusal) => return Err(refusal),
            }
        }
        let is_group = |id: &DeviceId| {
            self.house.device(id).is_some_and(|device| !device.members().is_empty())
        };
        overlapping
            .retain(|(_, reach)| !reach.iter().all(|id| reached.contains(id) || is_group(id)));
        left_out.extend(overlapping.iter().map(|(device, _)| text::one_line(&device.name)));
        let by_type_alone =
            target.name.is_none() && target.area.is_none() && target.floor.is_none();
        let doubt = if several && by_type_alone {
            Some(
                "This would reach every such device in the house, and may open it. Name a device or an area.",
            )
        } else if found.certainty == Certainty::Loose {
            Some(
                "This may open the house, and the words do not name the device clearly. Ask the user whether a candidate is meant, then give its id.",
            )
        } else {
            None
        };
        if let Some(message) = doubt.filter(|_| steps.iter().any(|step| !step.opens.is_empty())) {
            let devices = steps.iter().filter_map(|step| self.device(&step.device));
            return Err(Refusal::new(Code::Ambiguous, message).with_candidates(devices));
        }
        match first_refusal {
            Some(refusal) if steps.is_empty() => Err(refusal),
            _ => {
                let remarks = self.remarks(&steps, &reached);
                Ok(Allowed::action(steps, HomeChange { steps: Vec::new(), left_out, remarks }))
            }
        }
    }

    /// A room's group can hold a lamp next door. It is needed only for members that were not found.
    fn drop_groups_that_stray(&self, chosen: &mut Vec<&Device>, target: &Target) {
        if chosen.iter().all(|it| it.members().is_empty()) {
            return;
        }
        let is_outside = names::outside_of(self, target);
        let ids: HashSet<_> = chosen.iter().map(|it| &it.id).collect();
        let areas: HashSet<_> = chosen.iter().map(|it| it.area_name()).collect();
        let is_group = |it: &Device| it.members().iter().any(|one| Kind::of(&one.id) == it.kind());
        chosen.retain(|group| {
            let held = self.house.held_by(group).into_iter().filter_map(|(_, device)| device);
            let (here, elsewhere): (Vec<_>, Vec<_>) =
                held.filter(|it| it.kind() == group.kind() && !is_group(it)).partition(|it| {
                    it.area.is_none() || areas.contains(&it.area_name()) || !is_outside(it)
                });
            elsewhere.is_empty() || here.is_empty() || here.iter().any(|it| !ids.contains(&it.id))
        });
    }

    fn commands(&self, device: &Device, wish: &Wish) -> Result<Vec<Command>, Refusal> {
        self.usable(device)?;
        let commands = wish.commands(device)?;
        let toggles = matches!(wish, Wish::Switch(SwitchWish { state: Some(Verb::Toggle), .. }));
        if toggles && commands.iter().any(|command| !self.openings(device, command).is_empty()) {
            return Err(unsupported(
                device,
                "may open something, so it is never toggled. Say on or off.",
            ));
        }
        Ok(commands)
    }

    /// Nothing is queued for later, so a write needs its source and its device now.
    pub(super) fn usable(&self, device: &Device) -> Result<(), Refusal> {
        if let Some(outage) =
            self.house.entry(&device.id).and_then(|entry| self.house.outage(entry))
        {
            return Err(source_unavailable(outage));
        }
        if !device.is_available() {
            let message = format!(
                "{} is unavailable. Tell the user to check its power or connection.",
                text::one_line(&device.name)
            );
            return Err(Refusal::new(Code::Unavailable, message));
        }
        Ok(())
    }

    /// Differs once a group, scene or script has been edited, at any depth.
    fn fingerprint(&self, device: &Device) -> Option<Digest> {
        let definition =
            |device: &Device| device.contents.as_ref().and_then(|contents| contents.definition);
        let held = self
            .house
            .held_by(device)
            .into_iter()
            .map(|(id, held)| (id, held.and_then(|held| definition(held))));
        let mut all: Vec<_> = held.chain([(&device.id, definition(device))]).collect();
        all.sort_unstable();
        device
            .contents
            .as_ref()
            .map(|_| crypto::sha256(serde_json::to_vec(&all).unwrap_or_default()))
    }

    pub(super) fn step(&self, device: &Device, command: Command) -> Result<Allowed<Step>, Refusal> {
        let opens = self.openings(device, &command);
        self.scope
            .allow(device, command, opens, self.fingerprint(device))
            .ok_or_else(|| Refusal::new(Code::Forbidden, "This agent may not change devices."))
    }
}

/// Those of the devices found that one write may reach together.
fn choose<'a>(
    mut found: Vec<&'a Device>,
    target: &Target,
    wish: &Wish,
) -> Result<Vec<&'a Device>, Refusal> {
    let is_routine = |device: &Device| matches!(device.kind(), Kind::Scene | Kind::Script);
    let by_place_alone = target.name.is_none() && !target.names_a_type();
    let suits =
        |device: &&Device| wish.suits(device.kind()) && !(by_place_alone && is_routine(device));
    if !found.iter().any(suits) {
        let reason = found.first().filter(|_| target.name.is_some() || found.len() == 1);
        let refusal = reason.and_then(|device| wish.commands(device).err());
        return Err(refusal.unwrap_or_else(|| {
            Refusal::new(Code::NotFound, "No device there can do this. Name one.")
                .with_candidates(found)
        }));
    }
    // What was named, and cannot do it, is reported as left out.
    found.retain(|device| target.name.is_some() || suits(device));
    let mixed = found.iter().map(|device| device.domain()).collect::<HashSet<_>>().len() > 1;
    let question = match found.len() {
        1 => return Ok(found),
        _ if found.iter().any(|device| is_routine(device)) => {
            "Scenes and scripts run one at a time. Name one."
        }
        _ if mixed && by_place_alone => {
            "There are several kinds of device there. Add a domain, such as light, or a name."
        }
        count if count > MAX_DEVICES => {
            return Err(Refusal::invalid(format!(
                "This fits {count} devices, and one write takes at most {MAX_DEVICES}. Narrow it by area or floor."
            )));
        }
        _ => return Ok(found),
    };
    Err(Refusal::new(Code::Ambiguous, question).with_candidates(found))
}

fn source_unavailable(outage: String) -> Refusal {
    Refusal::new(
        Code::SourceUnavailable,
        format!("{outage} Its devices cannot be changed until it is back."),
    )
}
