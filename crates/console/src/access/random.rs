use bydawn_core::{Error, Result};

/// Bytes from the system's secure generator.
pub fn random() -> Result<[u8; 32]> {
    let bytes = ring::rand::generate(&ring::rand::SystemRandom::new());
    Ok(bytes.map_err(|_| Error::lasting("the system gives no random numbers"))?.expose())
}
