//! A connection with the settings that every statement here counts on.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use bydawn_core::{Error, Lease, Result, Stop, StopGrace};
use bydawn_net::mysql::{Address, Connection};
use parking_lot::Mutex;

use super::fault::classify;
use super::types::{Flavour, Repertoire, is_timestamp};
use crate::field::Field;
use crate::schema::Comparison;
use crate::session::{Fault, Timeouts};

/// Whatever the server's own defaults are: names are in double quotes, a value that does not fit is an error, a zero is
/// a number like any other, and no answer is cut short. Zero dates are allowed, since `undo` may have to put one back.
const SETTINGS: &str = "SET NAMES utf8mb4, lc_messages = 'en_US', default_storage_engine = InnoDB,
    sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION',
    autocommit = 1, completion_type = 0, foreign_key_checks = 1, unique_checks = 1, sql_notes = 1, sql_safe_updates = 0,
    sql_select_limit = 18446744073709551615, sql_big_selects = 1, max_sort_length = 12288, sql_auto_is_null = 0";
/// MariaDB would otherwise turn a long list of keys into a join, and read the whole table for it.
const MARIADB_SETTINGS: &str = "SET in_predicate_conversion_threshold = 0";
const FACTS: &str = "SELECT VERSION(), @@max_allowed_packet, @@log_bin AND @@binlog_format = 'STATEMENT'";

/// What all connections to one server have in common.
pub struct Shared {
    pub address: Arc<Address>,
    pub timeouts: Timeouts,
    flavour: OnceLock<Flavour>,
    /// By name, the collations and character sets that the server has been asked about.
    pub comparisons: Mutex<HashMap<String, Comparison>>,
    pub repertoires: Mutex<HashMap<String, Arc<Repertoire>>>,
}

impl Shared {
    pub fn new(address: Arc<Address>, timeouts: Timeouts) -> Self {
        Self {
            address,
            timeouts,
            flavour: OnceLock::new(),
            comparisons: Mutex::default(),
            repertoires: Mutex::default(),
        }
    }

    /// It is known from the first connection on.
    pub fn flavour(&self) -> Flavour {
        self.flavour.get().copied().unwrap_or_default()
    }
}

pub struct Link {
    pub connection: Connection,
    pub shared: Arc<Shared>,
    pub version: String,
    /// The most bytes that the server takes at once.
    pub largest_statement: usize,
    /// Whether the server logs statements for its replicas. It then also locks the gaps between rows.
    pub logs_statements: bool,
    pub lease: Option<Arc<dyn Lease>>,
    /// The lock by which the next holder of the lease finds the open transaction.
    pub lease_lock: Option<String>,
    is_in_utc: bool,
}

impl Link {
    pub fn open(shared: &Arc<Shared>, stop: &Stop) -> Result<Self> {
        let mut connection = Connection::open(&shared.address, shared.timeouts.answer, StopGrace::new(stop))?;
        let facts = connection.rows(FACTS)?.concat();
        let [Some(version), Some(largest), Some(logs_statements)] = &facts[..] else {
            return Err(Error::lasting("the server does not say its version"));
        };
        let flavour = Flavour::of(version)?;
        shared.flavour.get_or_init(|| flavour);
        let logs_statements = logs_statements == "1";
        let isolation = if logs_statements { "REPEATABLE READ" } else { "READ COMMITTED" };
        let lock = shared.timeouts.lock_seconds();
        connection.execute(&format!(
            "{SETTINGS}, innodb_lock_wait_timeout = {lock}, lock_wait_timeout = {lock};
             SET SESSION TRANSACTION ISOLATION LEVEL {isolation}"
        ))?;
        if flavour.is_mariadb {
            connection.execute(MARIADB_SETTINGS)?;
        }
        Ok(Self {
            connection,
            shared: shared.clone(),
            version: version.clone(),
            largest_statement: largest.parse::<usize>().unwrap_or(1 << 20).saturating_sub(100),
            logs_statements,
            lease: None,
            lease_lock: None,
            is_in_utc: false,
        })
    }

    pub fn execute(&mut self, sql: &str) -> Result<(), Fault> {
        self.connection.execute(sql).map_err(|failure| classify(failure, None))
    }

    /// All rows of a small answer, with nulls as empty text.
    pub fn rows<const N: usize>(&mut self, sql: &str) -> Result<Vec<[String; N]>, Fault> {
        let rows = self.connection.rows(sql).map_err(|failure| classify(failure, None))?;
        let texts = |row: Vec<Option<String>>| {
            let mut cells = row.into_iter();
            std::array::from_fn(|_| cells.next().flatten().unwrap_or_default())
        };
        Ok(rows.into_iter().map(texts).collect())
    }

    /// The one value of a query, or empty text.
    pub fn value(&mut self, sql: &str) -> Result<String, Fault> {
        Ok(self.rows(sql)?.pop().map(|[value]| value).unwrap_or_default())
    }

    /// Sets the time zone for a statement about these fields.
    ///
    /// Only in UTC does each `timestamp` have a spelling of its own. For other statements the zone is the server's,
    /// since the table's own defaults and triggers depend on it.
    pub fn set_zone_for<'a>(&mut self, mut fields: impl Iterator<Item = &'a Field>) -> Result<()> {
        let needs_utc = fields.any(|field| is_timestamp(&field.column));
        if needs_utc != self.is_in_utc {
            self.execute(if needs_utc { "SET time_zone = '+00:00'" } else { "SET time_zone = DEFAULT" })?;
            self.is_in_utc = needs_utc;
        }
        Ok(())
    }
}
