//! Reads the packets that answer a statement. Each function gives `None` for a packet that is malformed.

use mysql_common::constants::{ColumnFlags, ColumnType, StatusFlags};
use mysql_common::io::ParseBuf;

use super::failure::ServerError;

/// The end of one statement's answer.
#[derive(Clone, Copy, Debug)]
pub struct Done {
    /// How many rows it inserted, matched or deleted.
    pub rows: u64,
    pub warnings: u16,
    /// Whether another statement's answer follows.
    pub(super) has_more: bool,
}

impl Done {
    pub(super) fn of_ok(packet: &[u8]) -> Option<Self> {
        let mut rest = ParseBuf(packet.strip_prefix(&[0])?);
        let rows = rest.checked_eat_lenenc_int()?;
        rest.checked_eat_lenenc_int()?;
        let status = rest.checked_eat_u16_le()?;
        Some(Self::new(rows, status, rest.checked_eat_u16_le()?))
    }

    /// `None` for any other packet than the one that ends a list of rows or columns.
    pub(super) fn of_end(packet: &[u8]) -> Option<Self> {
        let &[0xfe, a, b, c, d] = packet else { return None };
        Some(Self::new(0, u16::from_le_bytes([c, d]), u16::from_le_bytes([a, b])))
    }

    fn new(rows: u64, status: u16, warnings: u16) -> Self {
        Self { rows, warnings, has_more: status & StatusFlags::SERVER_MORE_RESULTS_EXISTS.bits() != 0 }
    }
}

/// `packet` is what follows the byte that marks an error.
pub(super) fn server_error(packet: &[u8]) -> Option<ServerError> {
    let (code, rest) = packet.split_first_chunk()?;
    let (state, message) = rest.strip_prefix(b"#").map_or(Some((&[][..], rest)), |rest| rest.split_at_checked(5))?;
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    Some(ServerError { code: u16::from_le_bytes(*code), state: text(state), message: text(message) })
}

/// The values of a row in the text protocol.
pub(super) fn text_row(packet: &[u8], columns: usize) -> Option<Vec<Option<&[u8]>>> {
    let mut rest = ParseBuf(packet);
    let mut cells = Vec::with_capacity(columns);
    for _ in 0..columns {
        let is_null = *rest.0.first()? == 0xfb && rest.checked_skip(1);
        cells.push(if is_null { None } else { Some(rest.checked_eat_lenenc_str()?) });
    }
    Some(cells)
}

/// A column of a prepared statement's rows.
#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    kind: ColumnType,
    flags: ColumnFlags,
    width: usize,
    is_binary: bool,
    is_json: bool,
}

/// A value in the binary protocol.
#[derive(Clone, Copy, Debug)]
pub enum BinaryValue<'a> {
    Null,
    Signed(i64),
    /// With the width to which `ZEROFILL` pads it, or else zero.
    Unsigned(u64, usize),
    Float(f32),
    Double(f64),
    Decimal(&'a [u8]),
    /// The year, month and day. Any of them may be zero.
    Date([u32; 3]),
    /// A date and the microseconds since its midnight. Only a `TIMESTAMP` is in the session's time zone.
    Datetime {
        date: [u32; 3],
        microseconds: u64,
        is_timestamp: bool,
    },
    Time {
        is_negative: bool,
        microseconds: u64,
    },
    Text(&'a [u8]),
    /// MariaDB keeps JSON as text, and does not always check it.
    Json(&'a [u8]),
    Bytes(&'a [u8]),
}

impl Column {
    const BINARY_CHARSET: u16 = 63;

    /// MariaDB says what a type is used for in a further field, if `is_extended` was agreed on.
    pub(super) fn parse(packet: &[u8], is_extended: bool) -> Option<Self> {
        let mut rest = ParseBuf(packet);
        let mut names = [&[][..]; 6];
        for name in &mut names {
            *name = rest.checked_eat_lenenc_str()?;
        }
        let extension = if is_extended { rest.checked_eat_lenenc_str()? } else { &[] };
        rest.checked_eat_lenenc_int()?;
        let is_binary = rest.checked_eat_u16_le()? == Self::BINARY_CHARSET;
        let width = rest.checked_eat_u32_le()? as usize;
        let kind = ColumnType::try_from(rest.checked_eat_u8()?).ok()?;
        let flags = ColumnFlags::from_bits_truncate(rest.checked_eat_u16_le()?);
        let is_json = kind == ColumnType::MYSQL_TYPE_JSON || extension.ends_with(b"\x01\x04json");
        Some(Self { name: String::from_utf8_lossy(names[4]).into_owned(), kind, flags, width, is_binary, is_json })
    }

    fn integer<'a>(&self, bytes: &[u8]) -> BinaryValue<'a> {
        let number = bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
        let unused_bits = 64 - 8 * bytes.len();
        if self.flags.contains(ColumnFlags::ZEROFILL_FLAG) && self.kind != ColumnType::MYSQL_TYPE_YEAR {
            BinaryValue::Unsigned(number, self.width)
        } else if self.flags.contains(ColumnFlags::UNSIGNED_FLAG) {
            BinaryValue::Unsigned(number, 0)
        } else {
            BinaryValue::Signed((number << unused_bits).cast_signed() >> unused_bits)
        }
    }

    #[inline]
    fn value<'a>(&self, rest: &mut ParseBuf<'a>) -> Option<BinaryValue<'a>> {
        use ColumnType::*;
        Some(match self.kind {
            MYSQL_TYPE_TINY => self.integer(rest.checked_eat(1)?),
            MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR => self.integer(rest.checked_eat(2)?),
            MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG => self.integer(rest.checked_eat(4)?),
            MYSQL_TYPE_LONGLONG => self.integer(rest.checked_eat(8)?),
            MYSQL_TYPE_FLOAT => BinaryValue::Float(rest.checked_eat_f32_le()?),
            MYSQL_TYPE_DOUBLE => BinaryValue::Double(rest.checked_eat_f64_le()?),
            MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => BinaryValue::Decimal(rest.checked_eat_lenenc_str()?),
            MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
                let [y0, y1, month, day, clock @ ..] = padded::<11>(rest)?;
                let date = [u16::from_le_bytes([y0, y1]).into(), month.into(), day.into()];
                if self.kind == MYSQL_TYPE_DATE {
                    return Some(BinaryValue::Date(date));
                }
                let is_timestamp = self.kind == MYSQL_TYPE_TIMESTAMP;
                BinaryValue::Datetime { date, microseconds: microseconds(0, clock), is_timestamp }
            }
            MYSQL_TYPE_TIME => {
                let [sign, d0, d1, _, _, clock @ ..] = padded::<12>(rest)?;
                let microseconds = microseconds(u16::from_le_bytes([d0, d1]), clock);
                BinaryValue::Time { is_negative: sign == 1, microseconds }
            }
            MYSQL_TYPE_BIT => {
                let bytes = rest.checked_eat_lenenc_str()?.iter();
                BinaryValue::Unsigned(bytes.fold(0, |number, &byte| number << 8 | u64::from(byte)), 0)
            }
            _ if self.is_json => BinaryValue::Json(rest.checked_eat_lenenc_str()?),
            _ if self.is_binary => BinaryValue::Bytes(rest.checked_eat_lenenc_str()?),
            _ => BinaryValue::Text(rest.checked_eat_lenenc_str()?),
        })
    }
}

/// The bytes of a time, of which the server leaves out the last ones if they are zero.
fn padded<const N: usize>(rest: &mut ParseBuf<'_>) -> Option<[u8; N]> {
    let sent = rest.checked_eat_lenenc_str()?;
    let mut bytes = [0; N];
    bytes.get_mut(..sent.len())?.copy_from_slice(sent);
    Some(bytes)
}

fn microseconds(days: u16, [hour, minute, second, fraction @ ..]: [u8; 7]) -> u64 {
    let hours = u64::from(days) * 24 + u64::from(hour);
    ((hours * 60 + u64::from(minute)) * 60 + u64::from(second)) * 1_000_000 + u64::from(u32::from_le_bytes(fraction))
}

/// Calls `each` with the position and the value of each column.
#[inline]
pub(super) fn binary_row<'a>(
    packet: &'a [u8],
    columns: &[Column],
    mut each: impl FnMut(usize, BinaryValue<'a>),
) -> Option<()> {
    // The first two bits of the map of nulls are not used.
    let (nulls, values) = packet.strip_prefix(&[0])?.split_at_checked((columns.len() + 2).div_ceil(8))?;
    let mut rest = ParseBuf(values);
    for (n, column) in columns.iter().enumerate() {
        let is_null = nulls[(n + 2) / 8] & 1 << ((n + 2) % 8) != 0;
        each(n, if is_null { BinaryValue::Null } else { column.value(&mut rest)? });
    }
    rest.is_empty().then_some(())
}
