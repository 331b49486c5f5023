"""One module for each command. Its `add_parser` sets `handler`, which alone imports the heavy libraries."""
