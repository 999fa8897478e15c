"""Downloading public files once, with progress and a hash check."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

from harm_resources.errors import HarmError
from harm_resources.rows import digest
from harm_resources.store.files import atomic, sha256
from harm_resources.terminal import progress

log = logging.getLogger(__name__)


class DownloadError(HarmError):
    pass


@dataclass(frozen=True)
class Download:
    """A public file. `urls` are tried in order; a wrong hash is refused if `strict`, else reported."""

    name: str
    urls: tuple[str, ...]
    sha256: str | None = None
    strict: bool = True
    licence: str | None = None

    @property
    def path(self) -> Path:
        return cache_folder() / digest(self.urls[0])[:12] / self.name

    def fetch(self) -> Path:
        """The local copy, downloaded on first need."""
        if self.path.exists():
            self._check(self.path, str(self.path), f" Delete it, or replace it with {self.urls[0]}.")
            return self.path
        causes = ["HARM_ASSETS_OFFLINE is set"] if offline() else []
        for url in () if offline() else self.urls:
            try:
                self._download(_mirrored(url))
                return self.path
            except DownloadError as error:
                causes.append(str(error))
        raise DownloadError(
            f"Cannot download {self.name} ({'; '.join(causes)}). Get {self.urls[0]} and save it as {self.path}."
        )

    # Not pooch, which overwrites a file that was placed by hand and keeps a web page as the data. Both have tests:
    # test_a_file_placed_by_hand_is_checked and test_a_web_page_is_not_kept_as_the_file.
    def _download(self, url: str) -> None:
        import httpx

        with atomic(self.path) as temporary:
            try:
                with httpx.stream("GET", url, follow_redirects=True, timeout=30) as response:
                    if response.status_code != 200:
                        raise DownloadError(f"{url} answered {response.status_code}")
                    if response.headers.get("content-type", "").startswith("text/html"):
                        raise DownloadError(f"{url} answered with a web page")
                    size = int(response.headers.get("content-length", 0)) or None
                    with temporary.open("wb") as file, progress(f"Downloading {self.name}", size) as advance:
                        for chunk in response.iter_bytes():
                            advance(file.write(chunk))
            except httpx.HTTPError as error:
                raise DownloadError(f"{url}: {error}") from error
            self._check(temporary, url)
        if self.licence:
            log.warning("Downloaded %s. Licence: %s.", self.name, self.licence)

    def _check(self, file: Path, name: str, fix: str = "") -> None:
        if self.sha256 and (found := sha256(file)) != self.sha256:
            message = f"{name} has SHA-256 {found}, not the expected {self.sha256}"
            if self.strict:
                raise DownloadError(f"{message}.{fix}" if fix else message)
            log.warning("%s; figures may differ from published ones.", message)


def offline() -> bool:
    return os.environ.get("HARM_ASSETS_OFFLINE", "").lower() not in ("", "0", "false", "no")


def cache_folder() -> Path:
    """Where downloads are kept. All homes share it."""
    if folder := os.environ.get("HARM_ASSETS_CACHE"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "harm-assets"


def _mirrored(url: str) -> str:
    mirror = os.environ.get("HARM_ASSETS_MIRROR")
    return f"{mirror.rstrip('/')}/{url.split('://', 1)[1]}" if mirror else url
