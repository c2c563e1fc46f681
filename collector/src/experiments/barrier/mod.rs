//! `barrier`: threads each do a task and then meet, over and over. All but the last to come wait
//! with the loop under test.

mod experiment;
mod keys;
mod layout;
mod meeting;
mod stamps;

pub use experiment::Barrier;
