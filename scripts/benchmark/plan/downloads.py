"""The files that a config's data sets need from the network."""

import hashlib
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from benchmark.plan import plugins
from benchmark.plan.entries import DatasetEntry


@dataclass(frozen=True)
class Download:
    url: str
    checksum: str

    @property
    def key(self) -> str:
        """A name for the file, which data sets share if they need the same one."""
        return hashlib.sha256(self.checksum.encode()).hexdigest()[:16]

    def address(self, mirror: str | None) -> str:
        name = PurePosixPath(urlsplit(self.url).path).name
        return f"{mirror.rstrip('/')}/{name}" if mirror else self.url


def needed_by(entry: DatasetEntry) -> list[Download]:
    if entry.url and entry.checksum:
        return [Download(entry.url, entry.checksum)]
    loader = entry.loader and plugins.load(plugins.locate("loader", entry.loader), "load")
    return [Download(*pair) for pair in getattr(loader, "DOWNLOADS", {}).items()]
