//! Energy meters.
