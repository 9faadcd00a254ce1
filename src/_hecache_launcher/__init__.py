"""Starts the `hecache` command.

Importing hecache imports pandas, to register `.he`, and that takes most of a second. This module is
outside the package so that help can do without it, and so that Ctrl-C meanwhile is quiet.
"""

import importlib.util
import signal
import sys

_ONLY_PRINTING = {"-h", "--help", "--version"}


def main() -> None:
    try:
        # After another option, as in `--null -h`, it may be a value.
        options = [each for each in sys.argv[1:] if each.startswith("-")]
        if len(sys.argv) == 1 or (options and options[0] in _ONLY_PRINTING):
            spec = importlib.util.find_spec("hecache")
            assert spec is not None
            # The package's modules can now be found, though its __init__.py has not run.
            sys.modules.setdefault("hecache", importlib.util.module_from_spec(spec))
        from hecache import _cli

        _cli.main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
