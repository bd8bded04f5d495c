//! The HTTP and TLS layer of bydawn's connectors.
