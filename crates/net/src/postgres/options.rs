//! The options of libpq's URLs that the client library does not know, or knows by other names.

/// What to do with one option of a URL.
#[derive(Debug, PartialEq, Eq)]
pub enum Handling {
    /// The client library takes it as it is, or says that it is unknown.
    PassOn,
    /// The client library takes it in this spelling.
    Respell(String),
    /// It changes nothing about bydawn's connections.
    Ignore,
}

/// Refuses an option that asks for something which would not be done. No message quotes the value, which may be secret.
pub fn handling(name: &str, value: &str) -> Result<Handling, String> {
    let unsupported = |advice: &str| Err(format!("the URL's option `{name}` is not supported; {advice}"));
    Ok(match (name, value) {
        ("keepalives_count", _) => Handling::Respell(format!("keepalives_retries={}", encoded(value))),
        ("target_session_attrs", "primary") => Handling::Respell("target_session_attrs=read-write".into()),
        ("target_session_attrs", "standby") => Handling::Respell("target_session_attrs=read-only".into()),
        ("target_session_attrs", "prefer-standby") => Handling::Ignore,
        // Text always travels as UTF-8, and the server converts it.
        ("client_encoding" | "fallback_application_name" | "sslcompression", _) => Handling::Ignore,
        ("gssencmode", "disable" | "prefer") | ("krbsrvname" | "gsslib" | "gssdelegation", _) => Handling::Ignore,
        ("replication", "0" | "false" | "off" | "no") => Handling::Ignore,
        // Supabase and Prisma put these into the URLs that they hand out.
        ("supa" | "pgbouncer" | "connection_limit" | "pool_timeout" | "statement_cache_size", _) => Handling::Ignore,
        ("schema" | "currentSchema", _) => {
            return unsupported("name the schema with each table, as in `shop.products`");
        }
        ("gssencmode", _) => return unsupported("it can only be `disable` or `prefer`, so encrypt with `sslmode`"),
        ("passfile" | "service", _) => return unsupported("put what that file says into the URL"),
        ("sslpassword", _) => return unsupported("take the passphrase off the key with `openssl pkey`"),
        ("sslcrl" | "sslcrldir" | "sslcertmode" | "require_auth" | "requirepeer" | "replication", _) => {
            return unsupported("leave it out if you can do without what it asks for");
        }
        _ => Handling::PassOn,
    })
}

fn encoded(value: &str) -> impl std::fmt::Display {
    percent_encoding::utf8_percent_encode(value, percent_encoding::NON_ALPHANUMERIC)
}
