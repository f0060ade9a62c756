"""One module per command. Its `run_command` returns the exit status."""
