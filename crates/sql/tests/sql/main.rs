/// Runs each named function of a [`Site`](site::Site) against every database. Those after `not_on_mysql` need what
/// MySQL lacks, such as a deferred constraint.
macro_rules! on_all {
    ($($promise:ident),* $(,)? $(; not_on_mysql: $($other:ident),* $(,)?)?) => {
        on_all!(@module sqlite, cfg(test), $($promise)* $($($other)*)?);
        on_all!(@module postgres, ignore = "needs PostgreSQL", $($promise)* $($($other)*)?);
        on_all!(@module mysql, ignore = "needs MariaDB", $($promise)*);
    };
    (@module $database:ident, $attribute:meta, $($promise:ident)*) => {
        mod $database {
            $(#[test]
            #[$attribute]
            fn $promise() {
                super::$promise(&crate::site::Site::$database());
            })*
        }
    };
}

mod connections;
mod deletes;
mod inspection;
mod keys;
mod large_values;
mod mysql_server;
mod refusals;
mod sequences;
mod server_settings;
mod site;
mod source;
mod time_keys;
mod types;
mod undo;
mod unique_values;
mod writing;
