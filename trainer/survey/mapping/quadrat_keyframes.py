"""Photos of quadrats as keyframes: each is a segment of its own, and none is joined to another."""

from collections.abc import Mapping

from ..camera.geometry import Similarity
from ..camera.quadrats import checked_corners, corners_in
from ..footage import Photos
from ..progress import steps
from ..store.dives import COUNTED, NO_QUADRAT, Corners, DiveStore, Keyframe, TrackedFrame
from .registration import RegistrationImage


def add_quadrats(photos: Photos, store: DiveStore, clicked: Mapping[str, Corners]) -> None:
    """Clicked corners replace found ones. A blank or blurred quadrat is kept, since bare ground counts too."""
    shots = [shot for run in photos.runs(after=-1) for shot in run]
    given = {shot.name: checked_corners(clicked[shot.name], shot) for shot in shots if shot.name in clicked}
    known, numbers = store.quadrats(), {frame.name: frame.id for frame in store.keyframes()}
    new = [s for s in shots if s.name not in known or known[s.name] != given.get(s.name, known[s.name])]
    for shot in steps(new, photos.name, "finding the quadrats", "photo"):
        corners = given.get(shot.name) or corners_in(shot, store.camera)
        number = numbers.setdefault(shot.name, len(numbers)) if corners else None
        store.put_quadrat(shot.name, corners)
        store.add_frame(TrackedFrame(shot.time, shot.name, 1, COUNTED if corners else NO_QUADRAT, number))
        if number is not None:
            frame = Keyframe(number, shot.name, shot.time, shot.size, None, number, Similarity())
            store.put_keyframe(frame)
            store.add_pictures(frame, shot.rgb(), RegistrationImage.of(store.rectifier(frame), shot.grey()))
        store.commit()
