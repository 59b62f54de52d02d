//! Sends one confirmed step and watches for its effect. A source's "success" proves nothing:
//! only the wanted state does.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::effect::{self, Progress};
use super::{Home, SendError, house::House, watch::Watch};
use crate::access::Scope;
use crate::confirm::Confirmed;
use crate::model::{Device, DeviceId, Kind, Status, Step, StepResult, text};

/// The longest wait, for a device that says it is still moving.
const LONGEST: Duration = Duration::from_secs(180);

/// A device and all that it holds, as they were before the command.
struct Before {
    device: Arc<Device>,
    members: Vec<(DeviceId, Option<Arc<Device>>)>,
    /// Only the source that took the command can vouch for its effect.
    source: usize,
}

/// One look at the mirror.
struct Sighting {
    /// Absent while the source is down, since its last state says nothing about now.
    device: Option<Arc<Device>>,
    progress: Progress,
}

impl Home {
    /// `scope` only decides which members of a group or scene a note may name.
    pub async fn carry_out(&self, scope: &Scope, write: Confirmed<Step>) -> StepResult {
        let step = write.action().clone();
        let result = |status, sent, seen: Option<Arc<Device>>, note: Option<String>| StepResult {
            id: step.device.clone(),
            status,
            sent,
            observed: seen.as_deref().map(Into::into),
            note,
        };
        let known = Before::take(&self.mirror.house.read(), &step.device);
        let Some((Some(source), before)) =
            known.map(|before| (self.sources.get(before.source), before))
        else {
            return result(Status::Failed, false, None, Some(format!("{} is gone.", step.name)));
        };
        // The change can arrive before the source's answer, so watch first.
        let watch = Watch::new(self.mirror.clone());
        before
            .members
            .iter()
            .map(|(id, _)| id)
            .chain([&step.device])
            .for_each(|id| watch.add(id.clone()));
        let look = |answered| before.compare(&self.mirror.house.read(), scope, &step, answered);

        let mut started = Instant::now();
        let is_script = before.device.kind() == Kind::Script;
        let awaited = before.members.iter().map(|(id, _)| id).chain([&step.device]);
        let patience = awaited.map(|id| effect::patience(Kind::of(id))).max().unwrap_or_default();
        let to_answer = if is_script { LONGEST } else { patience };
        let doubt = match timeout_at(started + to_answer, source.apply(write)).await {
            Ok(Ok(())) => None,
            Ok(Err(SendError::NotSent(why))) => {
                return result(Status::Failed, false, None, Some(why));
            }
            Ok(Err(SendError::Refused(why))) => {
                return result(Status::Failed, true, look(true).device, Some(why));
            }
            Ok(Err(SendError::Unproven(why))) => {
                return result(Status::Unknown, true, None, Some(why));
            }
            Ok(Err(SendError::Lost(why))) => Some(why),
            Err(_) => Some("The command was not acknowledged in time.".to_owned()),
        };
        // A script is answered when it ends, and its last device has only just been told.
        if is_script && doubt.is_none() {
            started = Instant::now();
        }
        if effect::is_assumed(&self.mirror.house.read(), &before.device) {
            let note = format!(
                "Sent, but {} does not report its state, so the effect cannot be seen.",
                step.name
            );
            return result(Status::Unknown, true, None, Some(note));
        }
        for other in self.sources.iter().filter(|other| !Arc::ptr_eq(other, source)) {
            if let Err(why) = other.vouch(&step).await {
                return result(Status::Unknown, true, None, Some(why));
            }
        }
        let mut out_of_time = false;
        loop {
            let Sighting { device, progress } = look(doubt.is_none());
            let limit = if progress == Progress::Moving { LONGEST } else { patience };
            let (status, note) = match progress {
                Progress::Reached => {
                    (Status::Done, device.as_deref().and_then(|it| effect::remark(&step, it)))
                }
                Progress::Failed(why) => (Status::Failed, Some(why)),
                Progress::Unsure(why) => (Status::Unknown, Some(why)),
                _ if !out_of_time => {
                    out_of_time = timeout_at(started + limit, watch.changed()).await.is_err();
                    continue;
                }
                _ if device.as_deref().is_some_and(effect::is_jammed) => {
                    (Status::Failed, Some(format!("{} is jammed.", step.name)))
                }
                _ => {
                    let silence = format!(
                        "{} did not report the wanted state within {} s.",
                        step.name,
                        started.elapsed().as_secs()
                    );
                    (
                        Status::Unknown,
                        Some(doubt.into_iter().chain([silence]).collect::<Vec<_>>().join(" ")),
                    )
                }
            };
            return result(status, true, device, note);
        }
    }
}

impl Before {
    fn take(house: &House, id: &DeviceId) -> Option<Self> {
        let entry = house.entry(id)?;
        let held = house.held_by(&entry.device).into_iter();
        let members = held.map(|(id, device)| (id.clone(), device.cloned())).collect();
        Some(Self { device: entry.device.clone(), members, source: entry.source })
    }

    /// Without the source's answer, only a change counts: a device that was already as wanted
    /// shows nothing about a command that may still be on its way.
    fn compare(&self, house: &House, scope: &Scope, step: &Step, answered: bool) -> Sighting {
        let entry = house
            .entry(&step.device)
            .filter(|entry| entry.source == self.source && house.outage(entry).is_none());
        let Some(now) = entry.map(|entry| entry.device.clone()) else {
            return Sighting { device: None, progress: Progress::Waiting };
        };
        let mut progress = effect::of_step(step, &self.device, &now);
        if progress == Progress::Reached
            && !answered
            && (&now.state, &now.values) == (&self.device.state, &self.device.values)
        {
            progress = Progress::Waiting;
        }
        if progress == Progress::Reached {
            let mut wanted = effect::wanted_within(house, &self.device, &step.command);
            let members = self.members.iter().map(|(id, before)| {
                let member = house.device(id);
                let name = member
                    .filter(|member| scope.sees(member))
                    .map(|member| text::one_line(&member.name));
                let name = name.unwrap_or_else(|| format!("A device in {}", step.name));
                let member = member.map(|member| &**member);
                let wanted = wanted.remove(id).flatten();
                effect::of_member(house, &name, wanted, before.as_deref(), member)
            });
            progress = members.min().unwrap_or(progress);
        }
        Sighting { device: Some(now), progress }
    }
}
