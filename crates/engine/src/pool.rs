//! Lends the target's connections to one thread at a time.

use std::sync::Arc;

use bydawn_core::target::{Connection, Found, Lookup, Target};
use bydawn_core::{Column, Context, Error, Result, Rows};
use parking_lot::Mutex;

pub(crate) struct Pool {
    target: Arc<dyn Target>,
    idle: Mutex<Vec<Box<dyn Connection>>>,
}

impl Pool {
    pub fn new(target: &Arc<dyn Target>) -> Self {
        Self { target: target.clone(), idle: Mutex::default() }
    }

    /// Creates the missing tables, which the connections made so far would not see.
    pub fn prepare(&self, cx: &Context) -> Result<()> {
        self.idle.lock().clear();
        self.target.prepare(cx)
    }

    pub fn with<T>(&self, cx: &Context, work: impl FnOnce(&mut dyn Connection) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let mut connection = idle.map_or_else(|| self.target.connect(cx), Ok)?;
        let outcome = work(connection.as_mut());
        self.idle.lock().push(connection);
        outcome
    }

    pub fn look_up<T>(&self, cx: &Context, work: impl FnOnce(&mut dyn Lookup) -> Result<T>) -> Result<T> {
        self.with(cx, |connection| work(connection.lookup().ok_or_else(|| Error::usage("the target cannot be read"))?))
    }

    /// Asks until every key has its answer.
    pub fn read(&self, cx: &Context, write: usize, keys: &Rows, columns: &[Column]) -> Result<Vec<Found>> {
        self.look_up(cx, |lookup| {
            let mut found = lookup.read(cx, write, keys, columns)?;
            while !found.is_empty() && found.len() < keys.len() {
                let mut rest = Rows::default();
                keys.iter().skip(found.len()).for_each(|key| rest.push(&key));
                found.extend(lookup.read(cx, write, &rest, columns)?);
            }
            Ok(found)
        })
    }
}
