//! What the host is.
