//! bydawn's job file, parsed into checked types.
