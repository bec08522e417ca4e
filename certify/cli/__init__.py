"""The `certify` command. It parses and prints; numpy and the rest load only once a command runs."""

import atexit
import gc
import signal
import sys
import threading

from certify.cli.commands import app
from certify.cli.output import Exit, complain, status_of
from certify.errors import CertifyError

OWN_OPTIONS = {"--help", "-h", "--version", "--install-completion", "--show-completion"}


def main(arguments: list[str] | None = None) -> None:
    """Without a command's name, the arguments are those of `run`."""
    arguments = sys.argv[1:] if arguments is None else arguments
    known = {command.name for command in app.registered_commands} | OWN_OPTIONS
    if arguments and arguments[0] not in known:
        arguments = ["run", *arguments]
    atexit.register(gc.freeze)  # the last collection, over all that scipy and torch hold, would only delay the exit
    if threading.current_thread() is threading.main_thread() and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(
            signal.SIGTERM, signal.default_int_handler
        )  # schedulers and containers send it in place of Ctrl-C
    try:
        app(arguments, prog_name="certify")
    except CertifyError as error:
        complain(error)
        sys.exit(status_of(error))
    except MemoryError:
        complain("there is not enough memory")
        sys.exit(Exit.UNUSABLE)
