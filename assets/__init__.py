"""Presets and other data files that ship with the product."""
