fn main() -> std::process::ExitCode {
    natron::payload_main()
}
