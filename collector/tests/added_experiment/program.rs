//! spinwatt with one more experiment: all that it takes is a module and an entry in the list.

mod countdown;

fn main() -> std::process::ExitCode {
    spinwatt::commands::main(&[spinwatt::experiments::ALL, &[&countdown::Countdown]].concat())
}
