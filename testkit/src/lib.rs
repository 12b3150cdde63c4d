//! Fakes and a harness for testing the binaries from outside. Imports no product type.
