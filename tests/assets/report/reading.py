"""Reading the page's markup, which costs far less than a browser."""

import html
import json
import re


def body(file):
    return file.read_text(encoding="utf-8").partition("</head>")[2].partition("</main>")[0]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def sections(file):
    """Each section's markup by its id, in the page's order."""
    return dict(re.findall(r'<section id="(.*?)"(.*?)</section>', body(file), re.DOTALL))


def section(file, name):
    return "<section" + sections(file)[name]


def rates(file, dataset):
    [found] = [part for name, part in sections(file).items() if "rates" in name and f'"topic">{dataset}:' in part]
    return "<section" + found


def headline(markup):
    """A section's result, and its headline."""
    return re.search('data-result="(.*?)"', markup)[1], words(re.search("<h2>(.*?)</h2>", markup)[1])


def why(markup):
    return words(" ".join(re.findall('<p class="why">(.*?)</p>', markup)))


def charts(markup):
    return [json.loads(text) for text in re.findall(r'<script type="application/json">(.*?)</script>', markup)]


def table(markup):
    rows = re.findall("<tr.*?</tr>", markup, re.DOTALL)
    return [[words(cell) for cell in re.findall(r"<t[hd].*?</t[hd]>", row, re.DOTALL)] for row in rows]


def cards(markup):
    """Each model's rate, tags, sentences, and the marks and number of line segments of its trend."""
    return {
        words(re.search("<h3>(.*?)</h3>", card)[1]): {
            "rate": words(re.search('<p class="rate"><b>(.*?)</b>', card)[1]),
            "tags": re.findall(r'class="tag (\w+)"', card),
            "text": words(card.partition("<ul>")[2].replace("</li>", " ")),
            "marks": re.findall(r'class="mark (\w+)".*?<title>(.*?)</title>', card),
            "joins": card.count('class="join"'),
        }
        for card in re.findall('<div class="card">(.*?)</ul>', markup, re.DOTALL)
    }
