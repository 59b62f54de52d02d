//! What set-up needs to know of the people, phones and speakers in a home.

use futures::future::BoxFuture;

/// Errors are whole sentences, for a person to read.
pub trait Household: Send + Sync {
    /// Active human users, read afresh.
    fn users(&self) -> BoxFuture<'_, Result<Vec<User>, String>>;

    fn phones(&self) -> BoxFuture<'_, Result<Vec<Phone>, String>>;

    /// The id and name of each voice satellite.
    fn satellites(&self) -> Vec<(String, String)>;

    /// Sends a fixed text, so that a person can see that their phone is the right one.
    fn send_test<'a>(&'a self, phone: &'a str) -> BoxFuture<'a, Result<(), String>>;

    /// Ways around Hearthgate that could be detected, each with its remedy.
    fn bypasses(&self) -> BoxFuture<'_, Vec<String>>;
}

#[derive(Clone, Debug)]
pub struct User {
    /// What an approver's `ha_user` holds.
    pub id: String,
    pub name: String,
    pub is_admin: bool,
}

#[derive(Clone, Debug)]
pub struct Phone {
    /// What an approver's `phone` holds, such as `notify.mobile_app_pixel`.
    pub id: String,
    pub name: String,
    /// The user that it belongs to, where that is known.
    pub user: Option<String>,
}
