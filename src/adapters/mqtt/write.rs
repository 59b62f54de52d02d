//! Sends one command, once, and waits for the device's own word. A retained message, a bridge's
//! cache and an echo are none.

use std::time::Duration;

use futures::future::try_join_all;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::connection::Link;
use super::entity::{Aspects, Inquiry, Plan, Proof, Report};
use super::registry::News;
use super::{Mqtt, NAME, topics};
use crate::confirm::Confirmed;
use crate::home::{self, SendError};
use crate::model::{Command, Device, DeviceId, Kind, Step, text};

const BROKER_ANSWER: Duration = Duration::from_secs(2);
/// How long a bridge may take to publish what it expects, if it does so at all.
const ECHO: Duration = Duration::from_millis(1500);
/// A lamp that fades, or a bolt that turns, is asked again.
const ROUNDS: usize = 3;
const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);
/// How long a write waits for another to the same device.
const TURN: Duration = Duration::from_secs(4);
const GONE: &str = "left the broker before it answered";

/// News of one device, until dropped.
struct Watch<'a> {
    mqtt: &'a Mqtt,
    before: Device,
    news: mpsc::Receiver<News>,
    holds: bool,
}

impl Mqtt {
    /// It never ends as `Lost` or by being dropped: after either, any change would count as proof.
    pub(super) async fn send(&self, write: Confirmed<Step>) -> Result<(), SendError> {
        let (step, started) = (write.action(), Instant::now());
        let refuse = |why: String| SendError::NotSent(format!("{} {why}.", step.name));
        let gone = || refuse("is no longer on the MQTT broker".into());
        let id = self.feed.own_id(&step.device).ok_or_else(gone)?;
        let (plan, device) = self.plan(&id, &step.command).ok_or_else(gone)?.map_err(refuse)?;
        let (watched, holds) = match &plan.proof {
            Proof::Report => (vec![&id], false),
            Proof::Ask(inquiries) => (inquiries.iter().map(|it| &it.device).collect(), true),
            Proof::None(_) => (Vec::new(), false),
        };
        let busy = |_| refuse("is still busy with another command".into());
        let mut watches = timeout(TURN, self.watch(&watched, holds)).await.map_err(busy)?;
        let link = self.link.read().clone();
        let link = link.ok_or_else(|| SendError::NotSent(format!("{NAME} is not connected.")))?;
        let alive = link.round_trip(BROKER_ANSWER).await;
        alive.map_err(|error| SendError::NotSent(format!("{NAME} {error}.")))?;

        let unproven = |why: &str| format!("Sent, but {} {why}.", step.name);
        let attempt = async {
            watches.iter_mut().for_each(Watch::forget_news);
            let handed_over = async {
                for message in &plan.messages {
                    link.send(message, BROKER_ANSWER).await?;
                }
                link.round_trip(BROKER_ANSWER).await
            };
            let doubt = |error| format!("{NAME} {error}, so the command may not have arrived.");
            handed_over.await.map_err(doubt)?;
            self.prove(&link, &plan.proof, &device, &step.command, &mut watches)
                .await
                .map_err(unproven)
        };
        let deadline = started + home::patience(device.kind()) - Duration::from_secs(1);
        let ended = timeout_at(deadline, attempt).await;
        ended.unwrap_or_else(|_| Err(unproven("did not answer"))).map_err(SendError::Unproven)
    }

    /// After the hub has sent a command: asks a Zigbee device, whose echo the hub takes for its
    /// state. The hub hears the answers too. Of any other, it tells only if there can be no proof.
    pub(super) async fn check_on(&self, step: &Step) -> Result<(), &'static str> {
        let kind = Kind::of(&step.device);
        let own = self.feed.own_id(&step.device).filter(|_| kind != Kind::Scene);
        let Some(id) = own else { return Ok(()) };
        let (link, planned) = (self.link.read().clone(), self.plan(&id, &step.command));
        if !id.contains(".z2m_") {
            return match planned {
                Some(Ok((Plan { proof: Proof::None(why), .. }, _))) => Err(why),
                _ => Ok(()),
            };
        }
        let (Some(link), Some(Ok((plan, device)))) = (link, planned) else {
            return Err("could not be asked");
        };
        let asked: Vec<_> = match &plan.proof {
            Proof::Ask(inquiries) => inquiries.iter().map(|it| &it.device).collect(),
            Proof::None(why) => return Err(why),
            Proof::Report => return Ok(()),
        };
        let answered = async {
            let mut watches = self.watch(&asked, true).await;
            self.prove(&link, &plan.proof, &device, &step.command, &mut watches).await
        };
        let limit = home::patience(kind) - Duration::from_secs(1);
        timeout(limit, answered).await.unwrap_or(Err("did not answer"))
    }

    fn plan(&self, id: &DeviceId, command: &Command) -> Option<Result<(Plan, Device), String>> {
        let registry = &mut self.intake.lock().registry;
        let entry = registry.entry(id)?;
        if !entry.shown().is_available() {
            return Some(Err("is unavailable".into()));
        }
        let (device, listens) = (entry.entity.device.clone(), entry.entity.topics.clone());
        let planned = entry.entity.driver.plan(command, &device);
        Some(planned.and_then(|mut plan| {
            for message in &plan.messages {
                let refusal =
                    |why| format!("got no command: {} {why}", text::quoted(&message.topic));
                registry.fence.check(&message.topic).map_err(refusal)?;
                if listens.iter().any(|filter| topics::matches(filter, &message.topic)) {
                    plan.proof = Proof::None("shows only the broker's echo of the command");
                }
            }
            Ok((plan, device))
        }))
    }

    async fn prove(
        &self,
        link: &Link,
        proof: &Proof,
        device: &Device,
        command: &Command,
        watches: &mut [Watch<'_>],
    ) -> Result<(), &'static str> {
        match proof {
            Proof::None(why) => {
                let registry = &mut self.intake.lock().registry;
                if let Some(entry) = registry.entry(&device.id).filter(|_| device.assumed_state) {
                    Report::on(&mut entry.entity.device).assume(command);
                }
                registry.flush();
                Err(why)
            }
            Proof::Report => {
                let watch = watches.first_mut().ok_or(GONE)?;
                let (wanted, mut heard) = (Aspects::showing(command, device), Aspects::default());
                while heard.with(wanted) != heard {
                    if let News::Report(told, _) = watch.news.recv().await.ok_or(GONE)? {
                        heard = heard.with(told);
                    }
                }
                Ok(())
            }
            Proof::Ask(inquiries) => {
                let asked = watches.iter_mut().zip(inquiries);
                let followed =
                    try_join_all(asked.map(|(watch, it)| watch.inquire(link, it))).await?;
                // A group's own state is only the bridge's expectation.
                if device.contents.is_some() && followed.contains(&false) {
                    return Err("has a member that did not report the wanted state");
                }
                Ok(())
            }
        }
    }

    /// Takes all the devices at once, so that two groups cannot wait for each other. One that is
    /// gone gives no news.
    async fn watch(&self, ids: &[&DeviceId], holds: bool) -> Vec<Watch<'_>> {
        loop {
            {
                let registry = &mut self.intake.lock().registry;
                if !ids.iter().any(|id| registry.entry(id).is_some_and(|entry| entry.is_held)) {
                    let watch = |id: &&DeviceId| {
                        let (sender, news) = mpsc::channel(64);
                        let before = registry.entry(id).map(|entry| {
                            entry.watchers.push(sender);
                            entry.is_held = holds;
                            entry.shown()
                        });
                        Watch { mqtt: self, before: before.unwrap_or_default(), news, holds }
                    };
                    return ids.iter().map(watch).collect();
                }
            }
            sleep(Duration::from_millis(25)).await;
        }
    }
}

impl Watch<'_> {
    fn forget_news(&mut self) {
        while self.news.try_recv().is_ok() {}
    }

    /// Whether its answers show the command's effect.
    async fn inquire(&mut self, link: &Link, inquiry: &Inquiry) -> Result<bool, &'static str> {
        let echo = async {
            while !self.next_shows(&inquiry.command).await? {}
            Ok::<_, &str>(())
        };
        timeout(ECHO, echo).await.unwrap_or(Ok(()))?;
        let mut followed = self.ask(link, inquiry).await?;
        for _ in 1..ROUNDS {
            if !followed {
                sleep(BETWEEN_ROUNDS).await;
                followed = self.ask(link, inquiry).await?;
            }
        }
        Ok(followed)
    }

    /// An answer looks like any other message of the bridge, with the cached values beside the
    /// one that was read. So each question waits for its own, and one more is asked than needed:
    /// a late echo or a stray report cannot then stand in for an answer.
    async fn ask(&mut self, link: &Link, inquiry: &Inquiry) -> Result<bool, &'static str> {
        let mut followed = false;
        for question in inquiry.questions.iter().chain(inquiry.questions.first()) {
            while let Ok(news) = self.news.try_recv() {
                report_in(news)?;
            }
            link.send(question, BROKER_ANSWER).await.map_err(|_| "could not be asked")?;
            followed = self.next_shows(&inquiry.command).await?;
        }
        Ok(followed)
    }

    async fn next_shows(&mut self, command: &Command) -> Result<bool, &'static str> {
        loop {
            let (told, now) = report_in(self.news.recv().await.ok_or(GONE)?)?;
            if !told.is_empty() {
                return Ok(home::shows(command, &self.before, &now));
            }
        }
    }
}

/// A bridge that starts publishes its whole cache.
fn report_in(news: News) -> Result<(Aspects, Box<Device>), &'static str> {
    match news {
        News::Report(told, now) => Ok((told, now)),
        News::Sign => Err("or its bridge went away or came back before it answered"),
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.news.close();
        let registry = &mut self.mqtt.intake.lock().registry;
        if let Some(entry) = registry.entry(&self.before.id) {
            entry.watchers.retain(|watcher| !watcher.is_closed());
            entry.is_held &= !self.holds;
        }
        registry.flush();
    }
}
