//! turbostat beside a run.
