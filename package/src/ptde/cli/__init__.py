"""The `ptde` command: parse, run, and end every expected failure in one message."""

import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from ptde.cli.options import build_parser
from ptde.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = build_parser().parse_args(argv)
        with _console(args.quiet):
            # Imported here, so that --help and usage errors do not wait for numba and anndata.
            with _never_collected() if argv is None else nullcontext():
                from ptde.cli.run import run
            run(args)
    except InputError as error:
        return _fail(f"error: {error.wording.command}", 2)
    except MemoryError as error:
        return _fail(f"error: not enough memory. {error}", 1)
    except BrokenPipeError:
        # The reader, such as `head`, has left. Spare Python a second failure when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(f"error: {error}", 1)
    except KeyboardInterrupt:
        return _fail("interrupted", 130)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"ptde: {message}", file=sys.stderr)
    return status


@contextmanager
def _never_collected() -> Iterator[None]:
    """Hide what is imported from the garbage collector, which would take a fifth of a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _console(quiet: bool) -> Iterator[None]:
    """Send notices and warnings to standard error as plain lines."""
    if not sys.stderr.isatty():
        os.environ.setdefault("TQDM_MININTERVAL", "15")  # a log file keeps every update of a bar
    logger = logging.getLogger("ptde")
    handler, level = logging.StreamHandler(), logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.INFO)
    # A scheduler's SIGTERM cleans up as Ctrl-C does.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: logger.warning("warning: %s", message)
            # Repeated gene names are fine here, and anndata's advice is for Python users.
            warnings.filterwarnings("ignore", "(Variable|Observation) names are not unique")
            yield
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        logger.removeHandler(handler)
        logger.setLevel(level)
