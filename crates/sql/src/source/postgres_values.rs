//! Reads PostgreSQL's values in its binary forms, which cost the server least and depend on none of its settings.

use tokio_postgres::types::{Kind, Type};

use super::lines::{Day, Lines};

const MICROSECONDS_A_DAY: i64 = 86_400_000_000;

/// Writes one value. `None` if the bytes are not of the form that its type has.
pub type Decoder = fn(&[u8], &mut Lines) -> Option<()>;

/// How a column is read, and the expression of `column` that the server must send if that is not the column itself.
pub fn decoder(of: &Type, column: &str) -> (Decoder, Option<String>) {
    let direct: Decoder = match *of {
        Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::NAME => text,
        Type::BOOL => |bytes, out| bytes.first().map(|&byte| out.boolean(byte != 0)),
        Type::INT2 => |bytes, out| sized(bytes).map(|it| out.integer(i16::from_be_bytes(it).into())),
        Type::INT4 => |bytes, out| sized(bytes).map(|it| out.integer(i32::from_be_bytes(it).into())),
        Type::INT8 => |bytes, out| sized(bytes).map(|it| out.integer(i64::from_be_bytes(it))),
        Type::FLOAT4 => |bytes, out| sized(bytes).map(|it| out.float(f32::from_be_bytes(it))),
        Type::FLOAT8 => |bytes, out| sized(bytes).map(|it| out.float(f64::from_be_bytes(it))),
        Type::NUMERIC => numeric,
        Type::DATE => date,
        Type::TIMESTAMP => |bytes, out| timestamp(bytes, "", out),
        Type::TIMESTAMPTZ => |bytes, out| timestamp(bytes, "Z", out),
        Type::UUID => uuid,
        Type::BYTEA => binary,
        Type::JSON => json,
        Type::JSONB => |bytes, out| json(bytes.strip_prefix(&[1])?, out),
        // The server would spell money by its locale.
        Type::MONEY => return (numeric, Some(format!("{column}::numeric"))),
        Type::MONEY_ARRAY => return (json, Some(format!("to_json({column}::numeric[])"))),
        _ if *of == Type::RECORD
            || *of == Type::RECORD_ARRAY
            || matches!(of.kind(), Kind::Array(_) | Kind::Composite(_)) =>
        {
            return (json, Some(format!("to_json({column})")));
        }
        // A cast to text may spell a value otherwise than the type itself does, as it adds `/32` to an `inet`.
        _ => return (text, Some(format!("CASE WHEN {column} IS NOT NULL THEN concat({column}) END"))),
    };
    (direct, None)
}

fn sized<const N: usize>(bytes: &[u8]) -> Option<[u8; N]> {
    bytes.try_into().ok()
}

fn text(bytes: &[u8], out: &mut Lines) -> Option<()> {
    out.text(bytes);
    Some(())
}

fn binary(bytes: &[u8], out: &mut Lines) -> Option<()> {
    out.binary(bytes);
    Some(())
}

fn json(bytes: &[u8], out: &mut Lines) -> Option<()> {
    out.json(bytes);
    Some(())
}

fn uuid(bytes: &[u8], out: &mut Lines) -> Option<()> {
    let bytes: [u8; 16] = sized(bytes)?;
    for (before, group) in [(b"\"", 0..4), (b"-", 4..6), (b"-", 6..8), (b"-", 8..10), (b"-", 10..16)] {
        out.hex(before, &bytes[group]);
    }
    out.raw(b"\"");
    Some(())
}

/// The form is a count, the power of the first group, a sign, the decimal places, and then groups of four digits.
fn numeric(bytes: &[u8], out: &mut Lines) -> Option<()> {
    let ([_, power, sign, places], groups) = bytes.as_chunks::<2>().0.split_first_chunk()?;
    match u16::from_be_bytes(*sign) {
        0 => {}
        0x4000 => out.raw(b"-"),
        0xc000 => return text(b"NaN", out),
        0xd000 => return text(b"Infinity", out),
        0xf000 => return text(b"-Infinity", out),
        _ => return None,
    }
    let highest = i32::from(i16::from_be_bytes(*power));
    let group = |power: i32| {
        let found = usize::try_from(highest - power).ok().and_then(|n| groups.get(n));
        found.map_or(0, |group| u64::from(u16::from_be_bytes(*group)))
    };
    for power in (0..=highest.max(0)).rev() {
        out.digits(group(power), if power < highest { 4 } else { 1 });
    }
    let places = u16::from_be_bytes(*places);
    if places > 0 {
        out.raw(b".");
    }
    for n in 0..places.div_ceil(4) {
        let width = (places - 4 * n).min(4);
        out.digits(group(-1 - i32::from(n)) / 10_u64.pow((4 - width).into()), width.into());
    }
    Some(())
}

fn date(bytes: &[u8], out: &mut Lines) -> Option<()> {
    match i32::from_be_bytes(sized(bytes)?) {
        i32::MAX => out.text(b"infinity"),
        i32::MIN => out.text(b"-infinity"),
        days => write_time(days.into(), None, "", out),
    }
    Some(())
}

fn timestamp(bytes: &[u8], zone: &str, out: &mut Lines) -> Option<()> {
    match i64::from_be_bytes(sized(bytes)?) {
        i64::MAX => out.text(b"infinity"),
        i64::MIN => out.text(b"-infinity"),
        count => {
            let clock = count.rem_euclid(MICROSECONDS_A_DAY).unsigned_abs();
            write_time(count.div_euclid(MICROSECONDS_A_DAY), Some(clock), zone, out);
        }
    }
    Some(())
}

/// `days` count from the year 2000. The server's years go far past jiff's, but the calendar repeats every 400 of them.
fn write_time(days: i64, clock: Option<u64>, zone: &str, out: &mut Lines) {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let within_cycle = jiff::SignedDuration::from_hours(24 * days.rem_euclid(DAYS_IN_400_YEARS));
    let date = jiff::civil::date(2000, 1, 1).saturating_add(within_cycle);
    let year = i64::from(date.year()) + 400 * days.div_euclid(DAYS_IN_400_YEARS);
    let day = |year: i64| Day { year: year as u32, month: date.month() as u32, day: date.day() as u32 };
    if year > 0 {
        out.time(day(year), clock, zone);
    } else {
        out.time(day(1 - year), clock, &format!("{zone} BC"));
    }
}
