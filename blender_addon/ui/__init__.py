"""The add-on in Blender's window: properties, panels, operators and overlays."""
