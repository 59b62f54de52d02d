//! What devices were like before a write, and the steps that would put them back.

use std::collections::HashSet;

use super::house::House;
use super::{Home, View, way_back};
use crate::access::{Allowed, Scope};
use crate::model::{
    Abilities, About, Action, Caveat, Code, Command, Device, Earlier, HomeChange, Kind, Moved,
    Property, Refusal, Setting, Status, Step, StepResult, text, wire_name,
};

/// A scene can set these, and no command here can.
const OUT_OF_REACH: [Property; 4] =
    [Property::Tilt, Property::Preset, Property::Source, Property::Muted];

/// Taken from memory just before the commands are sent. One entry for each device that is commanded.
pub struct Snapshot(Vec<(Step, Earlier)>);

impl Home {
    pub fn snapshot(&self, scope: &Scope, steps: &[Step]) -> Snapshot {
        let house = self.mirror.house.read();
        let firsts = steps.chunk_by(|a, b| a.device == b.device).filter_map(<[Step]>::first);
        Snapshot(firsts.map(|step| (step.clone(), house.touched_by(scope, step))).collect())
    }

    /// What the write changed, or may yet change.
    pub fn earlier(&self, snapshot: Snapshot, results: &[StepResult]) -> Earlier {
        let (house, mut all) = (self.mirror.house.read(), Earlier::default());
        for (step, Earlier { devices, lasting }) in snapshot.0 {
            let result = results.iter().find(|result| result.id == step.device);
            let Some(result) = result.filter(|result| result.sent) else { continue };
            // Nobody waited for a scene's members, and a silent device may still follow.
            let may_follow =
                Kind::of(&step.device) == Kind::Scene || result.status == Status::Unknown;
            for Moved { id, before, after } in devices {
                let after = house.device(&id).map_or(after, |device| Setting::of(device));
                if may_follow || after != before {
                    all.devices.push(Moved { id, before, after });
                }
            }
            all.lasting.extend(lasting);
        }
        all
    }

    /// The steps that undo these, which are in the order in which they ran. `None` if there is none.
    pub async fn restore(
        &self,
        scope: &Scope,
        parts: &[&Earlier],
        caveats: &mut Vec<Caveat>,
    ) -> Result<Option<Allowed<Action>>, Refusal> {
        let mut moves: Vec<Moved> = Vec::new();
        for moved in parts.iter().flat_map(|part| &part.devices) {
            match moves.iter_mut().find(|first| first.id == moved.id) {
                Some(first) => first.after = moved.after.clone(),
                None => moves.push(moved.clone()),
            }
        }
        self.refresh(moves.iter().map(|moved| moved.id.clone()).collect()).await?;
        let (view, mut steps, mut named) = (self.mirror.view(scope), Vec::new(), HashSet::new());
        for moved in &moves {
            steps.extend(view.restore(moved, caveats)?);
        }
        for (id, name) in
            parts.iter().flat_map(|part| &part.lasting).filter(|(id, _)| named.insert(id))
        {
            let text = match Kind::of(id) {
                Kind::Script => format!(
                    "The script {name} cannot be undone. Only devices that it is known to have set are put back."
                ),
                Kind::MediaPlayer => format!("The track that {name} skipped cannot be put back."),
                _ => format!("Not all that {name} set can be put back."),
            };
            caveats.push(Caveat::stays(About::Named(name.clone()), text));
        }
        Ok((!steps.is_empty()).then(|| Allowed::action(steps, HomeChange::default())))
    }
}

impl House {
    fn touched_by(&self, scope: &Scope, step: &Step) -> Earlier {
        let Some(root) = self.device(&step.device) else { return Earlier::default() };
        let is_routine = |device: &Device| matches!(device.kind(), Kind::Scene | Kind::Script);
        let held = self.held_by(root).into_iter().map(|(_, device)| device).chain([Some(root)]);
        let (mut leaves, mut is_whole) = (Vec::new(), true);
        let wrappers = held.clone().flatten().filter(|it| it.is_wrapper());
        let wrapped: HashSet<_> = wrappers.flat_map(|it| it.members()).map(|it| &it.id).collect();
        for device in held {
            match device {
                Some(device) if wrapped.contains(&device.id) => {}
                Some(device) if device.is_wrapper() => leaves.push(&**device),
                Some(device) if device.kind() == Kind::Script => is_whole = false,
                Some(device) if is_routine(device) || !device.members().is_empty() => {
                    is_whole &= device
                        .contents
                        .as_ref()
                        .is_some_and(|it| !it.opaque && it.unlisted.is_empty());
                }
                Some(device) => leaves.push(&**device),
                None => is_whole = false,
            }
        }
        let is_settable = |device: &&Device| scope.sees(device) && device.kind() != Kind::ReadOnly;
        if !leaves.iter().all(is_settable) {
            // An agent may have a group and not its members. Through the group they go back as one.
            let is_like_group = |it: &&Device| Setting::of(it) == Setting::of(root);
            if !is_routine(root) && leaves.iter().all(|it| it.state == root.state) {
                is_whole &= leaves.iter().all(is_like_group);
                leaves = vec![root];
            } else {
                is_whole = false;
                leaves.retain(is_settable);
            }
        }
        is_whole &= !matches!(step.command, Command::Next | Command::Previous);
        let moved = |device: &Device| Moved {
            id: device.id.clone(),
            before: Setting::of(device),
            after: Setting::of(device),
        };
        Earlier {
            devices: leaves.into_iter().map(moved).collect(),
            lasting: (!is_whole)
                .then(|| (step.device.clone(), step.name.clone()))
                .into_iter()
                .collect(),
        }
    }
}

impl View<'_> {
    fn restore(
        &self,
        moved: &Moved,
        caveats: &mut Vec<Caveat>,
    ) -> Result<Vec<Allowed<Step>>, Refusal> {
        let Some(device) = self.device(&moved.id) else {
            caveats.push(Caveat::stays(About::Other, "One of its devices is no longer there."));
            return Ok(Vec::new());
        };
        let (name, now) = (text::one_line(&device.name), Setting::of(device));
        let about = || About::Named(name.clone());
        if now == moved.before {
            return Ok(Vec::new());
        }
        let commands = match self.usable(device) {
            Ok(()) => way_back::commands(device, &moved.before, &now).ok_or_else(|| {
                format!("{name} cannot be put back: it was {}.", moved.before.in_words())
            }),
            Err(refusal) if refusal.code == Code::Unavailable => {
                Err(format!("{name} is unavailable, so it cannot be put back."))
            }
            Err(refusal) => return Err(refusal),
        };
        let commands = commands.unwrap_or_else(|why| {
            caveats.push(Caveat::stays(about(), why));
            Vec::new()
        });
        let is_lost = |&property: &Property| {
            (property != Property::Tilt || !device.can(Abilities::TILT_ONLY))
                && moved.before.get(property).is_some_and(|was| now.get(property) != Some(was))
        };
        let lost = text::listed(OUT_OF_REACH.into_iter().filter(is_lost).map(|it| wire_name(&it)));
        if !lost.is_empty() {
            caveats.push(Caveat::stays(
                about(),
                format!("These values of {name} cannot be put back: {lost}."),
            ));
        }
        if !commands.is_empty() && now != moved.after {
            let text = format!(
                "{name} has changed since, and is now {}. This overrules that.",
                now.in_words()
            );
            caveats.push(Caveat::changed(about(), text));
        }
        commands.into_iter().map(|command| self.step(device, command)).collect()
    }
}
