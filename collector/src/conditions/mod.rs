//! What explains a result.
