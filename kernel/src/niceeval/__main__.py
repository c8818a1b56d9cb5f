"""The `niceeval` program."""

import gc


def main() -> None:
    # Importing makes a great many objects and next to no garbage.
    gc.disable()
    from niceeval._cli.main import run

    run()


if __name__ == "__main__":
    main()
