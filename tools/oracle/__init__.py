"""Records how real Salt reads and prints things; see tools/record-salt."""
