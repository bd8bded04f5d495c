//! The readers, through the crate's public interface.

mod support;
mod xml;
mod xml_random;
