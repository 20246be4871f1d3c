from hmilkit.training.scratch import Scratch


def test_a_run_removes_abandoned_folders_and_spares_those_in_use(tmp_path):
    abandoned = tmp_path / "hmilkit-scratch-0123"
    with Scratch(tmp_path) as running:
        in_use = running.folder
        abandoned.mkdir()
        abandoned.with_suffix(".lock").touch()
        with Scratch(tmp_path):
            assert in_use.is_dir()
            assert not abandoned.exists()
    assert list(tmp_path.iterdir()) == []
