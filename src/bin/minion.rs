fn main() -> std::process::ExitCode {
    natron::minion_main()
}
