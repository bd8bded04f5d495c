/// Runs each named function of a [`Site`](site::Site) against both databases.
macro_rules! on_both {
    ($($promise:ident),* $(,)?) => {
        mod sqlite {
            $(#[test]
            fn $promise() {
                super::$promise(&crate::site::Site::sqlite());
            })*
        }
        mod postgres {
            $(#[test]
            #[ignore = "needs PostgreSQL"]
            fn $promise() {
                super::$promise(&crate::site::Site::postgres());
            })*
        }
    };
}

mod connections;
mod deletes;
mod inspection;
mod keys;
mod large_values;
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
