"""Which files under a folder hold mail, and what each mail folder is for."""

import os
import re
import stat
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from typing import NamedTuple

from nbspam.errors import UsageError
from nbspam.items import DELETED, Skipped, cannot_read, unreadable
from nbspam.labels import fold


class Role(Enum):
    INBOX = "inbox"
    KEPT = "kept"
    """Any folder in which the user keeps mail."""
    ALL = "all"
    """A view that repeats the mail of other folders, such as Gmail's All Mail."""
    SENT = "sent"
    DRAFTS = "drafts"
    JUNK = "junk"
    DOUBTFUL = "doubtful"
    """Neither surely spam nor surely wanted, such as a provider's folder for advertising."""
    UNSURE = "unsure"
    """The folder that `sort --unsure` names. By its name alone it would only be doubtful."""
    TRASH = "trash"


GOOD = frozenset({Role.INBOX, Role.KEPT, Role.ALL, Role.SENT})
# Where mail is said to lie that is marked as junk. A filter may have set the mark, so it is not learned as spam either.
MARKED_JUNK = ("keyword Junk", Role.DOUBTFUL)

_NAMES = {
    Role.INBOX: "inbox, 收件箱, 收件匣, 收件夹, 收件夾",
    Role.ALL: """all mail, 所有邮件, 所有郵件, 全部郵件, alle nachrichten, tous les messages, todos os e-mails,
        todo o correio, tutti i messaggi, alle e-mail, вся почта, すべてのメール, 전체보관함""",
    Role.SENT: """sent, 已发送, 已发邮件, 发件箱, 寄件備份, 寄件备份, 已傳送, 已發送, 已寄出, 已寄郵件, gesendet,
        gesendete, envoyé, envoyés, enviados, enviadas, inviata, inviati, verzonden, отправленные, 送信済み, 보낸""",
    Role.DRAFTS: """drafts, draft, templates, outbox, unsent, 草稿, 草稿箱, 草稿夹, 草稿匣, entwürfe, entwurf,
        brouillons, brouillon, borradores, borrador, rascunhos, bozze, concepten, черновики, 下書き, 임시""",
    Role.JUNK: """junk, spam, bulk, junkmail, 垃圾, 垃圾信, 垃圾信件, 垃圾信件匣, spamverdacht, indésirables,
        indésirable, pourriel, no deseado, lixo eletrônico, indesiderata, ongewenste, спам, нежелательная,
        нежелательные, 迷惑メール, 스팸, 스팸함, 정크""",
    # 垃圾箱 holds spam at some providers and deleted mail at others.
    Role.DOUBTFUL: "quarantine, virus, infected, unsure, 待确认, 广告, 廣告, 病毒, 隔离, 隔离区, 隔離, 垃圾箱",
    Role.TRASH: """trash, bin, deleted, recycle bin, wastebasket, 已删除, 已刪除, 刪除, 废件箱, 廢件箱, 废纸篓, 廢紙簍,
        回收站, 回收筒, 資源回收筒, 垃圾桶, 垃圾筒, papierkorb, gelöschte, gelöscht, corbeille, supprimés, papelera,
        eliminados, lixeira, excluídos, cestino, eliminata, prullenbak, verwijderde, корзина, удаленные, ゴミ箱,
        ごみ箱, 削除済み, удалённые, 휴지통, 지운, 삭제된""",
}
# Words that leave a name's meaning as it is: "Junk E-mail" and "Spam (old)" hold junk, and "Junk Food" does not.
_FILLERS = """e mail email mails emails message messages item items folder box can old archive archived backup recently
    suspected suspect probable probably possible maybe caught missed confirmed learn train elemente objekte éléments
    courrier correo elementos itens posta почта письма сообщения элементы mbox mbx sbd gz bz zst"""
_CJK_FILLERS = (
    "(?:的?(?:电子|電子)?(?:邮件|郵件|项目|項目)[箱夹夾匣]?|文件夹|資料夾|アイテム|メール"
    "| ?(?:메일함?|편지함|보관함|항목|메시지))$"
)
# Another filter learns spam from these, or keeps its suspects there. Sorting must not take one for the junk folder.
_TEACHING = (
    "(?:teach|learn|train(?:ing)?|report|mark|sa|this|is|as|to)+(?:spam|junk)"
    "|(?:spam|junk)(?:teach|learn(?:ing)?|train(?:ing)?|trap|suspects)|falsenegatives?"
)
# Exchange lists these at the top of a mailbox, beside the folders of mail.
_NOT_MAIL = """calendar, contacts, suggested contacts, tasks, notes, journal, sync issues, conversation history,
    rss feeds, rss subscriptions, 日历, 联系人, 任务, 便笺, 日记, 同步问题, 对话历史记录, 行事曆, 連絡人, 同步問題,
    kalender, kontakte, aufgaben, notizen, synchronisierungsprobleme, calendrier, tâches, problèmes de synchronisation,
    calendario, contactos, tareas, problemas de sincronización"""
# The folders under which some servers keep all others.
_GMAIL_ROOTS = ("[gmail]", "[google mail]")
_ROOTS = ("inbox", *_GMAIL_ROOTS)
# Where a path or a message has several roles, the first of these wins.
_PRECEDENCE = (Role.TRASH, Role.DOUBTFUL, Role.JUNK, Role.DRAFTS, Role.SENT, Role.ALL, Role.KEPT, Role.INBOX)
_ATTRIBUTES = {
    "\\trash": Role.TRASH,
    "\\junk": Role.JUNK,
    "\\spam": Role.JUNK,
    "\\drafts": Role.DRAFTS,
    "\\sent": Role.SENT,
    "\\all": Role.ALL,
    "\\flagged": Role.ALL,
    "\\important": Role.ALL,
}

_ROLES = {name.strip(): role for role, names in _NAMES.items() for name in names.split(",")}
_NOT_MAIL_NAMES = frozenset(map(str.strip, _NOT_MAIL.split(",")))
_FILLER_WORDS = frozenset(_FILLERS.split())

_GMAIL_LABELS = b"X-Gmail-Labels:"
_KEYWORDS_FIELD = rb"\nX-(?:Mozilla-Keys|Keywords):(.*(?:\n[ \t].*)*)"
_NEAR_TOP = 2**14

MAILDIR_PARTS = ("new", "cur")
# What desktops, editors and mail programs keep beside messages.
_CLUTTER_NAMES = frozenset(
    {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "info.plist", "table_of_contents"}
    | {"msgfilterrules.dat", "popstate.dat", "filterlog.html", "junklog.html", "readme", "readme.md", "readme.txt"}
)
_CLUTTER_STARTS = (".", "~$", "dovecot.index", "dovecot-uid", "dovecot-keywords")
_CLUTTER_ENDS = (
    "~",
    ".emlxpart",
    ".msf",
    ".mozmsgs",
    ".lock",
    ".cmeta",
    ".ibex.index",
    ".ibex.index.data",
    ".ev-summary",
)
_MAILDIR_CLUTTER = ("dovecot", "courier", "maildir", "subscriptions")

# These stay strings, which `re` compiles on first use, since most runs need none of them.
_MAILDIR_FLAGS = r"[:;!]2,([A-Za-z]*)$"
_APPLE_ATTACHMENTS = r"\.mbox\W(?:[\w-]+\WData\W[\d\W]*)?Attachments$"
_MAILDIR_TIME = r"\d{9,11}(?=[._])"


class File(NamedTuple):
    path: str
    is_one_message: bool = False
    arrival: float | None = None
    is_named: bool = False
    """Whether the user named the file itself, not only a folder that it lies in."""
    folder: str = ""
    role: Role = Role.KEPT
    """The mail folder that it lies in, and that folder's role."""
    folder_name: str = ""
    """That folder's path below the top of the tree."""


def role_of(path: str, separators: str = "/.", *, in_mailbox: bool = True) -> Role:
    """The role of a folder, by its path below the top of the mailbox, such as `.INBOX.Spam` or `[Gmail]/Bin`."""
    names = [fold(name) for name in re.split(f"[{re.escape(separators)}]", decode_name(path)) if name.strip()]
    if in_mailbox and names and names[0] in _NOT_MAIL_NAMES:
        return Role.DOUBTFUL
    is_gmails_own = any(name in _GMAIL_ROOTS for name in names[:-1])
    while len(names) > 1 and names[0] in _ROOTS:
        del names[0]
    roles = [role for name in names if (role := _role_of_name(name))]
    role = strongest(roles)
    # In whatever language, the rest of Gmail's own folders are All Mail, Important and Starred.
    if is_gmails_own and role is Role.KEPT:
        return Role.ALL
    # Projects/Junk and Junk/To keep may hold anything, so they teach nothing.
    return Role.DOUBTFUL if role is Role.JUNK and set(roles) != {Role.JUNK} else role


def role_of_attributes(attributes: Iterable[str]) -> Role | None:
    """The role that an IMAP server gives a folder (RFC 6154), if any."""
    roles = [_ATTRIBUTES[name] for name in map(str.lower, attributes) if name in _ATTRIBUTES]
    return strongest(roles) if roles else None


def strongest(roles: Iterable[Role]) -> Role:
    return min(roles, key=_PRECEDENCE.index, default=Role.KEPT)


def decode_name(name: str) -> str:
    """Folders that an IMAP server or a synchroniser made have their names in IMAP's modified UTF-7."""

    def decode(shifted: re.Match[str]) -> str:
        try:
            text = ("+" + shifted[1].replace(",", "/") + "-").encode().decode("utf-7") if shifted[1] else "&"
            text.encode()  # UTF-7 lets half of a surrogate pair through, which nothing can print or store.
            return text
        except UnicodeError:
            return shifted[0]

    return re.sub(r"&([A-Za-z0-9+,]*)-", decode, name) if "&" in name else name


def _role_of_name(name: str) -> Role | None:
    """None for a name that says nothing by itself, such as a year."""
    if name in _ROLES:
        return _ROLES[name]
    words = [word for word in re.findall(r"[^\W\d_]+", name) if word not in _FILLER_WORDS]
    core = " ".join(words)
    if not core:
        return None
    if core not in _ROLES and not core.isascii():
        core = re.sub(_CJK_FILLERS, "", core)
    is_teaching = re.fullmatch(_TEACHING, core.replace(" ", ""))
    role = _ROLES.get(core, Role.DOUBTFUL if is_teaching else Role.KEPT)
    return Role.KEPT if role is Role.INBOX else role


def is_takeout(head: bytes) -> bool:
    head = head.replace(b"\r", b"\n")
    return b"\nX-GM-THRID:" in head or b"\n" + _GMAIL_LABELS in head


def labelled_role(raw: bytes) -> tuple[str, Role] | None:
    """The Gmail label that gives a message of Google Takeout a role, and that role."""
    start = raw.find(_GMAIL_LABELS, 0, _NEAR_TOP)
    above = b"\n" + raw[: max(start, 0)]
    if start < 0 or not above.endswith(b"\n") or b"\n\n" in above or b"\n\r\n" in above:
        return None
    value = re.split(rb"\n(?![ \t])", raw[start + len(_GMAIL_LABELS) : start + _NEAR_TOP], maxsplit=1)[0]
    labels = {role_of(label, "/", in_mailbox=False): label for label in _split_labels(value.decode(errors="replace"))}
    # Google puts the field on top. One below a Received field is the sender's, who must not pass for the user.
    if b"\nreceived:" in above.lower():
        labels.pop(Role.SENT, None)
    role = strongest(labels)
    return None if role is Role.KEPT else (f"label {labels[role]}", role)


def is_marked_junk(raw: bytes) -> bool:
    """Thunderbird, and servers that keep mboxes, write a message's keywords into its header."""
    field = re.search(_KEYWORDS_FIELD, b"\n" + re.split(rb"\n\r?\n", raw[:_NEAR_TOP], maxsplit=1)[0])
    return field is not None and says_junk(field[1].decode(errors="replace").replace(",", " ").split())


def _split_labels(value: str) -> list[str]:
    import csv

    value = " ".join(value.split())
    if "=?" in value:
        from email.policy import default

        value = " ".join(default.header_factory("X-Gmail-Labels", value).split())
    return [label.strip() for label in next(csv.reader([value], skipinitialspace=True), [])]


def is_url(address: str) -> bool:
    return address.lower().startswith(("imap://", "imaps://"))


def is_folder(path: str) -> bool:
    """Whether a path that the user gave is a folder. One that is not there raises MissingError."""
    if is_url(path):
        # The URL is not repeated, since it may hold a password.
        raise UsageError("an IMAP account is read whole, as the argument of sort, train or eval.")
    try:
        return stat.S_ISDIR(os.stat(path).st_mode)
    except OSError as error:
        raise cannot_read(path, error) from error


def is_maildir(path: str) -> bool:
    # Copies made by git or zip lose whichever of the three folders are empty.
    cur, new, tmp = (os.path.isdir(os.path.join(path, name)) for name in ("cur", "new", "tmp"))
    return cur or (new and tmp)


def inbox_of(path: str) -> str | None:
    """The inbox of a whole mailbox: a Maildir, or a folder of them with one named INBOX, as mbsync makes."""
    names = [name for name in sorted(os.listdir(path)) if role_of(name) is Role.INBOX and not name.startswith(".")]
    return next(filter(is_maildir, [path, *(os.path.join(path, name) for name in names)]), None)


def maildir_flags(name: str) -> str:
    return flags[1] if (flags := re.search(_MAILDIR_FLAGS, name)) else ""


def maildir_keywords(folder: str) -> dict[str, str]:
    """The keyword that each lower-case letter stands for in the flags of one folder. Dovecot numbers them from 0."""
    try:
        with open(os.path.join(folder, "dovecot-keywords"), encoding="utf-8", errors="surrogateescape") as file:
            numbered = re.findall(r"(?m)^(1?[0-9]|2[0-5]) (\S+)", file.read())
    except OSError:
        return {}
    return {chr(ord("a") + int(number)): keyword for number, keyword in numbered}


def says_junk(keywords: Iterable[str]) -> bool:
    """Whether a mail program has marked a message as junk. Marks that disagree say nothing (RFC 9051)."""
    return {keyword.lower().lstrip("$") for keyword in keywords} & {"junk", "notjunk", "nonjunk"} == {"junk"}


def is_clutter(name: str) -> bool:
    name = name.lower()
    return name in _CLUTTER_NAMES or name.startswith(_CLUTTER_STARTS) or name.endswith(_CLUTTER_ENDS)


def list_folder(path: str) -> list[os.DirEntry[str]]:
    """List by name, with MH's message numbers in numeric order."""
    with os.scandir(path) as entries:
        return sorted(entries, key=lambda entry: (len(entry.name) if entry.name.isdigit() else 0, entry.name))


def maildirs(path: str, visited: set[str]) -> Iterator[str]:
    """Every Maildir in a tree. Their messages are not listed."""
    if in_maildir := is_maildir(path):
        yield path
    with suppress(OSError):
        for entry in _mail_entries(path, visited):
            if not (in_maildir and entry.name in MAILDIR_PARTS) and _is_subfolder(entry):
                yield from maildirs(entry.path, visited)


def mail_files(top: str, claimed: Container[str], is_mailbox: bool) -> Iterator[File | Skipped]:
    """Every file of mail in a tree, but for the real paths in `claimed`: they are read under labels of their own.

    In a mailbox of Maildirs only the files in `cur` and `new` are mail.
    """
    visited: set[str] = set()
    only_deliveries = is_mailbox and inbox_of(top) is not None

    def walk(path: str, name: str, folder: str) -> Iterator[File | Skipped]:
        """`name` is that of the mail folder below the top, and `folder` its path: both leave out `cur`."""
        parent, part = os.path.split(os.path.realpath(path))
        holds_deliveries = part in MAILDIR_PARTS and is_maildir(parent)
        role = role_of(name, in_mailbox=is_mailbox or holds_deliveries)
        template = File("", holds_deliveries, folder=folder, role=role, folder_name=name)
        keywords = maildir_keywords(parent) if holds_deliveries else {}
        try:
            for entry in _mail_entries(path, visited, claimed):
                if not _is_subfolder(entry):
                    yield from [_file(entry, template, keywords)] if holds_deliveries or not only_deliveries else []
                elif (entry.name in MAILDIR_PARTS and is_maildir(path)) or _is_apples_own(entry.name, name):
                    yield from walk(entry.path, name, folder)
                else:
                    yield from walk(entry.path, f"{name}/{entry.name}", entry.path)
        except OSError as error:
            yield unreadable(path, error)

    # With no label to say otherwise, ~/Maildir/.Junk is junk also when it is named by itself.
    name = os.path.basename(os.path.abspath(top)) if is_mailbox else ""
    return walk(top, name if role_of(name) is not Role.KEPT and is_maildir(top) else "", top)


def _is_apples_own(name: str, parent_name: str) -> bool:
    """Apple Mail spreads the messages of Junk.mbox over subfolders such as Data, which are no mail folders."""
    return parent_name.endswith(".mbox") and not name.endswith(".mbox") and role_of(name) is Role.KEPT


def _mail_entries(path: str, visited: set[str], claimed: Container[str] = ()) -> Iterator[os.DirEntry[str]]:
    """The files and subfolders that may hold mail. Whatever links lead to a folder, it comes once."""
    inside, in_maildir = os.path.join(os.path.realpath(path), ""), is_maildir(path)
    visited.add(inside)
    entries = {inside + entry.name: entry for entry in list_folder(path) if _may_hold_mail(entry, in_maildir)}
    for real, entry in entries.items():
        if entry.is_symlink():
            real = os.path.realpath(real)
            # An alias must not rename its neighbour, nor a link to a folder above bring in its other classes.
            target = os.path.join(real, "")
            if os.path.isdir(real) and (real in entries or any(seen.startswith(target) for seen in visited)):
                continue
        if real not in claimed and real + os.sep not in visited:
            yield entry


def _may_hold_mail(entry: os.DirEntry[str], in_maildir: bool) -> bool:
    name = entry.name
    if in_maildir and (name == "tmp" or name.startswith("courier" if os.path.isdir(entry) else _MAILDIR_CLUTTER)):
        return False
    if name == "Attachments" and re.search(_APPLE_ATTACHMENTS, os.path.abspath(entry.path)):
        return False
    # Maildir++ names its subfolders with a leading dot.
    return not is_clutter(name) or (name.startswith(".") and is_maildir(entry.path))


def _file(entry: os.DirEntry[str], template: File, keywords: dict[str, str]) -> File | Skipped:
    name, path = entry.name, entry.path
    # A broken link is reported when it is opened.
    if not (entry.is_file(follow_symlinks=False) or os.path.isfile(path)) and os.path.exists(path):
        return Skipped(path, "not a regular file")
    if not template.is_one_message:
        # MH deletes a message by renaming it.
        return Skipped(path, DELETED) if name[0] in ",#" and name[1:].isdigit() else template._replace(path=path)
    flags, time = maildir_flags(name), re.match(_MAILDIR_TIME, name)
    if "T" in flags:
        return Skipped(path, DELETED)
    folder, role = template.folder, Role.DRAFTS if "D" in flags and template.role is Role.ALL else template.role
    if keywords and role in GOOD and says_junk(keywords.get(flag, "") for flag in flags):
        folder, role = MARKED_JUNK
    return File(path, True, float(time[0]) if time else None, False, folder, role)


def _is_subfolder(entry: os.DirEntry[str]) -> bool:
    """Unlike `entry.is_dir`, this does not raise for a link that leads to itself."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
