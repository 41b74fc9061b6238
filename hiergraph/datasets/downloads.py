"""Fetching a dataset's files into its folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import pooch

from hiergraph.errors import InputError, warn
from hiergraph.io.files import replacing


class DownloadError(InputError):
    """A dataset's file is not in its folder and could not be fetched."""


@dataclass(frozen=True)
class Remote:
    """A file and its checksum where one is known: `sha256:...`, or `git:...` for the id of a git blob."""

    name: str
    url: str
    checksum: str | None = None

    def fetch(self, folder: Path) -> Path:
        """A download must match the checksum. A file that is there already is the user's choice."""
        path = folder / self.name
        if path.exists():
            if not self._matches(path):
                warn(f"{path} differs from the published file; delete it to download that one")
            return path
        advice = f"; fetch it yourself and save it as {path}"
        with replacing(path) as fresh:
            try:
                pooch.HTTPDownloader(progressbar=True, chunk_size=2**16)(self.url, str(fresh), None)
            except OSError as error:  # which the errors of requests are
                status = getattr(getattr(error, "response", None), "status_code", None)
                cause = f"HTTP {status}" if status else error.strerror or type(error).__name__
                raise DownloadError(f"could not download {self.url} ({cause}){advice}") from None
            with fresh.open("rb") as file:
                is_page = file.read(14).lower().startswith((b"<!doctype html", b"<html"))
            if is_page or not self._matches(fresh):
                raise DownloadError(f"{self.url} sent {'a web page' if is_page else 'a wrong checksum'}{advice}")
        return path

    def _matches(self, path: Path) -> bool:
        if self.checksum is None:
            return True
        kind, _, expected = self.checksum.partition(":")
        start = hashlib.sha1(b"blob %d\0" % path.stat().st_size) if kind == "git" else hashlib.new(kind)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: start).hexdigest() == expected
