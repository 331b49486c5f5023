import numpy as np
import pytest

from oysterforge.trainer.data.tiling import blend, cover


@pytest.mark.parametrize("on_grid", [False, True])
def test_tiles_cover_any_picture_and_blend_back_into_it(on_grid):
    random = np.random.default_rng(0)
    for _ in range(50):
        picture = random.random((2, *random.integers(1, 200, 2)), np.float32)
        tiles, owners = cover(picture.shape[1:], 64, 16, on_grid=on_grid), np.zeros(picture.shape[1:], int)
        for tile in tiles:
            assert max(picture[0][tile.window].shape) <= 64
            owners[tuple(slice(int(span.start), int(span.stop)) for span in tile.core)] += 1
        assert (owners == 1).all()
        assert np.allclose(blend(tiles, (picture[:, *tile.window] for tile in tiles)), picture)


def test_sizes_are_in_pixels_of_the_enlarged_picture():
    left, right = cover((100, 400), 476, 112, scale=2, slack=8)
    assert (left.window, left.core) == (np.s_[0:100, 0:228], np.s_[0:100, 0:204])
    assert (right.window, right.core) == (np.s_[0:100, 172:400], np.s_[0:100, 196:400])
