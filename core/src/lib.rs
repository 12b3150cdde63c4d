//! What two or more proofrun binaries share.
