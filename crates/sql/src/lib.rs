//! bydawn's SQL targets: SQLite and PostgreSQL.
