//! Runs statements, and reads their answers a row at a time.

use std::sync::Arc;
use std::time::Duration;

use bydawn_core::{Error, ErrorKind, Result, StopGrace};
use mysql_common::Value;
use mysql_common::constants::Command;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{ComStmtExecuteRequestBuilder, StmtPacket};
use ring::rand::{SystemRandom, generate};

use super::address::Address;
use super::failure::{Failure, malformed};
use super::login::log_in;
use super::reply::{BinaryValue, Column, Done, binary_row, text_row};
use super::socket::Limits;
use super::wire::{Wire, serialized};

const CANCEL_TIMEOUT: Duration = Duration::from_secs(1);

/// After a [`Failure::Other`] it must be dropped. That rolls its transaction back and ends its statement.
pub struct Connection {
    address: Arc<Address>,
    wire: Wire,
    has_extended_columns: bool,
    /// A lock that only this connection holds. Its id alone could be that of another after a restart or a failover.
    lock_name: Option<String>,
    /// Whether an answer is still to come, or to end.
    is_busy: bool,
}

/// A piece of the answer to some statements.
pub enum Event<'a> {
    /// Each value as text, or as the bytes of a binary column.
    Row(&'a [Option<&'a [u8]>]),
    Done(Done),
}

/// A statement that the server has checked. It lasts as long as its connection.
pub struct Statement {
    id: u32,
    pub parameters: usize,
    pub columns: Vec<Column>,
}

impl Connection {
    /// `timeout` is the longest wait for any piece of an answer.
    pub fn open(address: &Arc<Address>, timeout: Duration, grace: StopGrace) -> Result<Self> {
        let opened = Self::unnamed(address, address.connect_timeout.min(timeout), grace).and_then(|mut connection| {
            connection.take_name()?;
            connection.wire.limits().timeout = timeout;
            Ok(connection)
        });
        opened.map_err(|failure| {
            let error = match (failure, address.tls.choices()) {
                (Failure::Other(error), Some(choices)) if error.kind() == ErrorKind::Lasting => {
                    error.with_hint(choices)
                }
                (failure, _) => failure.into(),
            };
            error.context(format_args!("cannot connect to {}", address.identity()))
        })
    }

    fn unnamed(address: &Arc<Address>, timeout: Duration, grace: StopGrace) -> Result<Self, Failure> {
        let (wire, has_extended_columns) = log_in(address, Limits { timeout, grace })?;
        Ok(Self { address: address.clone(), wire, has_extended_columns, lock_name: None, is_busy: false })
    }

    /// Some clusters have no named locks. A statement that is given up then runs on until the server notices.
    fn take_name(&mut self) -> Result<(), Failure> {
        let random =
            generate(&SystemRandom::new()).map_err(|_| Error::lasting("the system gives no random numbers"))?;
        let name = format!("bydawn.{:x}", u128::from_le_bytes(random.expose()));
        match self.execute(&format!("DO GET_LOCK('{name}', 0)")) {
            Ok(()) => self.lock_name = Some(name),
            Err(Failure::Server(_)) => {}
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    /// Sets the stop that ends the waits from now on.
    pub fn set_stop(&mut self, grace: StopGrace) {
        self.wire.limits().grace = grace;
    }

    /// Runs statements that `;` separates, up to the first that fails.
    pub fn run(&mut self, sql: &[u8], mut each: impl FnMut(Event<'_>)) -> Result<(), Failure> {
        self.command(Command::COM_QUERY, sql)?;
        loop {
            let packet = self.receive()?;
            let done = match Done::of_ok(packet) {
                Some(done) => done,
                None => {
                    let count = ParseBuf(packet).checked_eat_lenenc_int().ok_or_else(malformed)?;
                    let count = self.columns(count as usize)?.len();
                    self.text_rows(count, &mut each)?
                }
            };
            each(Event::Done(done));
            if !done.has_more {
                self.is_busy = false;
                return Ok(());
            }
        }
    }

    pub fn execute(&mut self, sql: &str) -> Result<(), Failure> {
        self.run(sql.as_bytes(), |_| {})
    }

    /// All rows of a small answer.
    pub fn rows(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, Failure> {
        let mut rows = Vec::new();
        let text = |cell: &Option<&[u8]>| cell.map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        self.run(sql.as_bytes(), |event| {
            if let Event::Row(cells) = event {
                rows.push(cells.iter().map(text).collect());
            }
        })?;
        Ok(rows)
    }

    /// The code and the message of each warning of the last statement.
    pub fn warnings(&mut self) -> Result<Vec<(u16, String)>, Failure> {
        let warning = |mut row: Vec<Option<String>>| {
            let message = row.pop()??;
            Some((row.pop()??.parse().ok()?, message))
        };
        Ok(self.rows("SHOW WARNINGS")?.into_iter().filter_map(warning).collect())
    }

    /// Ends the connection that holds a named lock. Another user's is left alone.
    pub fn end_holder(&mut self, lock_name: &str) -> Result<(), Failure> {
        const GONE_OR_NOT_OURS: [u16; 2] = [1094, 1095];
        let holder = self.rows(&format!("SELECT IS_USED_LOCK('{lock_name}')"))?.concat().pop().flatten();
        let Some(id) = holder.and_then(|id| id.parse::<u64>().ok()) else { return Ok(()) };
        match self.execute(&format!("KILL CONNECTION {id}")) {
            Err(Failure::Server(error)) if GONE_OR_NOT_OURS.contains(&error.code) => Ok(()),
            outcome => outcome,
        }
    }

    pub fn prepare(&mut self, sql: &str) -> Result<Statement, Failure> {
        self.command(Command::COM_STMT_PREPARE, sql.as_bytes())?;
        let prepared: StmtPacket = ParseBuf(self.receive()?).parse(()).map_err(|_| malformed())?;
        let parameters = self.columns(prepared.num_params().into())?.len();
        let columns = self.columns(prepared.num_columns().into())?;
        self.is_busy = false;
        Ok(Statement { id: prepared.statement_id(), parameters, columns })
    }

    /// Starts a statement that gives rows, and gives their columns, whose types may depend on the parameters.
    pub fn start(&mut self, statement: &Statement, parameters: &[Value]) -> Result<Vec<Column>, Failure> {
        let request = serialized(&ComStmtExecuteRequestBuilder::new(statement.id).build(parameters).0);
        self.command(Command::COM_STMT_EXECUTE, &request[1..])?;
        let count = ParseBuf(self.receive()?).checked_eat_lenenc_int().filter(|&count| count > 0);
        self.columns(count.ok_or_else(malformed)? as usize)
    }

    /// Calls `each` with the values of the started statement's next row, or gives the end of its rows.
    #[inline]
    pub fn next_row(
        &mut self,
        columns: &[Column],
        each: impl FnMut(usize, BinaryValue<'_>),
    ) -> Result<Option<Done>, Failure> {
        let packet = self.receive()?;
        if let Some(done) = Done::of_end(packet) {
            self.is_busy = false;
            return Ok(Some(done));
        }
        binary_row(packet, columns, each).ok_or_else(malformed)?;
        Ok(None)
    }

    fn command(&mut self, command: Command, argument: &[u8]) -> Result<()> {
        self.is_busy = true;
        self.wire.command(command as u8, argument)
    }

    fn receive(&mut self) -> Result<&[u8], Failure> {
        if let Err(failure) = self.wire.receive() {
            self.is_busy = matches!(failure, Failure::Other(_));
            return Err(failure);
        }
        Ok(self.wire.last())
    }

    fn columns(&mut self, count: usize) -> Result<Vec<Column>, Failure> {
        let is_extended = self.has_extended_columns;
        let mut columns = Vec::new();
        for _ in 0..count {
            columns.push(Column::parse(self.receive()?, is_extended).ok_or_else(malformed)?);
        }
        if count > 0 {
            Done::of_end(self.receive()?).ok_or_else(malformed)?;
        }
        Ok(columns)
    }

    fn text_rows(&mut self, columns: usize, each: &mut impl FnMut(Event<'_>)) -> Result<Done, Failure> {
        loop {
            let packet = self.receive()?;
            match Done::of_end(packet) {
                Some(done) => return Ok(done),
                None => each(Event::Row(&text_row(packet, columns).ok_or_else(malformed)?)),
            }
        }
    }
}

impl Drop for Connection {
    /// A statement that was given up would run on and keep its locks. A server logs a connection that just goes away.
    fn drop(&mut self) {
        if !self.is_busy {
            *self.wire.limits() = Limits { timeout: CANCEL_TIMEOUT, grace: StopGrace::default() };
            let _ = self.wire.command(Command::COM_QUIT as u8, &[]);
        } else if let Some(name) = &self.lock_name
            && let Ok(mut other) = Self::unnamed(&self.address, CANCEL_TIMEOUT, StopGrace::default())
        {
            let _ = other.end_holder(name);
        }
    }
}
