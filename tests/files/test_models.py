import io
import pickle
import struct
import zipfile

import numpy as np
import pytest

from imgsub.files.models import read_model, write_model

ARRAYS = {
    "basis": np.arange(600, dtype="f4").reshape(20, 30),
    "file": np.array(3),
    "none": np.ones(0),
}
LABELS = {"imgsub_kind": "toy", "imgsub_version": 1}


@pytest.fixture
def path(tmp_path):
    write_model(tmp_path / "m.npz", "toy", 2, ARRAYS)
    return tmp_path / "m.npz"


def test_arrays_come_back_and_numpy_reads_them_too(path):
    arrays, version = read_model(path, "toy", 3)
    assert version == 2
    np.testing.assert_equal(arrays, ARRAYS)
    assert arrays["basis"].dtype == "f4"
    assert arrays["basis"].flags.writeable
    with np.load(path) as stored:
        np.testing.assert_equal(dict(stored), ARRAYS | LABELS | {"imgsub_version": 2})


def test_a_failed_or_unwanted_write_leaves_the_file(path):
    before = path.read_bytes()
    with pytest.raises(FileExistsError):
        write_model(path, "toy", 1, {})
    with pytest.raises(ValueError, match="pickle"):
        write_model(path, "toy", 1, {"a": np.array([{}])}, overwrite=True)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_another_kind_or_a_newer_version_is_named(path):
    with pytest.raises(ValueError, match="a toy model, not a background model"):
        read_model(path, "background", 2)
    with pytest.raises(ValueError, match=r"version 2.* up to 1; upgrade"):
        read_model(path, "toy", 1)


def test_damage_is_noticed(path):
    data = path.read_bytes()
    middle = len(data) // 2
    for damaged in (data[:middle], data[:middle] + b"\xff" + data[middle + 1 :]):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            read_model(path, "toy", 2)


def test_foreign_files_and_pickles_are_refused(path):
    path.write_bytes(pickle.dumps(ARRAYS))
    with pytest.raises(ValueError, match="not an imgsub model"):
        read_model(path, "toy", 1)
    np.savez(path, a=np.ones(3))
    with pytest.raises(ValueError, match="not an imgsub model"):
        read_model(path, "toy", 1)
    np.savez(path, a=np.array([{}]), **LABELS)
    with pytest.raises(ValueError, match="pickled"):
        read_model(path, "toy", 1)


def test_absurd_sizes_are_refused_before_anything_is_allocated(path):
    header = io.BytesIO()
    declared = {"descr": "<f8", "fortran_order": False, "shape": (10**7, 10**7)}
    np.lib.format.write_array_header_1_0(header, declared)
    np.savez(path, **LABELS)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("a.npy", header.getvalue())
    with pytest.raises(ValueError, match="declares shape"):
        read_model(path, "toy", 1)

    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, 4 * 10**9)  # the unpacked size
    path.write_bytes(data)
    with pytest.raises(ValueError, match="far more than it holds"):
        read_model(path, "toy", 1)
