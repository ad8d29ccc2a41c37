"""The process that the `retrodict` command starts."""

import gc

from retrodict.cli import app


def main() -> None:
    # Imports make about a million objects that never die. Searching them for cycles, then and at exit, takes seconds.
    gc.set_threshold(200_000)
    try:
        app(prog_name="retrodict")
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
