//! The binary, used as its users use it.
#![cfg(unix)]

mod console;
mod crashes;
mod crm;
mod csv_forms;
mod deactivation;
mod drafting;
mod hostile;
mod mail;
mod manual;
mod messages;
mod mishaps;
mod nights;
mod pim;
mod record_apis;
mod reference;
mod reruns;
mod retention;
mod review;
mod secrets;
mod serve;
mod shop;
mod site;
mod upgrades;
