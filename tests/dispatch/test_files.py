import errno
import os

import numpy as np
import pytest
from PIL import Image

from pydxml import ArgumentError
from pydxml.dispatch._files import write_file
from pydxml.dispatch._records import WriteFile


def write(target, values, dimensions=None, shape=None):
    write_file(WriteFile("x", target, dimensions), values.ravel().view("u1"), values.dtype, shape)
    return target


def test_raw_is_the_whole_buffer_in_new_folders(tmp_path):
    values = np.arange(6, dtype="i2")
    assert write(tmp_path / "né" / "値" / "x.dat", values, (2,)).read_bytes() == values.tobytes()


@pytest.mark.parametrize(
    ("dimensions", "shape", "expected"),
    [(None, None, [0, 1, 2, 3]), ((1, 3), None, [[0, 1, 2]]), ((4,), (2, 2), [[0, 1], [2, 3]]), (None, (), 0)],
)
def test_npy(tmp_path, dimensions, shape, expected):
    found = np.load(write(tmp_path / "x.NPY", np.arange(4, dtype="f2"), dimensions, shape))
    assert (found.dtype, found.tolist()) == ("f2", expected)


def test_images_are_clamped_and_truncated(tmp_path):
    values = np.array([-1, 0.5, 2, np.nan, 0.999, np.inf], "f4")
    for dimensions, pixels in [((1, 3, 1, 2), [[[0, 255, 254], [127, 0, 255]]]), ((1, 1, 2), [[0], [127]])]:
        with Image.open(write(tmp_path / "x.png", values, dimensions)) as image:
            assert np.asarray(image).tolist() == pixels


@pytest.mark.parametrize(("name", "kind", "mode"), [("x.png", "PNG", "RGBA"), ("x.jpg", "JPEG", "RGB")])
def test_four_channels(tmp_path, name, kind, mode):
    with Image.open(write(tmp_path / name, np.ones(24, "f2"), (1, 4, 2, 3))) as image:
        assert (image.format, image.mode, image.size, np.asarray(image).min()) == (kind, mode, (3, 2), 255)


@pytest.mark.parametrize(
    ("dtype", "dimensions", "message"),
    [("u1", (1, 1, 2, 2), "FLOAT32 or FLOAT16"), ("f4", (1, 2, 2, 1), "1, 3 or 4"), ("f4", None, "has none")],
)
def test_what_is_no_image_is_refused(tmp_path, dtype, dimensions, message):
    with pytest.raises(ArgumentError, match=message):
        write(tmp_path / "x.png", np.zeros(4, dtype), dimensions)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["x.dat", "x.npy", "x.png"])
def test_a_failed_write_leaves_the_old_file_whole(tmp_path, monkeypatch, name):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (target := tmp_path / name).write_bytes(b"old")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            write(target, np.ones(4, "f4"), (1, 1, 2, 2))
    assert (list(tmp_path.iterdir()), target.read_bytes()) == ([target], b"old")
    assert write(target, np.ones(4, "f4"), (1, 1, 2, 2)).read_bytes() != b"old"


def test_a_folder_in_the_way_is_named(tmp_path):
    (target := tmp_path / "x.dat").mkdir()
    with pytest.raises(OSError, match=r"x\.dat"):
        write(target, np.ones(4, "f4"))
    assert list(tmp_path.iterdir()) == [target]
