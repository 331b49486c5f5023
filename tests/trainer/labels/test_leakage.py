import cv2
import numpy as np
import pytest

from oysterforge.shared.errors import UserError
from oysterforge.trainer.data.images import find_images, read_image
from oysterforge.trainer.labels.leakage import find_copies, refuse_overlap

COPIES = {
    "saved again": lambda image: image,
    "stretched": lambda image: cv2.resize(image, (416, 416)),
    "halved": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "mirrored": lambda image: image[:, ::-1].copy(),
    "turned": lambda image: np.rot90(image).copy(),
    "darker": lambda image: (image * 0.8).astype(np.uint8),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_is_refused_by_name(put, texture, kind):
    test = [put(f"test{seed}.png", texture(240, 320, seed)) for seed in range(3)]
    other = put("other.jpg", texture(240, 320, seed=9))
    refuse_overlap([other], test)
    with pytest.raises(UserError, match=r"copy\.jpg is .*test1\.png"):
        refuse_overlap([other, put("copy.jpg", COPIES[kind](texture(240, 320, 1)), quality=60)], test)


@pytest.mark.parametrize("kind", COPIES)
def test_copies_of_real_turbid_frames_are_found(put, real_data, kind):
    originals = list(find_images(real_data / "oysters/train").values())[::6]
    copies = [put(f"{path.stem}.jpg", COPIES[kind](read_image(path)), quality=70) for path in originals]
    assert [copy for copy, _ in find_copies(copies, originals)] == copies


@pytest.mark.parametrize("noise", [0, 3])
def test_different_featureless_frames_are_no_copies_even_with_the_same_burnt_in_text(put, noise):
    def open_water(seed):
        glow = 60 + 3 * seed + 50 * np.outer(np.hanning(240), np.hanning(320))
        grey = (glow + np.random.default_rng(seed).normal(0, noise, glow.shape)).astype(np.uint8)
        return put(f"{seed}.jpg", cv2.putText(grey, "DEPTH 3.2 m  HDG 270", (5, 25), 0, 0.8, 255, 2))

    frames = [open_water(seed) for seed in range(6)]
    assert not find_copies(frames[:3], frames[3:])
    assert find_copies([put("renamed.jpg", frames[0].read_bytes())], frames)
