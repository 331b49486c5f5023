"""Everything that touches bpy. The window's code loads only when Blender enables the add-on."""


def register() -> None:
    from .ui import registration

    registration.register()


def unregister() -> None:
    from .ui import registration

    registration.unregister()
