"""Lets `torchrun -m oysterforge.trainer ...` start the command line."""

from .cli import main

if __name__ == "__main__":
    main()
