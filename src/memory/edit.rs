//! From what an agent wants remembered or forgotten to the exact change that a person is asked about.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Memories, NAME, wording};
use crate::access::Scope;
use crate::home::{Certainty, Target, View};
use crate::model::memory::{Amount, Meaning, Memory, Topic};
use crate::model::{Code, Device, Edit, Realm, Refusal, not_the_room, text, wire_name};

const MAX_PER_REALM: usize = 100;
const MAX_NAME: usize = 40;

#[derive(Clone, Serialize, Deserialize)]
pub enum Wanted {
    Remember { realm: Realm, name: String, meaning: Meaning },
    Forget { realm: Option<Realm>, name: String, topic: Option<Topic> },
}

/// An edit's `value`.
#[derive(Serialize, Deserialize)]
pub(super) struct Change {
    /// Planned again at approval.
    pub wanted: Wanted,
    pub removed: Vec<Memory>,
    pub added: Option<Memory>,
}

impl Change {
    pub fn of(edit: &Edit) -> Result<Self, Refusal> {
        Self::deserialize(&edit.value).map_err(|error| Refusal::invalid(error.to_string()))
    }
}

impl Memories {
    pub fn edit(&self, scope: &Scope, wanted: Wanted) -> Result<Edit, Refusal> {
        let own = self.of(scope);
        let (removed, added, opens) = match wanted.clone() {
            Wanted::Remember { realm, name, meaning } => {
                let (agent, approver) = (scope.caller().name().to_owned(), String::new());
                let (name, since) = (checked_name(&name, meaning.topic())?, Timestamp::UNIX_EPOCH);
                let new = Memory { realm, name, meaning, agent, approver, since };
                let displaced = displaced(&own, &new)?;
                let opens = check_nickname(&self.mirror.view(scope), &new, &own)?;
                (displaced, Some(new), opens)
            }
            Wanted::Forget { realm, name, topic } => {
                (named(own, realm, &name, topic)?, None, false)
            }
        };
        let subject = added.as_ref().or(removed.first()).cloned().ok_or_else(nothing_to_forget)?;
        let topic = subject.meaning.topic();
        // A contact decides where every agent's mail goes, long after this yes.
        let needs_person = opens || removed.iter().chain(&added).any(is_contact);
        let target = format!("{} {}", wire_name(&topic), text::bare(&subject.name));
        let mut preview = wording::preview(&removed, added.as_ref(), subject.realm, opens);
        let like_room = added.as_ref().and_then(|new| like_room(&self.mirror.view(scope), new));
        let spoken = wording::spoken(&removed, &subject, added.is_some(), like_room.is_some());
        preview.warnings.extend(like_room);
        Ok(Edit {
            ledger: NAME,
            realm: subject.realm,
            target: target.trim().to_owned(),
            preview,
            private: Box::default(),
            called: if topic == Topic::Contact { "the_contact" } else { "the_preference" },
            spoken: (!needs_person).then(|| spoken.into()),
            needs_person,
            value: serde_json::json!(Change { wanted, removed, added }),
        })
    }
}

impl Meaning {
    pub fn of_device(device: &Device) -> Self {
        let label = match device.area_name().filter(|area| !device.name.contains(area)) {
            Some(area) => format!("{} ({area})", device.name),
            None => device.name.to_string(),
        };
        Self::Device { id: device.id.clone(), label: text::one_line(&label) }
    }
}

/// A note, if the device has the name of a room.
fn like_room(view: &View, new: &Memory) -> Option<String> {
    let Meaning::Device { id, label } = &new.meaning else { return None };
    (!view.in_place(label).is_empty()).then(|| not_the_room(id, label))
}

fn is_contact(memory: &Memory) -> bool {
    memory.meaning.topic() == Topic::Contact
}

/// A name is a few plain words. It must not read as an address, an id or an amount.
fn checked_name(typed: &str, topic: Topic) -> Result<String, Refusal> {
    if topic == Topic::Calendar {
        return Ok(String::new());
    }
    let name =
        typed.trim_matches(['"', '“', '”', ' ']).split_whitespace().collect::<Vec<_>>().join(" ");
    let is_plain = |c: char| !c.is_ascii() || c.is_alphanumeric() || " '-&.".contains(c);
    let is_id = !name.contains(' ') && name.trim_end_matches('.').contains('.');
    let fault = match name.chars().count() {
        0 => "is missing".to_owned(),
        count if count > MAX_NAME => format!("is longer than {MAX_NAME} characters"),
        _ if !name.contains(char::is_alphabetic) => "has no letter".to_owned(),
        _ if is_id || !name.chars().all(is_plain) || text::hides_something(&name) => {
            "must be plain words, and no id or address".to_owned()
        }
        _ if topic == Topic::Value && Amount::parse(&name).is_ok() => {
            "already is a value".to_owned()
        }
        _ => return Ok(name),
    };
    Err(Refusal::invalid(format!("name {fault}. Give the user's own word, such as cosy.")))
}

/// What `new` takes the place of. Only what the agent knows of counts towards the limit, so that a
/// refusal tells nothing of the rest.
fn displaced(own: &[Memory], new: &Memory) -> Result<Vec<Memory>, Refusal> {
    let (rivals, others): (Vec<_>, Vec<_>) = own
        .iter()
        .filter(|old| old.realm == new.realm)
        .partition(|old| old.is_called(&new.name) && old.meaning.rivals(&new.meaning));
    if others.len() >= MAX_PER_REALM {
        let message = format!("{MAX_PER_REALM} things are remembered already. Forget one first.");
        return Err(Refusal::new(Code::OutOfRange, message));
    }
    Ok(rivals.into_iter().cloned().collect())
}

/// Refuses words that already mean something else in the house. Gives whether the device may open it.
fn check_nickname(view: &View, new: &Memory, own: &[Memory]) -> Result<bool, Refusal> {
    let Meaning::Device { id, .. } = &new.meaning else { return Ok(false) };
    let device = view.device(id).filter(|it| Meaning::of_device(it) == new.meaning);
    let device = device.ok_or_else(|| {
        Refusal::new(Code::NotFound, "The device is gone, or was renamed. Propose it again.")
    })?;
    let (key, words) = (text::fold(&new.name), Some(new.name.clone()));
    let is_nickname =
        own.iter().any(|it| it.meaning.topic() == Topic::Nickname && it.is_called(&key));
    // A guess is what a nickname is there to replace.
    let found = view.find_all(&Target { name: words.clone(), ..Target::default() }).ok();
    let meant = found.filter(|it| it.certainty > Certainty::Loose).and_then(|found| {
        let is_settled = !is_nickname && (found.are_all_meant || found.devices.len() == 1);
        let has_name = |it: &Device| it.names().any(|own| text::fold(own) == key);
        found.devices.into_iter().find(|it| has_name(it) || is_settled && it.id != *id)
    });
    let is_place = |it: &&Device| {
        let places = it.area.iter().map(|area| &area.named).chain(it.floor());
        places.flat_map(|place| place.keys()).any(|own| *own == key)
    };
    let placed = view.find(&Target { area: words, ..Target::default() }).unwrap_or_default();
    let taken = match meant {
        Some(other) => format!("already means {}", Meaning::of_device(other)),
        None if placed.iter().any(is_place) => "is an area or a floor".to_owned(),
        None => return Ok(view.may_open(device)),
    };
    let message =
        format!("{} {taken}. Ask the user for another nickname.", text::quoted(&new.name));
    Err(Refusal::new(Code::Conflict, message))
}

fn named(
    mut own: Vec<Memory>,
    realm: Option<Realm>,
    name: &str,
    topic: Option<Topic>,
) -> Result<Vec<Memory>, Refusal> {
    own.retain(|it| {
        realm.is_none_or(|realm| it.realm == realm)
            && topic.is_none_or(|topic| it.meaning.topic() == topic)
            && (topic == Some(Topic::Calendar) || !it.name.is_empty() && it.is_called(name))
    });
    match own.iter().any(|it| own.first().is_some_and(|first| first.realm != it.realm)) {
        true => Err(Refusal::new(Code::Ambiguous, "Both realms have this. Give realm.")),
        false => Ok(own),
    }
}

fn nothing_to_forget() -> Refusal {
    let message =
        "Nothing like that is remembered. Call remember with no arguments to see what is.";
    Refusal::new(Code::NotFound, message)
}
