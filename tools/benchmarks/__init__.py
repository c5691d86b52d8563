"""The code of tools/bench. Each file in suites/ is one suite."""
