"""What Blender and the trainer both need. Standard library and numpy only."""
