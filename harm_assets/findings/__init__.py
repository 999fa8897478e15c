"""What a scan or a diff found, as plain data. The command line and the Python interface both show it."""
