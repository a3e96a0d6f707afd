import pytest

from nbspam.mail.spelling import folded, normalize


@pytest.mark.parametrize(
    ("disguised", "plain"),
    [
        ("代开发\r\n票", "代开发票"),
        ("代 开　发 票", "代开发票"),
        ("代*开**发 ★ 票", "代开发票"),
        ("代.开_发/票", "代开发票"),
        ("> 会\n> 议", "> 会议"),
        ("chеар рills", "cheap pills"),
        ("Yоu gеt а сору", "You get a copy"),
        ("FRΕΕ ΜΟΝΕΥ", "FREE MONEY"),
        ("Ꮩiɑgrɑ", "Viagra"),
        ("bаnk. Привет, а вы?", "bank. Привет, а вы?"),
        ("Fʀᴇᴇ ᴘɪʟʟs", "Free pills"),
        ("f\u0336r\u0336e\u0336e\u0336", "free"),
        ("pi\u0610lls no\u0e31w", "pills now"),
        ("ca\u0301\u0352s\u0323h", "cash"),
        ("发\u0336 票\u20dd", "发票"),
    ],
)
def test_disguised_words_are_spelt_plainly(disguised, plain):
    assert folded(normalize(disguised)) == plain


@pytest.mark.parametrize(
    "text",
    [
        "Привет, у нас сор и роса, а у вас Windows",
        "Он мо\u0301жет",
        "Το νερό και ο ουρανός",
        "the α particle, 5 μm",
        "พรุ่งนี้มีประชุมที่ห้อง",
        "Chúng tôi sẽ họp vào thứ Năm ở phòng",
        "नमस्ते दुनिया",
        "مَرْحَبًا",
        "créé à Zürich",
        "你好,世界。再见 see you 明天",
    ],
)
def test_real_words_stay(text):
    assert folded(normalize(text)) == normalize(text)
