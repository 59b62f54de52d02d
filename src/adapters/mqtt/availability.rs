//! Whether a device is there, going by the topics that say so.

use serde_json::Value;

use super::entity::Message;
use super::template::Template;

#[derive(Clone, Default)]
pub struct Availability {
    pub signs: Vec<Sign>,
    rule: Rule,
    latest: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Rule {
    #[default]
    Latest,
    All,
    Any,
    /// Available unless a sign says otherwise. Zigbee2MQTT's signs are optional, and it does not
    /// publish them again for a broker that has lost them.
    NoneDown,
}

#[derive(Clone)]
pub struct Sign {
    pub topic: String,
    /// Absent for `online` and `offline`, bare or as the `state` of an object.
    wording: Option<Box<Wording>>,
    is_up: Option<bool>,
}

#[derive(Clone)]
pub struct Wording {
    pub up: String,
    pub down: String,
    pub template: Option<Template>,
}

impl Sign {
    pub fn new(topic: String, wording: Option<Wording>) -> Self {
        Self { topic, wording: wording.map(Box::new), is_up: None }
    }

    fn read(&self, message: &Message) -> Result<Option<bool>, String> {
        let judge = |said: &str, up, down| (said == up || said == down).then_some(said == up);
        let Some(wording) = &self.wording else {
            let state = message.json().and_then(|json| json.get("state")).and_then(Value::as_str);
            return Ok(judge(state.unwrap_or(message.text), "online", "offline"));
        };
        let said = Template::read(wording.template.as_ref(), message, &[])?;
        Ok(said.and_then(|said| judge(&said, &wording.up, &wording.down)))
    }
}

impl Availability {
    pub fn new(rule: Rule, signs: Vec<Sign>) -> Self {
        Self { signs, rule, latest: false }
    }

    pub fn is_up(&self) -> bool {
        let mut signs = self.signs.iter().map(|sign| sign.is_up);
        match self.rule {
            _ if self.signs.is_empty() => true,
            Rule::Latest => self.latest,
            Rule::All => signs.all(|sign| sign == Some(true)),
            Rule::Any => signs.any(|sign| sign == Some(true)),
            Rule::NoneDown => signs.all(|sign| sign != Some(false)),
        }
    }

    pub fn hear(&mut self, place: usize, message: &Message) -> Result<(), String> {
        if let Some(sign) = self.signs.get_mut(place)
            && let Some(is_up) = sign.read(message)?
        {
            (sign.is_up, self.latest) = (Some(is_up), is_up);
        }
        Ok(())
    }

    /// Keeps what an earlier definition heard on the same topics.
    pub fn inherit(&mut self, earlier: &Self) {
        for sign in &mut self.signs {
            if let Some(same) = earlier.signs.iter().find(|same| same.topic == sign.topic) {
                (sign.is_up, self.latest) = (same.is_up, earlier.latest);
            }
        }
    }

    /// After an outage, an "offline" that nobody would take back must not stand.
    pub fn begin_session(&mut self) {
        if self.rule == Rule::NoneDown {
            self.signs.iter_mut().for_each(|sign| sign.is_up = None);
        }
    }

    pub fn weight(&self) -> usize {
        let words = |it: &Wording| {
            it.up.len() + it.down.len() + it.template.as_ref().map_or(0, Template::weight)
        };
        let of = |sign: &Sign| 64 + sign.topic.len() + sign.wording.as_deref().map_or(0, words);
        self.signs.iter().map(of).sum()
    }
}
