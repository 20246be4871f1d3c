from hmilkit.dataset.storage import Storage
from hmilkit.distributed.engine import HERE


def test_a_run_removes_abandoned_folders_and_spares_those_in_use(tmp_path):
    with Storage(HERE, tmp_path, None) as running:
        in_use = running.folder
        abandoned = in_use.with_name(f"{in_use.name}0")
        abandoned.mkdir()
        abandoned.with_suffix(".lock").touch()
        with Storage(HERE, tmp_path, None):
            assert in_use.is_dir()
            assert not abandoned.exists()
    assert list(tmp_path.iterdir()) == []
