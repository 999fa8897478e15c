"""Bytes in any supported format, as records with line numbers."""

from harm_assets.datasets.formats.detect import read_records
from harm_assets.datasets.formats.files import find_files
from harm_assets.datasets.formats.source import Findings, Records, Source, sources
from harm_assets.datasets.formats.text import read_text

__all__ = ["Findings", "Records", "Source", "find_files", "read_records", "read_text", "sources"]
