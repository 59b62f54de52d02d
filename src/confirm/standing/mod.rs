//! Standing yeses: a known person's approval, given ahead of time for one agent.
//!
//! Only [`StandingYeses::grant`] makes one, and that demands a known person, whom no tool has. Using
//! one gives an [`Approver`] who may approve that one action and no other. From there it is an
//! ordinary write: proposed, approved, checked afresh, redeemed and audited.

mod cover;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::{Approver, Approvers};
use crate::access::{self, Agents, Allowed, Need, Scope};
use crate::audit::{Audit, Event};
use crate::crypto;
use crate::model::standing::{Footprint, StandingYes, Terms};
use crate::model::{Action, Code, Realms, Refusal, Step};
use crate::store::{Db, Store, StoreError, Survives};

pub const MAX_USES_PER_HOUR: u32 = 120;
const MAX_PER_AGENT: usize = 20;
const MAX_PLACES: usize = 250;
const HOUR: Duration = Duration::from_secs(3600);
/// How soon a clock that jumps forward is noticed.
const TICK: Duration = Duration::from_secs(30);

pub struct StandingYeses {
    store: Store,
    audit: Arc<Audit>,
    agents: Agents,
    approvers: Arc<Approvers>,
    /// False spares a write the look into the store. It is false in all but the state folder's
    /// owner, which alone may write.
    in_force: AtomicBool,
    /// By id.
    meters: Mutex<HashMap<String, Meter>>,
    granted: Notify,
}

/// By the monotonic clock, so that setting the wall clock back gains nothing.
#[derive(Default)]
struct Meter {
    uses: VecDeque<Instant>,
    deadline: Option<Instant>,
}

impl StandingYeses {
    pub fn new(
        store: Store,
        audit: Arc<Audit>,
        agents: Agents,
        approvers: Arc<Approvers>,
    ) -> Arc<Self> {
        let (in_force, meters, granted) = Default::default();
        Arc::new(Self { store, audit, agents, approvers, in_force, meters, granted })
    }

    /// Puts them into force, and gives the task that ends each on time. Only the state folder's
    /// owner may call it.
    pub async fn honour(self: Arc<Self>) -> impl Future<Output = ()> {
        let mut next = self.look().await;
        async move {
            loop {
                match next {
                    Some(at) => drop(tokio::time::timeout_at(at, self.granted.notified()).await),
                    None => self.granted.notified().await,
                }
                next = self.look().await;
            }
        }
    }

    /// Gives when to look again. A disk that takes no writes must not stop the start.
    async fn look(self: &Arc<Self>) -> Option<Instant> {
        self.with_current(Self::take_stock).await.unwrap_or(Some(Instant::now() + TICK))
    }

    pub async fn grant(
        self: &Arc<Self>,
        approver: Approver,
        agent: String,
        terms: Terms,
    ) -> Result<(), Refusal> {
        check(&terms)?;
        let job = move |this: &Self, db: &mut Db, mut all: Vec<StandingYes>| {
            let person = approver.person().ok_or_else(not_theirs)?;
            let (id, since) = (crypto::random_id(12), Timestamp::now());
            let yes = StandingYes { id, approver: person.name.clone(), agent, since, terms };
            if this.lost_ground(&yes).is_some() {
                return Err(not_theirs());
            }
            if all.iter().filter(|other| other.is_for(&yes.agent)).count() >= MAX_PER_AGENT {
                let message = format!("An agent can have {MAX_PER_AGENT}. Revoke one first.");
                return Err(Refusal::new(Code::OutOfRange, message));
            }
            let until = yes.terms.until.map_or("revoked".to_owned(), |at| format!("{at:.0}"));
            let more = format!("At most {} uses an hour, until {until}.", yes.terms.uses_per_hour);
            let entry = access::standing_entry(Event::StandingYesGiven, &yes, &more);
            all.push(yes);
            db.write(Survives::PowerCut, |tx| {
                tx.save_standing_yeses(&all)?;
                this.audit.append(tx, entry)
            })?;
            this.in_force.store(true, Ordering::Relaxed);
            this.granted.notify_one();
            Ok(())
        };
        self.with_current(job).await?
    }

    /// `by` is who revokes it. Like any no, this needs no more than being shown it.
    pub async fn revoke(&self, by: String, id: String) -> Result<(), StoreError> {
        let why = move |yes: &StandingYes| (yes.id == id).then(|| format!("{by} revoked it."));
        let audit = self.audit.clone();
        self.store.write(move |tx| access::end_standing_yeses(tx, &audit, &why)).await
    }

    /// Each with its uses in the last hour.
    pub async fn list(self: &Arc<Self>) -> Result<Vec<(StandingYes, usize)>, StoreError> {
        self.with_current(|this, _, all| {
            let mut meters = this.meters.lock();
            let uses = |yes: StandingYes| {
                let uses = meters.get_mut(&yes.id).map_or(0, Meter::recent_uses);
                (yes, uses)
            };
            all.into_iter().map(uses).collect()
        })
        .await
    }

    /// The person whose standing yeses cover every step of this action, if there is one. It counts
    /// as a use of each that it draws on.
    pub async fn approver_of(
        self: &Arc<Self>,
        scope: &Scope,
        action: &Allowed<Action>,
        footprint: impl Fn(&Step) -> Option<Footprint>,
    ) -> Option<Approver> {
        // What an undo cannot put back, or would overwrite, is for a person to weigh.
        let is_plain = action.is_home_only() && action.caveats().is_empty();
        if !self.in_force.load(Ordering::Relaxed) || !is_plain {
            return None;
        }
        let footprints: Vec<_> = action.steps().map(footprint).collect::<Option<_>>()?;
        let (agent, action) = (scope.caller().name().to_owned(), Action::clone(action));
        let job = move |this: &Self, _: &mut Db, mut all: Vec<StandingYes>| {
            let (mut meters, now, uses) =
                (this.meters.lock(), Timestamp::now(), action.parts.len());
            all.retain(|yes| {
                let used = meters.entry(yes.id.clone()).or_default().recent_uses();
                // A clock that is behind the day of the grant cannot tell whether its end has come.
                let is_timely = yes.terms.until.is_none() || now >= yes.since;
                yes.is_for(&agent) && is_timely && used + uses <= yes.terms.uses_per_hour as usize
            });
            this.approvers.deciding(&agent, action.realms()).into_iter().find_map(|person| {
                let covering = |(step, footprint)| {
                    let mut theirs = all.iter().filter(|yes| yes.is_from(&person.settings.name));
                    theirs.find(|yes| cover::covers(&yes.terms, step, footprint)).map(|yes| &yes.id)
                };
                let drawn: Vec<_> =
                    action.steps().zip(&footprints).map(covering).collect::<Option<_>>()?;
                for (_, meter) in meters.iter_mut().filter(|(id, _)| drawn.contains(id)) {
                    meter.uses.extend(std::iter::repeat_n(Instant::now(), uses));
                }
                (!drawn.is_empty()).then(|| Approver::ahead(person, &agent, action.clone()))
            })
        };
        self.with_current(job).await.ok()?
    }

    /// Runs `job` on those that still hold, after deleting the rest for good.
    async fn with_current<T: Send + 'static>(
        self: &Arc<Self>,
        job: impl FnOnce(&Self, &mut Db, Vec<StandingYes>) -> T + Send + 'static,
    ) -> Result<T, StoreError> {
        let this = self.clone();
        self.store.run(move |db| this.current(db).map(|all| job(&this, db, all))).await
    }

    fn current(&self, db: &mut Db) -> Result<Vec<StandingYes>, StoreError> {
        let why = |yes: &StandingYes| {
            let is_over = |until| {
                let mut meters = self.meters.lock();
                meters.entry(yes.id.clone()).or_default().is_over(until, Timestamp::now())
            };
            let ran_out = yes.terms.until.is_some_and(is_over).then_some("Its time ran out.");
            ran_out.or_else(|| self.lost_ground(yes)).map(str::to_owned)
        };
        let all = db.read(|tx| tx.standing_yeses())?;
        if all.iter().all(|yes| why(yes).is_none()) {
            return Ok(all);
        }
        db.write(Survives::PowerCut, |tx| {
            access::end_standing_yeses(tx, &self.audit, &why)?;
            tx.standing_yeses()
        })
    }

    /// Gives when to look again, if any has an end.
    fn take_stock(&self, _: &mut Db, all: Vec<StandingYes>) -> Option<Instant> {
        self.in_force.store(!all.is_empty(), Ordering::Relaxed);
        let mut meters = self.meters.lock();
        meters.retain(|id, _| all.iter().any(|yes| yes.id == *id));
        let first = meters.values().filter_map(|meter| meter.deadline).min()?;
        Some(first.min(Instant::now() + TICK))
    }

    /// The settings file can change while Hearthgate is stopped, so this is also asked at each use.
    fn lost_ground(&self, yes: &StandingYes) -> Option<&'static str> {
        let scope = self.agents.local(Some(&yes.agent)).and_then(|caller| caller.scope());
        let deciding = self.approvers.deciding(&yes.agent, Realms::FAMILY);
        if !scope.is_ok_and(|scope| scope.has(Need::WriteHome)) {
            Some(access::AGENT_LOST)
        } else if !deciding.iter().any(|person| person.is_named(&yes.approver)) {
            Some(access::APPROVER_LOST)
        } else {
            None
        }
    }
}

impl Meter {
    fn recent_uses(&mut self) -> usize {
        self.uses.retain(|at| at.elapsed() < HOUR);
        self.uses.len()
    }

    /// The deadline only ever comes nearer.
    fn is_over(&mut self, until: Timestamp, now: Timestamp) -> bool {
        let left = Duration::try_from(until.duration_since(now)).unwrap_or_default();
        let by_wall = Instant::now() + left;
        *self.deadline.insert(self.deadline.map_or(by_wall, |it| it.min(by_wall))) <= Instant::now()
    }
}

fn check(terms: &Terms) -> Result<(), Refusal> {
    let is_range = |(low, high, _)| -100.0 <= low && low <= high && high <= 300.0;
    let fault = match terms.devices.len() + terms.areas.len() {
        0 => "Choose at least one area or device.".to_owned(),
        places if places > MAX_PLACES => format!("Choose at most {MAX_PLACES} areas and devices."),
        _ if terms.sorts.is_empty() && terms.temperature.is_none() => {
            "Choose what it may change there.".to_owned()
        }
        _ if !terms.temperature.is_none_or(is_range) => {
            "The temperatures must be from -100 to 300, the lowest first.".to_owned()
        }
        _ if terms.until.is_some_and(|until| until <= Timestamp::now()) => {
            "The last day has passed already.".to_owned()
        }
        _ if !(1..=MAX_USES_PER_HOUR).contains(&terms.uses_per_hour) => {
            format!("Uses an hour must be from 1 to {MAX_USES_PER_HOUR}.")
        }
        _ => return Ok(()),
    };
    Err(Refusal::invalid(fault))
}

fn not_theirs() -> Refusal {
    Refusal::new(Code::Forbidden, "You do not decide what that agent changes in the home.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn setting_the_clock_back_gains_no_time() {
        let (start, mut meter) = (Timestamp::now(), Meter::default());
        let (until, last_year) = (start + HOUR, start - HOUR * 24 * 365);
        assert!(!meter.is_over(until, start));
        assert!(!meter.is_over(until, last_year));
        tokio::time::advance(HOUR).await;
        assert!(meter.is_over(until, last_year));

        let mut meter = Meter::default();
        assert!(meter.is_over(until, until + HOUR));
        assert!(meter.is_over(until, start));
    }
}
