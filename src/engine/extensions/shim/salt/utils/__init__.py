"""Salt's helpers."""
