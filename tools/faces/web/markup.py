"""Stored text as HTML. Whatever it holds stays text: no tag, image or script of its own gets through."""

import re
from functools import cache

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

from memkit.projections.evidence.query import Query
from memkit.projections.search.analysis import CJK, parts, words
from memkit.projections.secrets import mask
from memkit.tools.common.text import printable

_WORD = re.compile(rf"[{CJK}]|(?:(?![{CJK}])[^\W_])+")
# Some of Pygments' rarer lexers take exponential time on crafted text.
_LANGUAGES = frozenset(
    "bash c c++ console cpp cs csharp css diff dockerfile go html ini java javascript js json jsx kotlin "
    "make php py python rb ruby rust sh shell sql swift toml ts tsx typescript xml yaml yml zsh".split()
)
_COLOURED_CHARACTERS_MAX = 20_000
_NESTING_MAX = 20
_BACKTICKED = re.compile(r"`([^`]+)`")
# Headings' hashes, fences, tables' rules, the marks around bold text and code, and escapes.
_ADORNMENT = re.compile(r"(?m)^#{2,6} |^```.*|^\|[-:| ]+$|\*\*([^*\n]+)\*\*|`([^`\n]+)`|\\([_*])")
_WEB_ADDRESS = re.compile("https?://", re.IGNORECASE)
_SCHEME = re.compile("[^/]*:(?![0-9]+$)")
_PREFIX_CHARACTERS_MIN = 4


def safe(text: str) -> str:
    return printable(mask(text.replace("\r\n", "\n")))


def marked(text: str, query: Query | None = None) -> Markup:
    """Plain text, with the query's words marked in any of their forms."""
    text = safe(text)
    if query is None:
        return escape(text)
    wanted = {form for unit in query.units for form in unit.forms}
    prefixes = tuple(unit.word for unit in query.units if len(unit.word) >= _PREFIX_CHARACTERS_MIN)
    pieces, position = [], 0
    for found in _WORD.finditer(text):
        if any(word in wanted or word.startswith(prefixes) for word in (*words(found[0]), *parts(found[0]))):
            pieces += [escape(text[position : found.start()]), Markup("<mark>%s</mark>") % found[0]]
            position = found.end()
    return Markup().join([*pieces, text[position:]])


def plain_lines(text: str) -> str:
    """Without the carriage returns of Windows' line ends, which operations hand over as escapes."""
    return text.replace("\\u{d}\n", "\n")


def unadorned(text: str) -> str:
    """Markdown as it reads in an excerpt of one line."""
    return _ADORNMENT.sub(lambda found: "".join(found.groups("")), text)


def sentence(text: str) -> Markup:
    """A line of plain text, in which backticks surround code."""
    pieces = _BACKTICKED.split(safe(text))
    return Markup().join(Markup("<code>%s</code>") % p if n % 2 else p for n, p in enumerate(pieces))


def markdown(text: str, query: Query | None = None, *, breaks: bool = True, literal: bool = False) -> Markup:
    """With `breaks` a newline is kept, as in a chat; without, lines are joined, as in a document.

    With `literal`, words keep their underscores, stars and backslashes, as in `__init__` or `*args`.
    """
    parser, env = _parser(breaks, literal), {"query": query}
    tokens = parser.parse(safe(text), env)
    if any(token.level >= _NESTING_MAX - 1 for token in tokens):
        # The parser would drop whatever lies deeper.
        return Markup("<pre>%s</pre>") % marked(text, query)
    return Markup(parser.renderer.render(tokens, parser.options, env))


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Whatever fails this is shown as it was written."""
        return bool(_WEB_ADDRESS.match(url)) or not _SCHEME.match(url)


@cache
def _parser(breaks: bool, literal: bool) -> MarkdownIt:
    parser = _Parser("js-default", {"html": False, "breaks": breaks, "maxNesting": _NESTING_MAX})
    parser.disable(["emphasis", "strikethrough", "escape", "entity"] if literal else [])
    rules = {
        "text": _text,
        "code_inline": _code,
        "code_block": _block,
        "fence": _block,
        "image": _image,
        "link_open": _link,
        "th_open": _cell,
        "td_open": _cell,
        "heading_open": _heading,
        "heading_close": _heading,
    }
    for name, rule in rules.items():
        parser.add_render_rule(name, lambda _, tokens, at, __, env, rule=rule: rule(tokens[at], env["query"]))
    return parser


def _text(token: Token, query: Query | None) -> str:
    # Masked once more: undoing Markdown's escapes can give a secret its shape back.
    return str(marked(token.content, query))


def _code(token: Token, query: Query | None) -> str:
    return f"<code>{marked(token.content, query)}</code>"


def _block(token: Token, query: Query | None) -> str:
    code, language = token.content, token.info.strip().lower().partition(" ")[0]
    html = str(marked(code, query))
    # A reader who came from a search needs the match more than the colours.
    if language in _LANGUAGES and len(code) <= _COLOURED_CHARACTERS_MAX and "<mark>" not in html:
        html = highlight(safe(code), get_lexer_by_name(language), HtmlFormatter(nowrap=True))
    return f'<pre class="code" tabindex="0"><code>{html}</code></pre>\n'


def _image(token: Token, query: Query | None) -> str:
    label = f"{token.content} ({token.attrs['src']})".strip()
    return f'<span class="image">Image, not loaded: {marked(label)}</span>'


def _link(token: Token, query: Query | None) -> str:
    address = str(token.attrs["href"])
    if not _WEB_ADDRESS.match(address) or safe(address) != address:
        # A file's path leads nowhere from here.
        return f'<a title="{marked(address)}">'
    return f'<a href="{escape(address)}" title="{escape(address)}" rel="noreferrer noopener">'


def _cell(token: Token, query: Query | None) -> str:
    # The content security policy forbids the inline style that would align it.
    side = str(token.attrs.get("style", "left")).removeprefix("text-align:")
    return f'<{token.tag} class="{side}">'


def _heading(token: Token, query: Query | None) -> str:
    # One level down, since the page has its own title.
    return f"<{'/' if token.nesting < 0 else ''}h{min(6, int(token.tag[1]) + 1)}>"
