import gzip
import io
import json
import os
import re
import subprocess
import sys
import zipfile
from collections import Counter
from os.path import normpath

import pytest

from nbspam.items import Item
from nbspam.sources.corpus import read_corpus
from nbspam.sources.files import read_paths
from nbspam.sources.folders import Role, decode_name, maildir_keywords, role_of

MAIL = b"Subject: hello\n\nSee you at noon.\n"
FROM_LINE = b"From ann@example.org Mon Jan  1 10:00:00 2024\n"
ENTRY = FROM_LINE + MAIL + b"\n"

NAMES = {
    Role.INBOX: ["INBOX", "收件箱"],
    Role.JUNK: [".Junk", ".INBOX.Spam", "Junk E-mail", "Bulk Mail", "[Gmail]/垃圾郵件", ".&V4NXPpCuTvY-", "Spam/2024"],
    Role.TRASH: [
        "[Gmail]/Bin",
        "Deleted Messages",
        "已删除邮件",
        "废件箱",
        "废纸篓",
        "回收站",
        "Trash/Junk",
        "Trash.sbd",
    ],
    Role.DRAFTS: ["Drafts", "草稿箱", "Entwürfe", "임시 보관함", "임시보관함"],
    Role.DOUBTFUL: ["广告邮件", "病毒文件夹", "Projects/Junk", "Junk/To keep"],
    Role.SENT: ["Sent Items", "已发送", "[Gmail].Sent Mail", "Gesendete Elemente"],
    Role.KEPT: ["Projects/Bulk Carriers", "Projects/垃圾分类项目", "Not spam", "INBOX.Archive", "INBOX/2020", "R&D-1"],
}


@pytest.mark.parametrize(("name", "role"), [(name, role) for role, names in NAMES.items() for name in names])
def test_a_folder_has_the_role_that_its_whole_name_gives(name, role):
    assert role_of(name) is role


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (Role.SENT, "Envoyé, Messages envoyés, 보낸편지함, 보낸 편지함, [Gmail]/Gesendet"),
        (Role.JUNK, "Нежелательная почта, 정크 메일, 스팸메일함, 스팸편지함, Learn Spam"),
        (Role.TRASH, "Удалённые, Удаленные элементы, 지운 편지함, 삭제된 항목"),
        (Role.ALL, "[Gmail]/Important, .[Gmail].Starred, [Google Mail]/Wichtig, [Gmail]/Kaikki viestit, Вся почта"),
        (Role.DOUBTFUL, "Calendar, Calendar/Birthdays, .Contacts, Sync Issues/Conflicts, 日历"),
        (Role.DOUBTFUL, "INBOX.teach-isspam, LearnAsSpam, TrainSpam, sa-learn-spam, Junk Suspects, False negatives"),
        (Role.KEPT, "Important, [Gmail], Projects/Notes, INBOX.teach-notspam, LearnAsHam, TrainGood, Teaching"),
    ],
)
def test_the_folders_of_providers_and_other_filters_are_known(role, names):
    assert {name: role_of(name) for name in names.split(", ")} == dict.fromkeys(names.split(", "), role)


def test_a_name_that_decodes_to_half_a_character_stays_as_it_is_spelled():
    assert decode_name(".&2AA-.&2D3eAA-") == ".&2AA-.😀"


def test_keyword_letters_belong_to_one_folder(tree):
    tree({"m/dovecot-keywords": "0 $Junk\n2 $label1\n26 past-z\nnonsense\n", "m/.Work/cur/1": MAIL})
    assert (maildir_keywords("m"), maildir_keywords("m/.Work")) == ({"a": "$Junk", "c": "$label1"}, {})


def outline(items):
    return {
        item.source.replace("\\", "/"): item.label + ", sent" * item.is_sent
        if isinstance(item, Item)
        else item.messages
        for item in items
    }


@pytest.mark.parametrize("label", ["ham", "正常", "0"])
def test_junk_is_counted_and_never_learned_as_any_good_class(tree, label):
    tree({"m/cur/1": MAIL, "m/.Junk/cur/2": MAIL, "m/.Junk/new/3": MAIL, "m/.Sent/cur/4": MAIL, "m/Trash": ENTRY * 3})
    tree({"m/spam_1": MAIL})
    found = outline(read_paths(["m"], label=label))
    assert found == {"m/cur/1": label, "m/spam_1": label, "m/.Sent/cur/4": f"{label}, sent", "m/.Junk": 2, "m/Trash": 3}


@pytest.mark.parametrize("options", [{}, {"label": "垃圾邮件"}, {"label": "Bad", "spam_label": "bad"}])
def test_junk_is_read_for_the_spam_class_and_for_classifying(tree, options):
    tree({"m/.Junk/cur/2": MAIL})
    assert list(outline(read_paths(["m"], **options))) == ["m/.Junk/cur/2"]


def test_of_classes_0_and_1_only_the_spam_class_takes_junk(tree):
    tree({"c/0/a": MAIL, "c/0/junk/b": MAIL, "c/1/junk/c": MAIL})
    assert outline(read_corpus(["c"])) == {"c/0/a": "0", "c/0/junk": 1, "c/1/junk/c": "1"}


@pytest.mark.parametrize(("inbox", "prefix"), [("m", "m/."), ("m/INBOX", "m/")], ids=["Maildir++", "mbsync"])
def test_a_mailbox_is_a_corpus(tree, inbox, prefix):
    tree({f"{prefix}{name}/cur/1": MAIL for name in ("Junk", "Trash", "Drafts", "Sent", "Work")})
    tree({f"{inbox}/cur/1": MAIL, "m/sieve/rules": "keep;"})
    assert outline(read_corpus(["m"])) == {
        f"{inbox}/cur/1": "ham",
        f"{prefix}Work/cur/1": "ham",
        f"{prefix}Sent/cur/1": "ham, sent",
        f"{prefix}Junk/cur/1": "spam",
        f"{prefix}Trash": 1,
        f"{prefix}Drafts": 1,
    }
    assert outline(read_corpus([f"{prefix}Junk"])) == {f"{prefix}Junk/cur/1": "spam"}


def test_classes_may_be_maildirs(tree):
    tree({"c/work/cur/1": MAIL, "c/trash/cur/2": MAIL})
    assert outline(read_corpus(["c"])) == {"c/work/cur/1": "work", "c/trash/cur/2": "trash"}


ACCOUNTS = {
    "Thunderbird": lambda name: {name.replace("/", ".sbd/"): ENTRY * 2, name.replace("/", ".sbd/") + ".msf": "index"},
    "Thunderbird's Maildir": lambda name: {f"{name.replace('/', '.sbd/')}/cur/{n}.eml": MAIL for n in "xy"},
    "Apple's export": lambda name: {f"{name}.mbox/mbox": ENTRY * 2, f"{name}.mbox/table_of_contents": "index"},
    "Apple's store": lambda name: {
        f"{name.replace('/', '.mbox/')}.mbox/7E0F-4C/Data/3/{file}": b"%d\n%s" % (len(MAIL), MAIL)
        for file in ("Messages/1.emlx", "Messages/2.partial.emlx", "Attachments/2/1/notes.txt")
    },
    "Evolution": lambda name: {name.replace("/", ".sbd/") + end: ENTRY * 2 for end in ("", ".cmeta", ".ibex.index")},
    "MH": lambda name: {f"{name}/{file}": MAIL for file in ("1", "2", ".mh_sequences")},
}


def tally(items):
    counts = Counter()
    for item in items:
        counts[item.label + ", sent" * item.is_sent if isinstance(item, Item) else item.reason] += (
            1 if isinstance(item, Item) else item.messages
        )
    return counts


@pytest.mark.parametrize("program", ACCOUNTS)
def test_a_mail_programs_account_goes_by_folder_roles(tree, program):
    for name in ("Inbox", "Inbox/Bills", "Sent", "Junk", "Junk/To keep", "Work/Junk", "Trash", "Calendar"):
        tree({f"a/{path}": content for path, content in ACCOUNTS[program](name).items()})
    assert tally(read_corpus(["a"])) == {"ham": 4, "ham, sent": 2, "spam": 2, "junk or trash folder": 8}


def test_a_thunderbird_profile_is_all_its_accounts(tree):
    tree({"p/prefs.js": "settings", "p/cache/a": "clutter", "p/Mail/Local Folders/2024": ENTRY * 2})
    tree({"p/ImapMail/host/INBOX": ENTRY, "p/ImapMail/host/[Gmail].sbd/Spam": ENTRY, "p/ImapMail/host.msf": "index"})
    assert tally(read_corpus(["p"])) == {"ham": 3, "spam": 1}


@pytest.mark.parametrize(
    "paths", ["inbox/a spam/a", "work.mbox Junk trash.mbox", "Inbox ham.mbox", "work/notes/a home/calendar/a"]
)
def test_classes_may_have_the_names_of_mail_folders(tree, paths):
    tree({f"c/{path}": ENTRY for path in paths.split()})
    assert tally(read_corpus(["c"])) == {re.split("[./]", path)[0]: 1 for path in paths.split()}


def test_mail_that_is_marked_as_junk_in_a_maildir_teaches_nothing(tree):
    tree({"m/dovecot-keywords": "0 $Junk\n1 $NotJunk\n", "m/.Work/dovecot-keywords": "0 $label1\n1 Junk\n"})
    tree({f"m/{name}": MAIL for name in ("cur/1:2,Sa", "cur/2:2,Sab", ".Work/cur/3:2,a", ".Work/cur/4:2,b")})
    assert outline(read_corpus(["m"])) == {"m/cur/2:2,Sab": "ham", "m/.Work/cur/3:2,a": "ham", "keyword Junk": 2}
    assert outline(read_paths(["m/cur/1:2,Sa"], label="ham")) == {"m/cur/1:2,Sa": "ham"}


def test_mail_that_is_marked_as_junk_in_its_header_is_good_only_if_picked_by_hand(tree):
    marked = [b"X-Mozilla-Keys: $label1 junk    \n" + MAIL, b"X-Keywords: Work,\n $Junk\n" + MAIL]
    others = [b"X-Mozilla-Keys: nonjunk\n" + MAIL, MAIL + b"X-Keywords: Junk\n"]
    box = b"".join(FROM_LINE + mail + b"\n" for mail in marked + others)
    tree({"a/Inbox": box, "a/Junk": box, "saved/one.eml": marked[0]})
    assert tally(read_corpus(["a"])) == {"ham": 2, "spam": 4, "junk or trash folder": 2}
    assert outline(read_paths(["saved"], label="ham")) == {"saved/one.eml": "ham"}


def takeout(*labels):
    return b"".join(FROM_LINE + f"X-GM-THRID: 1\nX-Gmail-Labels: {line}\n".encode() + MAIL + b"\n" for line in labels)


def test_takeout_labels_are_folders(tree):
    encoded = "=?UTF-8?B?5Z6D5Zy+6YKu5Lu2LOacquivuw==?="
    tree({"t.mbox": takeout("Inbox", "Unread,\n Spam", encoded, "Sent", "Trash,Sent", "草稿", '"Ham, spam"')})
    good = {"t.mbox:1": "ham", "t.mbox:4": "ham, sent", "t.mbox:7": "ham", "label Trash": 1, "label 草稿": 1}
    assert outline(read_corpus(["t.mbox"])) == good | {"t.mbox:2": "spam", "t.mbox:3": "spam"}
    assert outline(read_paths(["t.mbox"], label="ham")) == good | {"label Spam": 1, "label 垃圾邮件": 1}


@pytest.mark.parametrize("above", [b"Received: by mx\n", b"Subject: a\n\n"])
def test_a_sender_cannot_label_mail_as_sent(tree, above):
    tree({"a.eml": above + b"X-Gmail-Labels: Sent\n" + MAIL})
    assert outline(read_paths(["a.eml"], label="ham")) == {"a.eml": "ham"}


def test_every_summary_names_and_counts_the_skipped_folders(tree, cli, samples):
    for label, folder in [("ham", "m"), ("spam", "m/.Junk")]:
        tree({f"{folder}/cur/{path.name}": path.read_bytes() for path in (samples / label).iterdir()})
    tree({f"m/.Trash/cur/{number}": MAIL for number in range(7)})
    line = f"kipped 7 (junk or trash folder): 7 in m{os.sep}.Trash"
    trained = cli("train", "m", "--spam-label", "bad").out
    assert line in trained and "bad 48" in trained
    assert line in cli("eval", "m").out
    assert json.loads(cli("eval", "m", "--json").out)["skipped"] == {"junk or trash folder": 7}
    assert f"48 in m{os.sep}.Junk, 7 in m{os.sep}.Trash" in cli("learn", "ham", "m").err
    tree({"old/Junk/a": b"Subject: win\n\nA prize.\n"})
    assert normpath("old/Junk/a") in cli("learn", "bad", "old").out


def test_standard_input_reads_as_a_path_does(cli, model, spam):
    emlx = b'%d    \n%s<?xml version="1.0"?><plist>meeting notes</plist>' % (len(spam), spam)
    verdicts = {cli("classify", "-m", model, stdin=data).out for data in (spam, emlx, gzip.compress(spam))}
    assert len(verdicts) == 1
    assert "win a prize" in cli("inspect", "--text", "-", stdin="3\nwin a prize").out


@pytest.mark.parametrize("options", [[], ["--mbox"], ["--lines"]])
def test_an_archive_on_standard_input_is_refused(cli, model, spam, options):
    before, archive = model.read_bytes(), io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("a.eml", spam)
    for data in (archive.getvalue(), b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + spam):
        assert "standard input is an archive" in cli("learn", "spam", "-m", model, *options, stdin=data, code=65).err
    assert model.read_bytes() == before


def test_a_gzipped_mbox_on_standard_input_is_not_learned_as_one_message(cli, model):
    assert "--mbox" in cli("learn", "spam", "-m", model, stdin=gzip.compress(ENTRY * 2), code=64).err
    assert cli("classify", "-m", model, stdin=gzip.compress(ENTRY * 2)).out.count("\n") == 1


def test_a_plain_message_on_standard_input_imports_no_file_reader():
    script = "import sys; from nbspam.cli import inputs; inputs.items([]); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], input=MAIL, capture_output=True, check=True).stdout.split()
    assert b"nbspam.items" in modules and b"nbspam.sources.files" not in modules
