//! The binary, used as its users use it.
#![cfg(unix)]

mod crashes;
mod crm;
mod csv_forms;
mod deactivation;
mod hostile;
mod mishaps;
mod nights;
mod pim;
mod record_apis;
mod reruns;
mod review;
mod secrets;
mod shop;
mod site;
