"""The config file, `harm.yaml`."""
