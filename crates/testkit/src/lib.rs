//! Servers, fakes and shared suites for bydawn's tests.
