fn main() -> std::process::ExitCode {
    spinwatt::commands::main(spinwatt::experiments::ALL)
}
