fn main() -> std::process::ExitCode {
    natron::main()
}
