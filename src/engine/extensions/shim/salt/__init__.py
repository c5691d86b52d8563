"""The parts of Salt's package that extensions commonly import, written for natron."""
