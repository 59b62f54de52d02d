fn main() -> std::process::ExitCode {
    hearthgate::cli::main()
}
