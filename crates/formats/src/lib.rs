//! bydawn's streaming readers: XML, CSV, JSON and xlsx.
