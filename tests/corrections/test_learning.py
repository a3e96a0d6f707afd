import random
import subprocess
import time

import pytest

import nbspam
from nbspam.corrections import learning
from nbspam.errors import DataError, MissingError, UsageError
from nbspam.inspection import summarise
from nbspam.items import Item
from nbspam.mail import message
from nbspam.mail.message import read

NEW = "Subject: 周末爬山\n\n周六早上八点在东门集合,记得带水。".encode()


def label(path, message):
    return nbspam.load(path).classify(message, 0.9).label


@pytest.fixture(scope="module")
def english(samples):
    mails = [(path.parent.name, path.read_bytes()) for path in sorted(samples.glob("*/en-*.eml"))]
    random.Random(0).shuffle(mails)
    return mails


def test_learn_creates_a_model_that_is_unsure_until_it_has_two_classes(tmp_path, spam, ham):
    path = tmp_path / "new" / "model.npz"
    nbspam.learn("Junk", spam, model=path)
    assert nbspam.load(path).classify(spam).label == "unsure"
    nbspam.learn("ham", ham, model=path)
    assert (label(path, spam), label(path, ham)) == ("spam", "ham")


def test_a_correction_takes_even_against_all_the_evidence(model, spam):
    (change,) = nbspam.learn("ham", spam, model=model)
    assert (change.action, change.before.label, change.after.label) == ("moved", "spam", "ham")
    assert label(model, spam) == "ham"
    assert summarise(nbspam.load(model)).classes == {"ham": 53, "spam": 47}
    explanation = nbspam.load(model).explain(spam)
    assert explanation.bias + sum(clue.contribution for clue in explanation.tokens) == pytest.approx(
        change.after.log_odds
    )


def test_a_correction_takes_where_train_had_the_same_label(table, tmp_path):
    rows = [("spam", f"cheap pills {n}") for n in range(20)] + [("ham", f"lunch {n}") for n in range(20)]
    nbspam.train(table([*rows, ("ham", "cheap pills")]), model=(path := tmp_path / "m.npz"))
    assert label(path, "cheap pills") != "ham"
    nbspam.learn("ham", "cheap pills", model=path)
    assert label(path, "cheap pills") == "ham"
    assert summarise(nbspam.load(path)).classes["ham"] == 21


def test_a_correction_carries_over_to_mail_like_it(model):
    similar = NEW.replace("八点".encode(), "九点".encode())
    assert label(model, similar) != "spam"
    nbspam.learn("spam", NEW, model=model)
    assert label(model, similar) == "spam"


def test_a_message_is_known_again_and_repeating_changes_nothing(model, cli):
    nbspam.learn("spam", NEW, model=model)
    before = model.read_bytes()
    filtered = cli("filter", "-m", model, "--header", "spamassassin", stdin=NEW).stdout
    forms = [NEW, filtered, NEW.replace(b"\n", b"\r\n"), b"From a Mon Jan  4 09:00:00 2027\nStatus: RO\n" + NEW + b"\n"]
    assert [change.action for change in nbspam.learn("SPAM", *forms, model=model)] == ["known"] * 4
    assert [change.action for change in nbspam.forget("never seen", model=model)] == ["unknown"]
    assert model.read_bytes() == before


def test_an_unknown_label_needs_new_class(model, counted):
    before = counted(model)
    with pytest.raises(UsageError, match="--new-class"):
        nbspam.learn("hiking", NEW, model=model)
    nbspam.learn("hiking", NEW, model=model, new_class=True)
    assert label(model, NEW) == "hiking"
    nbspam.forget(NEW, model=model)
    assert counted(model) == before


def test_forgetting_restores_every_count_at_every_size(tmp_path, english, counted):
    path = tmp_path / "m.npz"
    for name, raw in english[:36]:
        nbspam.learn(name, raw, model=path)
        before = counted(path)
        nbspam.learn("ham", "an extra cheap offer for you", model=path)
        assert counted(path) != before
        nbspam.forget("an extra cheap offer for you", model=path)
        assert counted(path) == before


def test_forgetting_a_folder_restores_a_trained_model(model, counted):
    before = counted(model)
    messages = [f"offer number {n} ends now" for n in range(40)]
    nbspam.learn("spam", *messages, model=model)
    nbspam.forget(*messages, model=model)
    assert counted(model) == before


def test_forgetting_an_old_correction_leaves_the_model_that_never_had_it(tmp_path, english, counted):
    for name, raw in english[:19]:
        nbspam.learn(name, raw, model=tmp_path / "with.npz")
        if raw != english[3][1]:
            nbspam.learn(name, raw, model=tmp_path / "without.npz")
    nbspam.forget(english[3][1], model=tmp_path / "with.npz")
    assert counted(tmp_path / "with.npz") == counted(tmp_path / "without.npz")


def test_past_the_quick_messages_every_message_is_still_counted_once(tmp_path, english, monkeypatch, counted):
    monkeypatch.setattr("nbspam.corrections.taught._QUICK_MESSAGES", 3)
    path = tmp_path / "m.npz"
    for name, raw in english[:20]:
        nbspam.learn(name, raw, model=path)
    nbspam.learn("ham" if english[0][0] == "spam" else "spam", english[0][1], model=path)
    assert sum(summarise(nbspam.load(path)).classes.values()) == 20
    nbspam.forget(*(raw for _, raw in english[:20]), model=path)
    assert counted(path)[:2] == ([], {})


@pytest.mark.parametrize("method", ["multinomial", "mixed", "bernoulli"])
def test_learning_one_by_one_equals_training_at_once(table, tmp_path, english, method, counted):
    rows = [(name, read(raw).body) for name, raw in english[:20]]
    nbspam.train(table(rows), model=tmp_path / "once.npz", method=method)
    nbspam.train(table(rows[:6]), model=tmp_path / "grown.npz", method=method)
    for name, text in rows[6:]:
        nbspam.learn(name, text, model=tmp_path / "grown.npz")
    assert counted(tmp_path / "grown.npz") == counted(tmp_path / "once.npz")


@pytest.mark.parametrize("method", ["weighted", "multinomial"])
def test_corrections_survive_training_and_win_over_the_corpus(model, samples, spam, ham, method):
    nbspam.learn("ham", spam, NEW, model=model)
    nbspam.forget(ham, model=model)
    trained = nbspam.train(samples, model=model, method=method)
    assert (trained.corrections, trained.messages) == (3, {"ham": 53, "spam": 47})
    assert nbspam.forget(ham, model=model)[0].action == "unknown"
    assert summarise(nbspam.load(model)).last_correction.startswith(time.strftime("%Y"))
    assert nbspam.train(samples, model=model, fresh=True).messages == {"ham": 52, "spam": 48}


def test_train_stops_where_corrections_cannot_be_carried_over(model, samples):
    model.write_bytes(model.read_bytes()[:-100])
    with pytest.raises(DataError, match="cannot be carried over"):
        nbspam.train(samples, model=model)


def test_the_bound_holds_and_spares_what_was_just_taught(model, cli, counted):
    cli("learn", "spam", "-m", model, "--max-tokens", "2000", stdin=NEW)
    tokens = counted(model)[1]
    assert len(tokens) <= nbspam.load(model).settings.max_tokens == 2_000
    assert "东门" in tokens


def test_forget_needs_a_model(tmp_path):
    with pytest.raises(MissingError):
        nbspam.forget("x", model=tmp_path / "none.npz")


def start(executable, *arguments, stdin=b""):
    process = subprocess.Popen([executable, *arguments], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    process.stdin.write(stdin)
    process.stdin.close()
    return process


def test_twenty_writers_at_once_lose_no_update(executable, tmp_path):
    path = tmp_path / "m.npz"
    writers = [
        start(executable, "learn", ("spam", "ham")[n % 2], "-m", path, stdin=b"message %d" % n) for n in range(20)
    ]
    assert [writer.wait() for writer in writers] == [0] * 20
    assert summarise(nbspam.load(path)).classes == {"ham": 10, "spam": 10}


@pytest.mark.parametrize("command", ["learn", "train"])
def test_a_writer_killed_while_writing_leaves_a_whole_model_and_no_growing_litter(executable, model, samples, command):
    chance, draft = random.Random(0), model.with_name(".model.npz.draft")
    for number in range(8):
        before = summarise(nbspam.load(model)).corrections
        draft.unlink(missing_ok=True)
        writer = start(
            executable, command, "spam" if command == "learn" else samples, "-m", model, stdin=b"new %d" % number
        )
        while not draft.exists() and writer.poll() is None:
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.04 if command == "learn" else 0.25))
        writer.kill()
        writer.wait()
        assert summarise(nbspam.load(model)).corrections - before in (0, 1)
    nbspam.train(samples, model=model)
    assert {path.name for path in model.parent.iterdir()} == {"model.npz", "model.npz.bak"}


@pytest.mark.parametrize("command", ["learn", "train"])
def test_a_full_disk_leaves_the_old_model(cli, model, samples, command):
    def little_room():
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    before = model.read_bytes()
    done = cli(
        command, "spam" if command == "learn" else samples, "-m", model, stdin=NEW, code=73, preexec_fn=little_room
    )
    assert "cannot write" in done.err
    assert model.read_bytes() == before
    assert [path.name for path in model.parent.iterdir()] == ["model.npz"]


def test_a_new_class_that_the_prior_lacks_is_refused_before_writing(table, tmp_path):
    rows = table([("spam", "cheap pills"), ("ham", "lunch today")])
    nbspam.train(rows, model=(path := tmp_path / "m.json"), method="multinomial", prior="spam=0.2,ham=0.8")
    with pytest.raises(UsageError, match='no share to "news"'):
        nbspam.learn("news", "weekly digest", model=path, new_class=True)
    assert nbspam.load(path).classes == ["ham", "spam"]


def test_1_stays_spam_when_a_third_class_joins(table, tmp_path):
    nbspam.train(rows := table([("1", "cheap pills"), ("0", "lunch today")]), model=(path := tmp_path / "m.npz"))
    nbspam.learn("news", "weekly digest", model=path, new_class=True)
    assert nbspam.load(path).classify("cheap pills").is_spam
    nbspam.train(rows, model=path)
    assert nbspam.load(path).classify("cheap pills").is_spam


def test_emptying_a_class_does_not_block_training_on_the_same_corpus(table, tmp_path):
    rows = table([("spam", "cheap pills"), ("ham", "lunch today"), ("news", "weekly digest")])
    nbspam.train(rows, model=(path := tmp_path / "m.npz"))
    nbspam.learn("ham", "weekly digest", model=path)
    assert nbspam.train(rows, model=path).messages == {"ham": 2, "spam": 1}


def test_a_taught_message_passes_the_highest_confidence_that_eval_offers(model):
    nbspam.learn("spam", "hi", model=model)
    assert nbspam.load(model).classify("hi", 0.999).label == "spam"


def test_a_mailbox_on_standard_input_is_not_taught_as_one_message(cli, model):
    mbox = "".join(f"From a@example.com Mon Jan  4 09:00:00 2027\nSubject: {n}\n\nlunch\n\n" for n in range(2))
    assert "--mbox" in cli("learn", "ham", "-m", model, stdin=mbox, code=64).err
    assert cli("learn", "ham", "--mbox", "-m", model, stdin=mbox).out.count("learned") == 2


def test_ordinary_training_ages_out_class_by_class_and_corrections_never(tmp_path, monkeypatch):
    monkeypatch.setattr(learning, "_MOST_OBSERVED", 8)
    path = str(tmp_path / "m.npz")
    nbspam.learn("spam", "a correction", model=path)
    for name, text in [("ham", "lunch"), *(("spam", f"offer{n}") for n in range(9))]:
        learning.teach([learning.Lesson(Item("-", text), read(text), name, is_correction=False)], path)
    assert nbspam.load(path).sizes == {"ham": 1, "spam": 7}
    assert [change.action for change in nbspam.forget("offer0", "offer8", model=path)] == ["unknown", "forgotten"]


def test_a_correction_parses_its_mail_once(model, spam, monkeypatch):
    opened, content = [], message.Content
    monkeypatch.setattr(message, "Content", lambda *parts: opened.append(parts) or content(*parts))
    nbspam.learn("ham", spam, model=model)
    assert len(opened) == 1
