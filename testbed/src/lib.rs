//! Meters of known power.
