fn main() -> std::process::ExitCode {
    clisbot::cli::main()
}
