"""`annotate`: its decisions, and its page in Chromium."""

import csv
import signal
from contextlib import closing

import pytest

from hiergraph import Corpus, InputError, Tagger, Taxonomy
from hiergraph.io.records import Document, Kept
from hiergraph.serve.decisions import Decisions
from hiergraph.serve.search import LabelSearch
from hiergraph.taxonomy import Label
from tests.serve.running import eventually, running
from tests.toy import TAXONOMY

MARKUP = '</script><img src=x onerror="document.title=1"> & <b>'
ROWS = [
    ("a", f"Free Jazz and a painting {MARKUP}", "=1+1"),
    ("b", "zorblax quibbling", "x"),
    ("c", "Rowing on the river", "y"),
]


def documents(*texts):
    return [
        Document(str(row), text, [], [], None, "", kept={"text": Kept([text], "text")})
        for row, text in enumerate(texts)
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.jsonl"])
def test_decisions_follow_their_texts_count_once_and_read_back(tmp_path, name):
    given = documents("one", "two", "one")
    given[1].labels = ["optics"]
    with closing(Decisions(given, tmp_path / name)) as decisions:
        for number, decision in enumerate([(2, "jazz", "accepted"), (2, "arts", "rejected"), (1, "optics", "cleared")]):
            decisions.record(str(number), *decision, "jazz")
        decisions.record("1", 2, "arts", "accepted", None)
        with pytest.raises(InputError, match="another hiergraph is working"):
            Decisions(given, tmp_path / name)
    with closing(Decisions([*documents("new"), *given], tmp_path / name)) as decisions:
        decisions.write(TAXONOMY)
        assert decisions.progress() == {"documents": 4, "done": 0, "judged": 1, "top_accepted": 1, "untaught": 2}
        lesson = decisions.untaught(TAXONOMY)
        assert (lesson.labels, lesson.complete_to_level) == ([["jazz"], []], [0, 0])
    written = Corpus.read(tmp_path / name, TAXONOMY)
    assert (written.labels, written.rejected) == ([[], [], [], ["jazz"]], [[], [], [], ["arts"]])
    with pytest.raises(InputError, match="decisions on 1 document that the input no longer has"):
        Decisions(given[:2], tmp_path / name)


def test_a_file_that_is_not_ours_is_not_written_over(cli, model_folder, tmp_path):
    (source := tmp_path / "in.csv").write_text("text\na\n")
    (tmp_path / "mine.csv").write_text("precious")
    for out, cause in (("mine.csv", "--overwrite"), ("in.csv", "would replace the input")):
        assert cause in cli("annotate", model_folder, source, "--out", tmp_path / out, "--port", 0).err
    assert (tmp_path / "mine.csv").read_text() == "precious"


def test_search_puts_whole_names_before_starts_and_parts():
    names = ["Smart cards", "Modern art", "Artists", "Art", "Café society"]
    search = LabelSearch(Taxonomy(Label(f"urn:{number}", name) for number, name in enumerate(names)))
    assert search.find(" ART", 9) == ["urn:3", "urn:2", "urn:1", "urn:0"]
    assert (search.find("soc cafe", 9), search.find("urn:1", 9), search.find("", 9)) == (["urn:4"], ["urn:1"], [])


class Page:
    def __init__(self, browser):
        self.browser = browser

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((each) => each.textContent)"
        return self.browser.execute_script(script, selector)

    def shows(self, selector, *expected, seconds=30):
        """Wait until the first elements of a kind start with these texts."""

        def fits():
            found = self.texts(selector)
            return (
                len(found) >= len(expected)
                and all(map(str.startswith, found, expected))
                and bool(found) == bool(expected)
            )

        try:
            eventually(fits, seconds)
        except AssertionError:
            pytest.fail(f"{selector} shows {self.texts(selector)}, not {expected}")

    def press(self, *keys):
        self.browser.switch_to.active_element.send_keys(*keys)

    def click(self, selector):
        self.browser.execute_script("document.querySelector(arguments[0]).click()", selector)


@pytest.mark.filterwarnings("ignore:the model has met no labelled document")
@pytest.mark.programs
def test_the_whole_job_from_a_model_with_no_examples(browser, cli, tmp_path):
    taxonomy = Taxonomy([*TAXONOMY, Label("odd", MARKUP, ("arts",))])
    Tagger(taxonomy, config={"dim": 16, "epochs": 2}).fit().save(model := tmp_path / "model")
    with (source := tmp_path / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "title", "shelf"), *ROWS])
    command, page = ("annotate", model, source, "--out", out := tmp_path / "out.csv"), Page(browser)
    with running(*command) as service:
        browser.get(service.url)
        page.shows("#text", ROWS[0][1])
        assert not page.texts("main img, main b")
        page.click("[aria-label='Accept Jazz']")
        page.shows("#decided .name", "Jazz")
        page.click("[aria-label^='Reject </script>']")
        page.shows("#suggestions .name", "Painting")
        page.shows("#text mark", "painting")
        page.press("r")
        page.shows("#decided .verdict", "accepted", "rejected", "rejected")
        page.press("u")
        page.shows("#suggestions .name", "Painting")
        page.press("a", "n")
        page.shows("#title", "Document 2: b")
        page.shows("#saved", "All decisions saved")
        service.stop(signal.SIGKILL)
        page.press("1")
        page.shows("#alert", "No connection to hiergraph. Trying again. This browser keeps 1 decision")
        page.shows("#decided .verdict", "accepted, unsaved")
    with running(*command, port=service.port) as service:
        page.shows("#saved", "All decisions saved")
        assert (page.texts("#alert"), page.texts("#decided .verdict")) == ([""], ["accepted"])
        page.press("u")
        page.shows("#decided li")
        first = browser.current_window_handle
        browser.switch_to.new_window("tab")
        browser.get(service.url)
        page.shows("#progress", "1 of 3 done")
        page.shows("#title", "Document 2: b")
        page.press("/")
        page.press("tenn")
        page.shows("#found .name", "Tennis")
        page.press("\n")
        page.shows("#decided .name", "Tennis")
        page.shows("#saved", "All decisions saved")
        browser.close()
        browser.switch_to.window(first)
        page.shows("#decided .name", "Tennis")
        page.shows("#teach", "Teach the model (2)")
        page.click("#teach")
        page.shows("#teach", "Teaching")
        page.press("n")
        page.shows("#suggestions .name", "Rowing")
        page.shows("#announcer", "The model has learned", seconds=240)
        assert service.get("api/step", params={"order": "useful"}).json()["position"] == 2
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map((each) => each.name)")
        assert all(each.startswith(service.url) for each in loaded)
        assert service.get("api/status", headers={"origin": "https://other.example.org"}).status_code == 403
        assert service.stop() == 0
    written = Corpus.read(out, taxonomy)
    assert (written.labels, written.rejected) == ([["jazz", "painting"], ["tennis"], []], [["odd"], [], []])
    assert "'=1+1" in out.read_text()
    assert next(iter(Tagger.load(model).suggest(["zorblax"], assigned=True)[0]["scores"])) == "tennis"
