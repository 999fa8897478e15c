"""Importing this loads the modules that Dagster imports only once an instance is opened."""

import gc
from tempfile import TemporaryDirectory

import dagster as dg

with TemporaryDirectory() as folder:
    dg.DagsterInstance.local_temp(folder, overrides={"telemetry": {"enabled": False}}).dispose()
gc.freeze()
