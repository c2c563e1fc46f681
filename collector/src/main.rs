fn main() -> std::process::ExitCode {
    spinwatt::cli::main()
}
