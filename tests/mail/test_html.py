import pytest

from nbspam import limits
from nbspam.mail.message import read
from nbspam.mail.spelling import normalize


def page(html):
    message = read(f"Content-Type: text/html; charset=utf-8\n\n{html}".encode())
    return message._replace(doubtful=normalize(message.doubtful))


HIDING_STYLES = [
    *("display: none", "display:none!important;display:block", "display:none;display:bogus", "d\\69splay:none"),
    *("display:/**/none", "content:';';display:none", "display:var(--x)", "mso-hide:all", "VISIBILITY:hidden"),
    *("font-size:0px", "font-size:1px !important", "font-size:3pt", "font-size:10%", "font:0/0 a", "line-height:0"),
    *("font-size:0;font-size:big", "font-size:calc(1px)", "opacity:0.0", "opacity:5%", "filter:opacity(0)", "zoom:.01"),
    *("color:white", "color:#fefefe", "color:snow", "color:rgb(250, 250, 250)", "color:hsl(0,0%,99%)"),
    *("color:rgba(0,0,0,0.02)", "color:transparent", "color:#fff;color:bogus", "-webkit-text-fill-color:#fff"),
    *("background:black", "background:currentcolor", "color:#fff;background:linear-gradient(#fff,#fefefe)"),
    *(
        "max-height:0;overflow:hidden",
        "height:1px;overflow:auto",
        "width:1px;overflow-x:hidden",
        "clip-path:inset(50%)",
    ),
    *("position:absolute;left:-9999px", "position:fixed;top:200in", "position:absolute;clip:rect(0,0,0,0)"),
    *("position:absolute;z-index:-1", "margin-left:-100em", "text-indent:-9999px", "transform:scale(0)"),
    "x:" + "y" * 5_000 + ";display:none",
]
HIDING_SHEETS = [
    *("/* a */ .a, .b { display:none }", "DIV.b#c{display:none}", "section > .b{display:none}", "p + div{opacity:0}"),
    *("[class=b]{display:none}", "div[id]{display:none}", ".b:not(.a){display:none}", "section .b{color:#fff}"),
    *("@media (min-width:1px){.b{display:none}}", "@import 'a';.b{display:none}", "#c{display:none} .b{display:block}"),
    *('div[class="b"]{display:none}', "[class*='b']{display:none}", "html body section p + div{display:none}"),
    *("p ~ .\\62 {display:none}", "section > div:nth-child(2){display:none}", ":root :last-child#c{display:none}"),
    *(".b{display:none} @media (width:1px){.b{display:block}}", ".b{display:none; a{color:red}}", ".b{display:none"),
]


@pytest.mark.parametrize(
    "hidden",
    [
        *(f'<div style="{style}"><p>salad</p></div>' for style in HIDING_STYLES),
        *(f"<style>{css}</style><section><p></p><div class=b id=c>salad</div></section>" for css in HIDING_SHEETS),
        *(f"<{tag}>salad</{tag}>" for tag in ("title", "details", "video", "datalist")),
        "<div class=b>salad</div><style>.b{display:none}</style>",
        '<style>.b{display:none!important}</style><div class=b style="display:block">salad</div>',
        "<span hidden>salad</span>",
        "<p><font color=white></p><p>salad</font>",
        "<style>.sm\\:a{display:none}</style><p class=sm:a>salad",
        '<span hidden="" />salad</span>',
        '<font color="FFFFFE">salad</font>',
        '<font color="#fefefe"><span bgcolor=black>salad</span></font>',
        "<body link=white><a href=x>salad</a>",
        '<div style="background:#123"><span style="color:#112233">salad</span></div>',
        "<small>" * 9 + "salad" + "</small>" * 9,
        "<img hidden alt=salad>",
        "<img width=1 alt=salad>",
        "<font color=white>sa</font><font color=white>lad</font>",
    ],
    ids=lambda html: html[:70],
)
def test_text_that_may_be_hidden_is_doubtful(hidden):
    message = page(f"{hidden}<p>seen</p>")
    assert (message.body, message.alt, message.doubtful) == ("seen", "", "salad")


@pytest.mark.parametrize(
    "code", ["<script>salad</script>", "<template>salad</template>", "<style>salad</style>", "<!-- salad -->"]
)
def test_code_is_no_text(code):
    message = page(f"{code}seen")
    assert (message.body, message.doubtful) == ("seen", "")


@pytest.mark.parametrize("tag", ["iframe", "noscript", "object", "select", "textarea"])
def test_an_element_that_shows_little_has_room_for_little(tag):
    message = page(f"<{tag}>A few words</{tag}><{tag}>{'salad ' * 600}</{tag}>seen")
    assert (message.body, message.doubtful.split()) == ("A few words seen", ["salad"] * 600)


PAST_A_LIMIT = {
    "tags": "<br>" * limits.HTML_TAGS,
    "depth": "<div>" * 2 * limits.HTML_DEPTH,
    "attributes": "<p " + " ".join(f"a{n}" for n in range(13_000)) + ">",
    "attributes behind a comment": '<!-- <p a=" --><p b=">" ' + " ".join(f"a{n}" for n in range(13_000)) + ">",
    "elements left open": "<p>" + "".join(f"<b id={n}>" for n in range(400)) + "<p> " * 5_000,
    "a long link left open": f"<p><a href='{'a' * 60_000}'>" + "<p> " * 5_000,
}


@pytest.mark.parametrize("excess", PAST_A_LIMIT)
def test_what_lies_past_a_limit_is_doubtful(excess):
    message = page(f"<p>seen</p>{PAST_A_LIMIT[excess]}end")
    assert message.body == "seen" and message.doubtful.endswith("end")


@pytest.mark.parametrize("late", ["<style>p{display:none}</style>", "<body hidden>"])
def test_a_style_past_a_limit_casts_doubt_on_all_before_it(late):
    assert page(f"<p>salad</p>{PAST_A_LIMIT['tags']}{late}").body == ""


@pytest.mark.parametrize(
    "sheet",
    ["/**/" * (limits.STYLE_CHARACTERS // 4 + 1), "a{x:y}" * (limits.STYLE_RULES + 1), "i br{color:red}" * 1_000],
    ids=["characters", "rules", "steps"],
)
def test_a_page_whose_styles_are_past_a_limit_is_doubtful(sheet):
    message = page(f"<style>{sheet}</style><p>salad" + "<br>" * 1_000)
    assert (message.body, message.doubtful) == ("", "salad")


def test_a_selector_of_many_parts_is_not_tried_in_every_way():
    assert page("<style>x" + " div" * 20 + "{display:none}</style>" + "<div>" * 200 + "seen").body == "seen"


def test_doubtful_text_does_not_crowd_out_the_body():
    message = page(f"<p hidden>{'salad ' * limits.TEXT_CHARACTERS}</p>seen")
    assert message.body == "seen"
    assert len(message.doubtful) == limits.TEXT_CHARACTERS


@pytest.mark.parametrize(
    "html",
    [
        '<td style="font-size:0"><div style="font-size:13px">seen</div></td>',
        '<table bgcolor="navy"><tr><td><font color="white">seen</font></td></tr></table>',
        '<div style="background:url(a.png);color:#fff">seen</div>',
        '<div style="opacity:0.5;font-size:0.9em">seen</div>',
        '<style>.w td{background:#000}</style><table class=w><tr><td style="color:#fff">seen',
        '<div style="/* display:none; */">seen</div>',
        '<div style="display:block ! important;display:none">seen</div>',
        '<style>.a{display:none}</style><div class=a style="display:block">seen</div>',
        '<style>.a{display:block!important}</style><div class=a style="display:none">seen</div>',
        '<div style="top:-9999px;margin:-2px;overflow:hidden;height:100%">seen</div>',
        '<div style="background-color:#fff;background:linear-gradient(#000,navy)"><p style="color:#fff">seen',
        '<div style="background-image:url(data:a;b);background-color:#fff"><p style="color:#fff">seen',
        '<table background="a.png"><td><font color=white>seen',
        '<p style="color:#ccc;font:700 12px/1.2 Arial">seen',
        "s<wbr hidden>e<embed hidden>e<source hidden>n",
        "<details open>seen",
        "<frameset>seen",
        '<style>p[class="on-phones"], p[class*=phone]{display:none}</style><p class=wide>seen',
        "<style>.a > p{display:none} p..b{display:none}</style><div class=a><div><p>seen",
        "<style>.dark p{color:#fff} img + p, [hidden], p:hover, p::before{display:none}</style><p>seen",
        "<style>@media (prefers-color-scheme: dark){p{color:#fff}} @media print{p{display:none}}</style><p>seen",
        "<style>p{display:none} div p{display:block}</style><div><p>seen",
        '<style>.a{font-size:0}.b p{font-size:14px}</style><div class="a b"><p>seen',
        "<style media=print>.d{display:none}</style><div class=d>seen",
        "s<b>e</b><!-- x -->e<made-up>n</made-up>",
        "<body></body></html>seen",
        "<div>" * 400 + "seen",
        "</div>" * 5_000 + "seen",
    ],
    ids=lambda html: html[:30],
)
def test_text_that_shows_is_read(html):
    assert page(html).body == "seen"


def test_blocks_separate_words():
    assert page("<p>one</p>two<br>three<table><tr><td>four<td>five</table>").body == "one two three four five"


def test_markup_has_tags_and_link_hosts_even_of_malformed_links():
    markup = page('<a href="HTTP://user@Shop.example/x">a</a><a href="http://[x/">b</a>').markup.split()
    assert {"<a>", "link:shop.example", "type:text/html"} <= set(markup)


def test_alt_text_is_read_apart_from_the_body():
    message = page('<td style="font-size:0"><img alt="Win &amp; save"></td>seen')
    assert (message.body, message.alt) == ("seen", "Win & save")


@pytest.mark.parametrize(
    "link",
    [
        "https://scan.example/?url=https%3A%2F%2FReal.example.net%2Fa&amp;b=1",
        "https://scan.example/url?q=http://real.example.net/",
        "https://scan.example/?u=https%3A%2F%2Fhop.example%2F%3Fu%3Dhttps%253A%252F%252Freal.example.net",
        "https://scan.example/v2/url?u=https-3A__real.example.net_a&amp;d=1",
        "https://scan.example/v3/__https://real.example.net/a__;!!",
        "https://scan.example/s/abc?domain=real.example.net",
        "https://scan.example/ck?u=a1aHR0cHM6Ly9yZWFsLmV4YW1wbGUubmV0Lw",
    ],
)
def test_a_wrapped_link_gives_its_real_host_too(link):
    assert {"link:scan.example", "link:real.example.net"} <= set(page(f'<a href="{link}">go</a>').markup.split())


def test_a_large_picture_inside_the_html_leaves_room_for_the_text(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 1_000)
    assert page(f'<img src="data:image/png;base64,{"QUJD" * 1_000}">seen').body == "seen"


@pytest.mark.parametrize(
    ("html", "hosts"),
    [
        ('<a href="www.Shop.example/a">', ["www.shop.example"]),
        ('<a href="shop.example">', ["shop.example"]),
        ('<a href="//shop.example">', ["shop.example"]),
        ('<base href="https://shop.example/"><a href="a.b/c">', ["shop.example"]),
        ('<base href="https://shop.example/"><a href="mailto:a@b.example"></a><a href="#top">', []),
        ('<a href="index.html"><img src="images/a.gif"><img src="cid:a.example"><img src="a.png">', []),
    ],
)
def test_a_link_needs_no_scheme(html, hosts):
    assert [token[5:] for token in page(html).markup.split() if token.startswith("link:")] == hosts
