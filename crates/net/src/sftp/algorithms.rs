//! The algorithms that are offered to a server.

use bydawn_core::Error;
use russh::{Preferred, cipher, kex, mac};

const MORE_KEY_EXCHANGES: [kex::Name; 5] =
    [kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521, kex::DH_G16_SHA512, kex::DH_G18_SHA512];
const LEGACY_KEY_EXCHANGES: [kex::Name; 3] = [kex::DH_G14_SHA1, kex::DH_GEX_SHA1, kex::DH_G1_SHA1];
const LEGACY_CIPHERS: [cipher::Name; 3] = [cipher::AES_256_CBC, cipher::AES_192_CBC, cipher::AES_128_CBC];
const LEGACY_MACS: [mac::Name; 2] = [mac::HMAC_SHA1_ETM, mac::HMAC_SHA1];

/// The library's own choice, then the others that OpenSSH offers by default, and then, if asked for, the old ones.
pub fn preferred(with_legacy: bool) -> Preferred {
    let mut preferred = Preferred::DEFAULT;
    preferred.kex.to_mut().extend(MORE_KEY_EXCHANGES);
    preferred.cipher.to_mut().push(cipher::AES_128_GCM);
    if with_legacy {
        preferred.kex.to_mut().extend(LEGACY_KEY_EXCHANGES);
        preferred.cipher.to_mut().extend(LEGACY_CIPHERS);
        preferred.mac.to_mut().extend(LEGACY_MACS);
    }
    preferred
}

/// The error for a server that offers only `theirs`, none of which was offered to it.
pub fn none_in_common(theirs: &[String]) -> Error {
    let is_extension = |name: &&str| name.starts_with("ext-info-") || name.starts_with("kex-strict-");
    let theirs: Vec<&str> = theirs.iter().map(String::as_str).filter(|name| !is_extension(name)).collect();
    let listed = theirs.join(", ");
    let error = Error::lasting(format!("the server offers only {}", bydawn_core::shorten(&listed, 500)));
    let key_exchanges = LEGACY_KEY_EXCHANGES.iter().map(AsRef::<str>::as_ref);
    let mut legacy =
        key_exchanges.chain(LEGACY_CIPHERS.iter().map(AsRef::as_ref)).chain(LEGACY_MACS.iter().map(AsRef::as_ref));
    if legacy.any(|name| theirs.contains(&name)) {
        error
            .with_hint("That is no longer thought safe. If its owner cannot offer more, set `legacy_algorithms = true`")
    } else {
        error.with_hint("bydawn has none of these. Ask its owner to also offer what OpenSSH offers by default")
    }
}
