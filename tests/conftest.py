import locale
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import nbspam
from nbspam.bayes.counting import vocabulary_of
from nbspam.system import WINDOWS
from tests.wine import unix_only

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_corpus"
NBSPAM = str(Path(sys.executable).with_name("nbspam.exe" if WINDOWS else "nbspam"))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

collect_ignore_glob = unix_only.FILES if WINDOWS else []


def pytest_collection_modifyitems(items):
    for item in items if WINDOWS else ():
        if reason := unix_only.reason(item.nodeid):
            item.add_marker(pytest.mark.skip(reason))


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    """No test can reach the user's own model, accounts or keyring."""
    for name in ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_LOCAL_APPDATA", "WIN_PD_OVERRIDE_APPDATA"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.delenv("NBSPAM_MODEL", raising=False)
    monkeypatch.delenv("NBSPAM_BASE", raising=False)
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("LANGUAGE", "en")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def samples():
    return SAMPLES


@pytest.fixture(scope="session")
def executable():
    return NBSPAM


@pytest.fixture(scope="session")
def spam():
    return (SAMPLES / "spam" / "zh-invoice-offer.eml").read_bytes()


@pytest.fixture(scope="session")
def ham():
    return (SAMPLES / "ham" / "en-team-lunch.eml").read_bytes()


@pytest.fixture(scope="session")
def sample_model(tmp_path_factory):
    """Trained on sample_corpus/ and shared between tests, so it must not be changed."""
    path = tmp_path_factory.mktemp("shared") / "model.npz"
    nbspam.train(SAMPLES, model=path)
    return path


@pytest.fixture
def model(sample_model, tmp_path):
    """A copy of the sample model for one test to change."""
    path = tmp_path / "model.npz"
    path.write_bytes(sample_model.read_bytes())
    path.chmod(0o600)
    return path


def as_text(output, environment):
    encoding = locale.getencoding() if WINDOWS and "PYTHONUTF8" not in environment else "utf-8"
    return output.decode(encoding, "replace").replace(os.linesep, "\n")


@pytest.fixture(scope="session")
def cli():
    """Run the installed command, and check its exit code unless `code` is None."""

    def run(*arguments, stdin=b"", code=0, **options):
        data = stdin.encode() if isinstance(stdin, str) else stdin
        command = [NBSPAM, *map(os.fspath, arguments)]
        done = subprocess.run(command, input=data, capture_output=True, timeout=120, **options)
        done.out, done.err = (as_text(output, options.get("env", {})) for output in (done.stdout, done.stderr))
        assert code is None or done.returncode == code, done.err
        return done

    return run


@pytest.fixture
def table(tmp_path):
    """Write (label, text) rows as a TSV file."""

    def write(rows, name="rows.tsv"):
        path = tmp_path / name
        path.write_text("".join(f"{label}\t{text}\n" for label, text in rows), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def counted():
    """A model's classes, the counts of each of its tokens over all layers, and its parameters."""

    def read(path):
        model = nbspam.load(path)
        names = {}
        for layer in model.counts.layers:
            names |= dict(zip(layer.keys.tolist(), vocabulary_of(layer).names(), strict=True))
        counts = model.counts.of_many(np.array(list(names), np.uint64)).T.tolist()
        tokens = {name: row for name, row in zip(names.values(), counts, strict=True) if any(row)}
        return model.classes, tokens, model.counts.parameters

    return read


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


@pytest.fixture(scope="session")
def unsure(sample_model):
    """A mail whose probability of spam lies well between the two bars."""
    words = " ".join(path.read_text(encoding="utf-8") for path in sorted(SAMPLES.glob("spam/en-*"))).split()
    texts = (" ".join(words[start : start + 20]) for start in range(0, len(words), 9))
    mails, model = (f"Subject: Hello\n\n{text}\n".encode() for text in texts), nbspam.load(sample_model)
    return next(mail for mail in mails if 0.95 < model.classify(mail).probability < 0.975)
