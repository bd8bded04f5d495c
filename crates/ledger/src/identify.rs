//! Tells which of a ledger's destinations a target is: by its address, and once it is reached by what its server says.

use bydawn_core::Result;

use crate::destination::{Destination, KnownAddress, KnownServer};
use crate::ledger::Ledger;

impl KnownAddress {
    fn is(&self, other: &Self) -> bool {
        self.name == other.name && self.user == other.user
    }

    /// Whether both are one file that has moved together with the state.
    fn has_moved_to(&self, other: &Self) -> bool {
        self.from_state.is_some() && self.from_state == other.from_state
    }
}

impl KnownServer {
    /// Whether a name that both know means another table, as it does under another user's search path, or the two
    /// have no table in common.
    fn has_other_tables(&self, other: &Self) -> bool {
        let differs = |(to, table): (&String, &String)| {
            other.tables.get(to).is_some_and(|theirs| !theirs.eq_ignore_ascii_case(table))
        };
        self.tables.iter().any(differs) || self.shares_no_table_with(other)
    }

    fn shares_no_table_with(&self, other: &Self) -> bool {
        !self.tables.is_empty() && !other.tables.is_empty() && self.tables_in_common(other) == 0
    }

    fn tables_in_common(&self, other: &Self) -> usize {
        let is_shared = |table: &&String| other.tables.values().any(|theirs| theirs.eq_ignore_ascii_case(table));
        self.tables.values().filter(is_shared).count()
    }
}

impl Destination {
    fn first(known: &[Self], address: &KnownAddress) -> Self {
        let id = known.iter().map(|it| it.id).max().unwrap_or(0) + 1;
        Self { id, name: address.name.clone(), addresses: Some(vec![address.clone()]), ..Self::default() }
    }

    /// Whether this is the server and these are its tables. Where a server gives no id, the address stands for it.
    fn is_on(&self, address: &KnownAddress, server: &KnownServer) -> bool {
        let Some(own) = &self.server else { return false };
        let is_same_server = match (&own.id, &server.id) {
            (Some(own), Some(id)) => own == id,
            _ => self.name == address.name,
        };
        is_same_server && !own.has_other_tables(server)
    }

    /// Notes how the target was reached this time, and whether that casts doubt on the log.
    fn arrive(&mut self, address: &KnownAddress, mut server: KnownServer) {
        let addresses = self.addresses.get_or_insert_default();
        if let Some(last) = self.server.take() {
            let lost_address = self.lost_address.take();
            let is_same_address = lost_address.as_ref().or(addresses.last()).is_some_and(|last| last.is(address));
            self.needs_comparison |= !is_same_address || last.id != server.id || last.generation != server.generation;
            server.tables = last.tables.into_iter().chain(server.tables).collect();
        }
        addresses.retain(|it| !it.is(address) && !it.has_moved_to(address));
        addresses.push(address.clone());
        self.name.clone_from(&address.name);
        self.server = Some(server);
    }
}

fn last_reached_by<'a>(known: &'a [Destination], address: &KnownAddress) -> Option<&'a Destination> {
    let with = |test: fn(&KnownAddress, &KnownAddress) -> bool| {
        known.iter().find(|it| it.addresses.iter().flatten().any(|own| test(own, address)))
    };
    let of_format_1 = || known.iter().find(|it| it.addresses.is_none() && it.name == address.name);
    with(KnownAddress::is).or_else(of_format_1).or_else(|| with(KnownAddress::has_moved_to))
}

impl Ledger {
    /// The destination that this address last led to, or else a new one that is not stored yet. If the address has led
    /// to several sets of tables, the one that has any of these `tables` is preferred. They are the job's `to`.
    pub fn destination_at(&self, address: &KnownAddress, tables: &[String]) -> Result<Destination> {
        let known = self.destinations()?;
        let has_tables =
            |it: &&Destination| it.server.iter().any(|own| tables.iter().any(|to| own.tables.contains_key(to)));
        let last = last_reached_by(&known, address);
        let mut earlier = known.iter().filter(|it| it.lost_address.as_ref().is_some_and(|lost| lost.is(address)));
        let found = last.filter(has_tables).or_else(|| earlier.find(has_tables)).or(last);
        Ok(found.cloned().unwrap_or_else(|| Destination::first(&known, address)))
    }

    /// The destination that a target is, now that it has been reached. Stores nothing.
    pub fn identify(&self, address: &KnownAddress, server: KnownServer) -> Result<Destination> {
        let known = self.destinations()?;
        let mut usual = last_reached_by(&known, address);
        if let Some(destination) = usual
            && !self.may_have_tables(destination, &server)?
        {
            usual = None;
        }
        let on_this_server = known
            .iter()
            .filter(|it| it.is_on(address, &server))
            .max_by_key(|it| it.server.as_ref().map(|own| own.tables_in_common(&server)));
        // A ledger of format 1 goes to the address that it matched then, whatever else is known of the server.
        let confirmed = usual.filter(|it| it.addresses.is_none() || it.is_on(address, &server));
        let found = confirmed.or(on_this_server).or(usual);
        let mut destination = found.cloned().unwrap_or_else(|| Destination::first(&known, address));
        destination.arrive(address, server);
        Ok(destination)
    }

    /// Whether the server's tables may be the destination's. Format 1 kept one log for all tables behind an address,
    /// so that log stays with each table that it has rows of.
    fn may_have_tables(&self, destination: &Destination, server: &KnownServer) -> Result<bool> {
        let Some(own) = destination.server.as_ref().filter(|own| own.has_other_tables(server)) else { return Ok(true) };
        if server.tables.keys().any(|to| own.tables.contains_key(to)) {
            return Ok(false);
        }
        Ok(self.written_tables(destination.id)?.iter().any(|to| server.tables.contains_key(to)))
    }

    /// Stores what [`identify`](Self::identify) gave, before anything is written to that target.
    pub fn save_arrival(&self, destination: &Destination) -> Result<()> {
        let mut all = self.destinations()?;
        all.retain(|other| other.id != destination.id);
        if let Some((address, server)) = destination.addresses.iter().flatten().last().zip(destination.server.as_ref())
        {
            for other in &mut all {
                let was_last_address = other.addresses.iter().flatten().last().is_some_and(|last| last.is(address));
                let has_other_tables = other.server.as_ref().is_some_and(|own| own.shares_no_table_with(server));
                if was_last_address && has_other_tables && other.lost_address.is_none() {
                    other.lost_address = Some(address.clone());
                }
                other.addresses.iter_mut().for_each(|addresses| addresses.retain(|it| !it.is(address)));
                // Format 1 may have left two logs for one database, and neither sees what the other sends.
                other.needs_comparison |= other.is_on(address, server);
            }
        }
        all.push(destination.clone());
        self.save_destinations(&all)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the destination's id and whether it needs a comparison, which is then taken as done.
    fn visit(ledger: &Ledger, host: &str, user: &str, cluster: Option<&str>, table: &str) -> (u64, bool) {
        let address = KnownAddress { name: host.into(), user: Some(user.into()), from_state: None };
        let tables = [("t".to_owned(), table.to_owned())].into();
        let server = KnownServer { id: cluster.map(str::to_owned), generation: String::new(), tables };
        let found = ledger.identify(&address, server).unwrap();
        ledger.save_arrival(&Destination { needs_comparison: false, ..found.clone() }).unwrap();
        assert_eq!(ledger.destination_at(&address, &[]).unwrap().id, found.id);
        (found.id, found.needs_comparison)
    }

    #[test]
    fn a_server_keeps_its_destination_by_any_address_and_an_address_by_any_server() {
        let ledger = Ledger::open(None).unwrap();
        assert_eq!(visit(&ledger, "db", "ann", Some("1"), "public.t"), (1, false));
        assert_eq!(visit(&ledger, "db", "ann", Some("1"), "public.t"), (1, false));
        assert_eq!(visit(&ledger, "pooler", "ann", Some("1"), "public.t"), (1, true));
        assert_eq!(visit(&ledger, "db", "ann", Some("1"), "public.t"), (1, true));
        assert_eq!(visit(&ledger, "db", "ann", Some("2"), "public.t"), (1, true));
        assert_eq!(visit(&ledger, "db", "bob", Some("2"), "bob.t"), (2, false));
        assert_eq!(visit(&ledger, "db", "eve", Some("3"), "public.t"), (3, false));
        // The address now leads to a server that is known already.
        assert_eq!(visit(&ledger, "db", "ann", Some("3"), "public.t"), (3, true));
    }

    #[test]
    fn other_tables_behind_one_address_are_another_destination_and_going_back_casts_no_doubt() {
        let ledger = Ledger::open(None).unwrap();
        assert_eq!(visit(&ledger, "db", "ann", Some("1"), "live.t"), (1, false));
        assert_eq!(visit(&ledger, "db", "ann", Some("1"), "trial.t"), (2, false));
        assert_eq!(visit(&ledger, "db", "ann", Some("1"), "live.t"), (1, false));
        assert_eq!(visit(&ledger, "pooler", "ann", Some("1"), "trial.t"), (2, true));
    }

    #[test]
    fn a_server_with_no_id_is_known_by_its_address_and_tables() {
        let ledger = Ledger::open(None).unwrap();
        assert_eq!(visit(&ledger, "db", "ann", None, "public.t"), (1, false));
        assert_eq!(visit(&ledger, "db", "bob", None, "public.t"), (1, true));
        assert_eq!(visit(&ledger, "db", "eve", None, "eve.t"), (2, false));
        assert_eq!(visit(&ledger, "other", "ann", None, "public.t"), (3, false));
    }

    #[test]
    fn two_old_destinations_on_one_server_stay_apart_and_doubt_each_other() {
        let ledger = Ledger::open(None).unwrap();
        for (id, name) in [(1, "db"), (2, "pooler")] {
            ledger.save_destination(&Destination { id, name: name.into(), ..Destination::default() }).unwrap();
        }
        assert_eq!(visit(&ledger, "db", "ann", Some("1"), "public.t"), (1, false));
        assert_eq!(visit(&ledger, "pooler", "ann", Some("1"), "public.t").0, 2);
        assert_eq!(visit(&ledger, "db", "ann", Some("1"), "public.t"), (1, true));
    }
}
