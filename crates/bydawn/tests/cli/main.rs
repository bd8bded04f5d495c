//! The binary, used as its users use it.

mod site;
