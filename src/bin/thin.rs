fn main() -> std::process::ExitCode {
    natron::thin_main()
}
