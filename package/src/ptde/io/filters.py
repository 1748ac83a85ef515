"""HDF5 compression that h5py does not come with, such as zstd and Blosc."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import h5py

from ptde.errors import ReadError


@contextmanager
def extra_filters(path: Path, file: h5py.File) -> Iterator[None]:
    """Use hdf5plugin if it is installed, and name it if reading fails for lack of a filter."""
    with suppress(ImportError):
        import hdf5plugin  # noqa: F401  (importing it registers its filters)
    try:
        yield
    except ReadError as error:
        lacking = None
        with suppress(Exception):  # the file may be damaged, which `error` says already
            lacking = file.visititems(_lacking_filter)
        if lacking is None:
            raise
        raise ReadError(
            f"{path} is compressed with HDF5 filter {lacking}, which is not installed. For zstd, "
            "Blosc or LZ4, run `pip install hdf5plugin`. Or save the file with gzip compression."
        ) from error


def _lacking_filter(_: str, item: object) -> int | None:
    if not isinstance(item, h5py.Dataset):
        return None
    settings = item.id.get_create_plist()
    codes = (settings.get_filter(at)[0] for at in range(settings.get_nfilters()))
    return next((code for code in codes if not h5py.h5z.filter_avail(code)), None)
