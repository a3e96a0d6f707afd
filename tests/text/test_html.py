import pytest

from nbspam.text.message import read


def page(html):
    return read(f"Content-Type: text/html; charset=utf-8\n\n{html}".encode())


@pytest.mark.parametrize(
    "hidden",
    [
        '<div style="display: none"><p>salad</p></div>',
        "<span hidden>salad</span>",
        '<span style="VISIBILITY:hidden">salad</span>',
        '<span style="font-size:0px">salad</span>',
        '<span style="font-size:1px !important">salad</span>',
        '<span style="opacity:0.0">salad</span>',
        '<div style="max-height:0;overflow:hidden">salad</div>',
        '<div style="position:absolute;left:-9999px">salad</div>',
        '<font color="#FFFFFF">salad</font>',
        '<span style="color:white">salad</span>',
        '<div style="background:#123"><span style="color:#112233">salad</span></div>',
        '<style>/* a */ .a, .b { display:none }</style><div class="b">salad</div>',
        "<script>salad</script>",
        "<title>salad</title>",
        "<!-- salad -->",
    ],
)
def test_hidden_text_is_not_read(hidden):
    assert page(f"{hidden}<p>seen</p>").body == "seen"


@pytest.mark.parametrize(
    "html",
    [
        '<td style="font-size:0"><div style="font-size:13px">seen</div></td>',
        '<table bgcolor="navy"><tr><td><font color="white">seen</font></td></tr></table>',
        '<div style="background:url(a.png);color:#fff">seen</div>',
        '<div style="opacity:0.5;font-size:0.9em">seen</div>',
        '<style>@media (max-width:1px) { .a { display:none } }</style><div class="a">seen</div>',
        '<style>.w td{background:#000}</style><table class=w><tr><td style="color:#fff">seen',
        "<style>p{display:none} div p{display:block}</style><div><p>seen",
        '<style>.a{font-size:0}.b p{font-size:14px}</style><div class="a b"><p>seen',
        "<style media=print>.d{display:none}</style><div class=d>seen",
        "s<b>e</b><!-- x -->e<made-up>n</made-up>",
        "<body></body></html>seen",
        "<div>" * 5_000 + "seen",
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
