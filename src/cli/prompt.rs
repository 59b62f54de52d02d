//! Questions to a person at a terminal. Elsewhere, each answer is a line of standard input.

use std::io::{self, IsTerminal, Read};

use secrecy::SecretString;

use crate::app::Error;
use crate::model::Refusal;

pub fn is_interactive() -> bool {
    io::stdin().is_terminal()
}

pub fn line(question: &str) -> io::Result<String> {
    if is_interactive() {
        eprint!("{question}: ");
    }
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(answer.trim_start_matches('\u{feff}').trim().to_owned())
}

/// Not echoed, and never empty.
pub fn secret(question: &str) -> Result<SecretString, Error> {
    let answer = if is_interactive() {
        rpassword::prompt_password(format!("{question}: "))?
    } else {
        line(question)?
    };
    match answer.trim() {
        "" => Err(Refusal::invalid(format!(
            "{question} is missing. Type it, or give it on standard input."
        ))
        .into()),
        secret => Ok(secret.into()),
    }
}

pub fn all_input() -> io::Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(crate::http::MAX_BODY as u64).read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
