"""The readers of logs. Other packages import these base classes from `harm_assets.plugins`."""

from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.file import File

__all__ = ["Answer", "File", "Reader", "Verdict"]
