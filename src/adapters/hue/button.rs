//! Asking a bridge for a key, which it gives only after its button was pressed.

use std::time::Duration;

use hyper::{Method, StatusCode};
use secrecy::SecretString;
use serde_json::{Value, json};

use super::address::Address;
use super::client::{self, Client, Error, RESOURCES, SMALL_ANSWER};
use crate::model::{Code, Refusal, text};

const ANSWER: Duration = Duration::from_secs(8);
const BUTTON_NOT_PRESSED: u64 = 101;

/// A bridge that has said who it is. All that follows goes to this certificate only.
pub struct Candidate {
    pub id: String,
    pub address: Address,
    pub fingerprint: String,
}

impl Candidate {
    pub async fn at(address: Address) -> Result<Self, Refusal> {
        let fingerprint = Client::meet(&address).await.map_err(|error| failed(&address, error))?;
        let mut candidate = Self { id: String::new(), address, fingerprint };
        let about = candidate.ask(Method::GET, "/api/config", String::new()).await;
        let id = about.and_then(|about| word(about.get("bridgeid")).ok_or(Error::Unexpected));
        candidate.id = id.map_err(|error| failed(&candidate.address, error))?.to_lowercase();
        match candidate.ask(Method::GET, RESOURCES, String::new()).await {
            Err(Error::KeyRefused) => Ok(candidate),
            Ok(_) | Err(Error::Unexpected | Error::Status(StatusCode::NOT_FOUND)) => {
                let message = "This bridge does not offer version 2 of the Hue API. Update it in the Hue app.";
                Err(Refusal::new(Code::Unsupported, message))
            }
            Err(error) => Err(failed(&candidate.address, error)),
        }
    }

    /// The code `unavailable` means that the button has not been pressed.
    pub async fn key(&self) -> Result<SecretString, Refusal> {
        let us = json!({ "devicetype": "hearthgate#gateway" }).to_string();
        let answer = self.ask(Method::POST, "/api", us).await;
        // The status is 200 either way.
        let answer = answer.map_err(|error| failed(&self.address, error))?;
        if let Some(key) = word(answer.pointer("/0/success/username")) {
            return Ok(key.into());
        }
        if answer.pointer("/0/error/type").and_then(Value::as_u64) == Some(BUTTON_NOT_PRESSED) {
            let message =
                "The bridge's button has not been pressed. Press it, and pair within 30 seconds.";
            return Err(Refusal::new(Code::Unavailable, message));
        }
        Err(match answer.pointer("/0/error/description").and_then(Value::as_str) {
            Some(said) => Refusal::new(
                Code::SourceUnavailable,
                format!("The bridge gave no key. It says {}.", text::quoted(said)),
            ),
            None => failed(&self.address, Error::Unexpected),
        })
    }

    async fn ask(&self, method: Method, path: &str, json: String) -> Result<Value, Error> {
        let client = Client::new(self.address.clone(), &self.fingerprint, None);
        let answer = client::within(ANSWER, client.ask(method, path, json, SMALL_ANSWER)).await?;
        serde_json::from_slice(&answer).map_err(|_| Error::Unexpected)
    }
}

/// An id or a key: short, and safe in a header.
fn word(value: Option<&Value>) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    let word = value?.as_str().filter(|word| (1..=128).contains(&word.len()))?;
    word.chars().all(is_plain).then(|| word.to_owned())
}

fn failed(address: &Address, error: Error) -> Refusal {
    let error = match error {
        Error::KeyRefused | Error::CertificateChanged => Error::Unexpected,
        error => error,
    };
    let message = format!("{address} {error}. Check the bridge's address in the Hue app.");
    Refusal::new(Code::SourceUnavailable, message)
}
