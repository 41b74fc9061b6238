"""Take the text out of a web page."""

from html.parser import HTMLParser

from hiergraph.errors import InputError

# The elements whose content a browser does not show.
_UNSEEN = {"script", "style", "template"}
# The elements that may stand inside a word. Any other starts a new line.
_INLINE = {"a", "abbr", "b", "code", "em", "font", "i", "mark", "small", "span", "strong", "sub", "sup", "u", "wbr"}


def visible_text(html: str) -> str:
    """Return a page's title and the text that a browser shows, with a line for each block."""
    parser = _TextParser()
    try:
        parser.feed(html)
        parser.close()
    except AssertionError as error:  # which is how the parser reports a malformed declaration
        raise InputError(f"this HTML is damaged ({error})") from None
    lines = (" ".join(line.split()) for line in "".join(parser.pieces).split("\n"))
    return "\n".join(filter(None, lines))


class _TextParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self.unseen_depth = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.unseen_depth += tag in _UNSEEN
        self.pieces.append("" if tag in _INLINE else "\n")

    def handle_endtag(self, tag: str) -> None:
        self.unseen_depth = max(self.unseen_depth - (tag in _UNSEEN), 0)
        self.pieces.append("" if tag in _INLINE else "\n")

    def handle_data(self, data: str) -> None:
        if not self.unseen_depth:
            self.pieces.append(data.replace("\n", " "))
