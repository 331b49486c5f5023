import numpy as np
import pytest

from oysterforge.blender_addon.pictures import write_picture
from oysterforge.blender_addon.ui import viewer
from oysterforge.shared.dataset import DatasetFolder
from oysterforge.shared.files import write_json


def add_frame(folder, name, grey, photo=None):
    """Plain grey, with one oyster. Given a photo's path, it is stored as a prediction is."""
    folder.format.write(folder.record, {})
    write_picture(photo or folder.image(name), np.full((20, 30 + grey, 3), grey, np.uint8))
    instances = np.zeros((20, 30 + grey), np.uint16)
    instances[2:6, 3:9] = 300
    write_picture(folder.instances(name), instances)
    write_json(folder.frame(name), {"image": str(photo)} if photo else {})


@pytest.fixture
def folder(tmp_path):
    folder = DatasetFolder(tmp_path / "Austernbänke")
    for grey in (1, 2, 10):
        add_frame(folder, f"frame{grey}", grey)
    return folder


def test_stepping_goes_in_order_wraps_and_finds_new_frames(ops, folder, shown_pixels):
    ops.browse(directory=str(folder.root / "images"))
    add_frame(folder, "frame11", 11)
    greys = []
    for by in (0, 1, 1, 1, 1, -1):
        ops.step(by=by)
        greys.append(shown_pixels("IMAGE").max())
    assert greys == [1, 2, 10, 11, 1, 11]
    ops.go_to(number=2)
    assert viewer.shown.caption == "frame2: 1 oyster"
    assert shown_pixels("MASK")[2:6, 3:9].all()


def test_predictions_are_shown_over_their_photos(ops, tmp_path, shown_pixels):
    folder, photo = DatasetFolder(tmp_path / "predicted"), tmp_path / "dive/photo.png"
    add_frame(folder, "dive/photo", 77, photo)
    ops.browse(directory=str(folder.root))
    assert (shown_pixels("IMAGE") == 77).all()
    photo.unlink()
    with pytest.raises(RuntimeError, match=r"photo\.png is missing"):
        ops.step()


def test_a_broken_frame_is_named_and_can_be_stepped_over(ops, folder, shown_pixels):
    folder.image("frame2").write_text("not a picture")
    ops.browse(directory=str(folder.root))
    with pytest.raises(RuntimeError, match=r"frame2\.png"):
        ops.step()
    ops.step()
    assert shown_pixels("IMAGE").max() == 10


def test_a_folder_without_frames_is_refused(ops, tmp_path):
    with pytest.raises(RuntimeError, match="no finished frame"):
        ops.browse(directory=str(tmp_path))
