# SPDX-License-Identifier: MIT
import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, tmp_path_factory, monkeypatch):
    """Each test has a working folder and a stream directory of its own."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FRAMELANE_DIR", str(tmp_path_factory.mktemp("s")))
