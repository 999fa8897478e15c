"""Reads a file in any supported format into records with line numbers."""

from harm_assets.ingest.formats.detect import read_records
from harm_assets.ingest.formats.search import find_files
from harm_assets.ingest.formats.source import Diagnostics, Records, Source, sources

__all__ = ["Diagnostics", "Records", "Source", "find_files", "read_records", "sources"]
