//! The binary, used as its users use it.
#![cfg(unix)]

mod backups;
mod clocks;
mod console;
mod crashes;
mod crm;
mod csv_forms;
mod cut_links;
mod deactivation;
mod disks;
mod drafting;
mod fixtures;
mod hostile;
mod limits;
mod mail;
mod manual;
mod messages;
mod mishaps;
mod moves;
mod nights;
mod pim;
mod power_cuts;
mod record_apis;
mod reference;
mod reruns;
mod retention;
mod review;
mod secrets;
mod serve;
mod shared_state;
mod shop;
mod site;
mod takeovers;
mod upgrades;
