"""Grow labelled oyster reefs in Blender, train a segmenter on them, and count oysters in real footage."""
