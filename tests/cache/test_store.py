import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from e2e.cache.store import Store, key_of
from e2e.errors import UserError

KEY = key_of("a")


@pytest.fixture
def store(tmp_path):
    return Store.open(tmp_path, 10_000 / 2**30)


@pytest.mark.parametrize("damage", [lambda d: d[:-1], lambda d: d[:-1] + b"?", lambda d: b""])
def test_a_damaged_entry_is_missing_until_it_is_written_again(store, damage):
    store.write(KEY, b"value")
    path = store.folder / KEY
    path.write_bytes(damage(path.read_bytes()))
    assert store.read(KEY) is None
    store.write(KEY, b"value")
    assert store.read(KEY) == b"value"


def test_an_entry_under_another_name_is_not_believed(store):
    store.write(KEY, b"value")
    (store.folder / KEY).rename(store.folder / key_of("b"))
    assert store.read(key_of("b")) is None


def test_the_size_is_bounded_and_what_is_in_use_stays(store):
    (store.folder / "notes.txt").write_text("not ours")
    store.write(KEY, b"in use")
    for number in range(40):
        store.write(key_of(number), bytes(1000))
        os.utime(store.folder / key_of(number), (number, number))
    assert sum(file.stat().st_size for file in store.folder.iterdir()) <= store.limit_bytes + 8
    assert (store.read(KEY), store.read(key_of(0))) == (b"in use", None)
    assert (store.folder / "notes.txt").exists()


def test_what_a_killed_writer_left_is_never_read_and_is_cleared(store):
    draft = store.folder / f".draft-123-{KEY}"
    draft.write_bytes(b"half")
    os.utime(draft, (0, 0))
    assert store.read(KEY) is None
    store.prune()
    assert not draft.exists()


def test_concurrent_writers_never_show_half_an_entry(tmp_path):
    store = Store.open(tmp_path, 1)
    values = [bytes([number]) * 300_000 for number in range(60)]
    store.write(KEY, values[0])
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        writes = [pool.submit(store.write, KEY, value) for value in values]
        while not all(write.done() for write in writes):
            assert store.read(KEY) in values
    assert [write.result() for write in writes] == [None] * len(values)


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=r"cannot keep a cache in .*file"):
        Store.open(tmp_path / "file", 1)
