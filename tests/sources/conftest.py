import pytest


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """Write files, given as {path: text or bytes}, under an empty working folder."""
    monkeypatch.chdir(tmp_path)

    def write(files):
        for name, content in files.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    return write
