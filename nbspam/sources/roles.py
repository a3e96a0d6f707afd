"""What a mail folder, or a label in Gmail's export, is for. Every command asks here."""

import re
from collections.abc import Iterable
from enum import Enum

from nbspam.sources.labels import fold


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
    TRASH = "trash"


GOOD = frozenset({Role.INBOX, Role.KEPT, Role.ALL, Role.SENT})

_NAMES = {
    Role.INBOX: "inbox, 收件箱, 收件匣, 收件夹, 收件夾",
    Role.ALL: "all mail, 所有邮件, 所有郵件, 全部郵件",
    Role.SENT: """sent, 已发送, 已发邮件, 发件箱, 寄件備份, 寄件备份, 已傳送, 已發送, 已寄出, 已寄郵件, gesendet,
        gesendete, envoyés, enviados, enviadas, inviata, inviati, verzonden, отправленные, 送信済み, 보낸편지함""",
    Role.DRAFTS: """drafts, draft, templates, outbox, unsent, 草稿, 草稿箱, 草稿夹, 草稿匣, entwürfe, entwurf,
        brouillons, brouillon, borradores, borrador, rascunhos, bozze, concepten, черновики, 下書き, 임시보관함""",
    Role.JUNK: """junk, spam, bulk, junkmail, 垃圾, 垃圾信, 垃圾信件, 垃圾信件匣, spamverdacht, indésirables,
        indésirable, pourriel, no deseado, lixo eletrônico, indesiderata, ongewenste, спам, 迷惑メール, 스팸함""",
    # 垃圾箱 holds spam at some providers and deleted mail at others.
    Role.DOUBTFUL: "quarantine, virus, infected, 广告, 廣告, 病毒, 隔离, 隔离区, 隔離, 垃圾箱",
    Role.TRASH: """trash, bin, deleted, recycle bin, wastebasket, 已删除, 已刪除, 刪除, 废件箱, 廢件箱, 废纸篓, 廢紙簍,
        回收站, 回收筒, 資源回收筒, 垃圾桶, 垃圾筒, papierkorb, gelöschte, gelöscht, corbeille, supprimés, papelera,
        eliminados, lixeira, excluídos, cestino, eliminata, prullenbak, verwijderde, корзина, удаленные, ゴミ箱,
        ごみ箱, 削除済み, 휴지통""",
}
# Words that leave a name's meaning as it is: "Junk E-mail" and "Spam (old)" hold junk, and "Junk Food" does not.
_FILLERS = """e mail email mails emails message messages item items folder box can old archive archived backup recently
    suspected suspect probable probably possible maybe caught missed confirmed learn train elemente objekte éléments
    courrier correo elementos itens posta mbox mbx sbd gz"""
_CJK_FILLERS = r"(?:的?(?:电子|電子)?(?:邮件|郵件|项目|項目)[箱夹夾匣]?|文件夹|資料夾|アイテム|メール)$"
# The folders under which some servers keep all others.
_ROOTS = ("inbox", "[gmail]", "[google mail]")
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
_FILLER_WORDS = frozenset(_FILLERS.split())


def role_of(path: str, separators: str = "/.") -> Role:
    """The role of a folder, by its path below the top of the mailbox, such as `.INBOX.Spam` or `[Gmail]/Bin`."""
    names = [fold(name) for name in re.split(f"[{re.escape(separators)}]", decode_name(path)) if name.strip()]
    while len(names) > 1 and names[0] in _ROOTS:
        del names[0]
    roles = [role for name in names if (role := _role_of_name(name))]
    role = strongest(roles)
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
            return ("+" + shifted[1].replace(",", "/") + "-").encode().decode("utf-7") if shifted[1] else "&"
        except UnicodeDecodeError:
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
    role = _ROLES.get(core, Role.KEPT)
    return Role.KEPT if role is Role.INBOX else role
