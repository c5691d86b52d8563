"""Salt's outputters."""
