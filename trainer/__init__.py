"""Data readers, translation, segmentation and the command line. Runs without Blender."""
