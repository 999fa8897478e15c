"""Where models run. Importing this package imports no engine."""
