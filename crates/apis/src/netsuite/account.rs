//! The REST services of one account.

use bydawn_net::http::{Client, Url};

pub struct Account {
    /// As in a host name: `123456-sb1`.
    pub id: String,
    pub client: Client,
    /// The address of `services/rest/`.
    pub root: Url,
}
