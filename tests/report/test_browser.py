from dataclasses import replace
from pathlib import Path

import pytest

from harness.explore.campaign import Campaign
from harness.report.page import write_exploration
from harness.suite.runner import Entry, Suite
from harness.transcript import events as e
from tests.cli.terminal import command, save
from tests.cli.terminal import project as project
from tests.report.entries import changed, mixed, passed, weather
from tests.transcript.runs import Run, tool

MARKUP = "</noscript></title></svg></script>\"'><img src=x onerror=alert(1)><u>{{ 7*7 }}&amp;"
FIRST_BLOCK_AGENT = """
import anthropic

def run(text):
    messages = [{"role": "user", "content": text}]
    reply = anthropic.Anthropic().messages.create(model="claude-sonnet-5", max_tokens=9, messages=messages)
    return reply.content[0].text
"""
CONTRASTS = """() => {
  const canvas = document.createElement('canvas').getContext('2d', {willReadFrequently: true});
  const light = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(v => ((v / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim());
  return [...document.querySelectorAll('body :not(script, title)')].filter(hasText).map(node => {
    const style = getComputedStyle(node);
    const ratio = light(node instanceof SVGElement ? style.fill : style.color) / light(behind(node));
    return [Math.max(ratio, 1 / ratio), node.outerHTML];
  });
}"""


def open_all(page):
    page.evaluate("document.querySelectorAll('.card').forEach(card => card.open = true)")
    page.locator("noscript").first.wait_for(state="detached")
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")


def shown(page):
    return page.locator(".card:visible .name").all_text_contents()


def highlighted(page):
    visible = "[...CSS.highlights.get('match')].filter(one => one.startContainer.parentElement.checkVisibility())"
    return page.evaluate(f"{visible}.map(one => one.startContainer.data.slice(one.startOffset, one.endOffset))")


def focused(page):
    return page.evaluate("document.activeElement.closest('.card').querySelector('.name').textContent")


def fragment(page):
    return page.evaluate("location.hash")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def sharing():
    """Two runs with one change to the answer. The second also asks about another city."""
    return [
        changed(weather(), weather(answer="Foggy."), "one.yaml"),
        changed(weather(), weather("Rome", answer="Foggy."), "two.yaml"),
    ]


def test_failures_come_first_and_open_with_their_diff(opened):
    page = opened(mixed())
    assert shown(page) == ["changed.yaml", "invalid.yaml", "good.yaml", "other.yaml", "skipped.yaml"]
    assert page.title() == "harness run: 1 failed, 1 invalid, 2 passed, 1 skipped"
    assert page.locator(".card[open]").count() == 2
    assert page.locator(".diff .removed").all_inner_texts() == ["-  assistant: Sunny.", "-answered: Sunny."]
    assert page.locator(".diff .added mark").all_inner_texts() == ["Rainy", "Rainy"]


def test_the_timeline_is_readable_and_leads_to_the_conversation(opened):
    page = opened([passed()])
    labels = ["user", "1 error 429", "rate_limit", "30 s", "2 tool_use", "weather", "3 end_turn", "answered"]
    assert page.locator(".bar text").all_text_contents() == labels
    assert page.locator(".tick").all_text_contents() == ["0 s", "30 s"]
    fits = "bars => bars.map(bar => bar.lastChild.getBBox().width < bar.querySelector('rect').getBBox().width)"
    assert page.locator(".bar").evaluate_all(fits) == [True] * len(labels)
    page.locator(".bar", has_text="weather").click()
    assert page.locator("li.current b").inner_text() == "tool weather starts"


def test_it_is_searched_filtered_and_opened_from_the_keyboard(opened):
    page = opened(mixed())
    page.keyboard.type('/"OSLO" sunny')
    assert shown(page) == ["other.yaml"]
    assert page.get_by_role("status").inner_text() == "1 of 5 shown"
    for key in ("Escape", "j", "j", "j", "j", "k", "Enter"):
        page.keyboard.press(key)
    assert page.locator(".card[open] .name").all_text_contents() == ["changed.yaml", "invalid.yaml", "good.yaml"]
    for key in ("/", "Shift+Tab", "Shift+Tab", "Space"):
        page.keyboard.press(key)
    assert shown(page) == ["good.yaml", "other.yaml"]
    page.keyboard.press("Space")
    assert len(shown(page)) == 5


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_both_themes_have_contrast(opened, scheme):
    page = opened([*mixed(), *sharing()], color_scheme=scheme)
    open_all(page)
    ratio, element = min(page.evaluate(CONTRASTS))
    assert ratio >= 4.5, element
    is_dark = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]) < 128"
    assert page.evaluate(is_dark) == (scheme == "dark")
    page.click("#theme")
    assert page.evaluate(is_dark) != (scheme == "dark")


def test_on_a_narrow_screen_only_the_timeline_scrolls_sideways(opened):
    long = "x" * 500
    entries = [
        *mixed(),
        *sharing(),
        changed(weather(), weather(long, answer=long), f"{long[:200]}.yaml", [f"{long}\n{long}"]),
    ]
    page = opened(entries, width=320, height=6000)
    open_all(page)
    too_wide = "nodes => nodes.filter(node => node.scrollWidth > node.clientWidth).map(node => node.className)"
    assert set(page.locator("html, #failures, .card, .scroll").evaluate_all(too_wide)) == {"scroll"}


def test_markup_stays_text_everywhere(opened):
    run = Run(watched=[MARKUP], system=MARKUP, tools=[tool(MARKUP)], model=MARKUP).add(e.UserTurn, MARKUP)
    run.send().error(message=MARKUP).turn((MARKUP, {MARKUP: MARKUP})).answer(f"{MARKUP}\x1b[2J\u202e\0\ud800")
    entry = changed(weather(), run.raises(MARKUP * 40).transcript, others=[f"{MARKUP}\n{MARKUP}"])
    page = opened([replace(entry, path=Path(MARKUP), variant=MARKUP, notes=[MARKUP], description=MARKUP)], MARKUP)
    page.fill("#search", "<img")
    assert "<img" in highlighted(page)
    assert page.locator("img, u").count() == 0
    assert page.locator("script").count() == 1
    for selector in (
        "h1",
        ".description",
        ".note",
        ".name .tag",
        ".failure h2",
        ".what",
        "li.user .text",
        "li.broken .text",
    ):
        assert page.locator(selector).first.text_content() == MARKUP
    assert "\\u001b[2J\\u202e\\u0000\\ud800" in page.locator(".diff").text_content()
    assert page.locator("li.end .text").text_content() == MARKUP + r"\x1b[2J\u202e\x00\ud800"


def test_the_policy_would_stop_a_script_that_got_in(opened):
    page = opened([passed()])
    page.evaluate("document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = 1'}))")
    assert page.evaluate("window.ran") is None
    assert "Content Security Policy" in opened.noise.pop()


def findings():
    text = "{}: A customer pays twice.\nWhen:  tool_error\nWhat:  after reply 2, `pay` ran twice"
    found = [
        Entry(Path("bot.yaml"), "once", "failed", [text.format(level.capitalize())], transcript=weather(), label=level)
        for level in ("low", "high")
    ]
    summaries = [Entry(Path(name), "", "passed", notes=["200 runs"]) for name in ("bot.yaml", "clean.yaml")]
    write_exploration(Path("found.html"), [*found, *summaries])
    return Path("found.html")


def test_a_campaign_counts_only_its_findings_and_leads_with_what_they_cost(opened):
    page = opened(findings())
    assert page.inner_text(".verdict") == "2 findings"
    assert page.locator("button[data-status]").all_inner_texts() == ["1 high", "1 low"]
    assert page.locator(".card > summary").first.text_content().startswith("high A customer pays twice.")
    assert page.locator("#failures a").first.text_content() == "high A customer pays twice. once · rate_limit"
    assert page.locator(".card.high .rows dt").all_inner_texts() == ["When", "What"]
    page.click("#failures .low a")
    assert page.inner_text(".card.low li.current b") == "reply 2: tool_use"
    page.click("button.high")
    assert page.get_by_role("status").inner_text() == "1 of 2 shown"


def test_a_campaign_reads_without_javascript(browser):
    page = browser.new_page(java_script_enabled=False)
    page.goto(findings().absolute().as_uri())
    assert page.inner_text("h1") == "harness explore"
    page.click("#failures .high a")
    assert page.inner_text("li:target b") == "reply 2: tool_use"
    page.close()


def test_a_link_to_a_run_works_in_a_page_with_other_runs(opened):
    odd = replace(passed("a b/项目?#%:.yaml"), variant="n=1")
    page = opened([odd])
    page.click(".permalink")
    page = opened([*mixed(), odd], at=fragment(page))
    assert focused(page) == "a b/项目?#%:.yaml n=1"
    assert page.locator(".card.current .steps").is_visible()
    for missing in ("#run/gone.yaml", "#run/good.yaml:999", "#search?status=nonsense&q=%", "#%E0"):
        assert opened(mixed(), at=missing).locator(".card").count() == 5


def test_the_address_keeps_the_search_and_the_filters(opened):
    page = opened(mixed())
    page.fill("#search", '"oslo" hi')
    page.click("button.passed")
    press(page, "j")
    assert fragment(page) == "#run/other.yaml?q=%22oslo%22+hi&status=passed"
    page.reload()
    assert (shown(page), page.input_value("#search")) == (["other.yaml"], '"oslo" hi')
    assert page.get_attribute("button.passed", "aria-pressed") == "true"
    assert not page.locator("#failures").is_visible()
    page.click(".bar >> visible=true")
    assert fragment(page) == "#run/other.yaml:0?q=%22oslo%22+hi&status=passed"
    page.go_back()
    page.locator(".card.current").wait_for()


def test_matches_are_highlighted_wherever_they_are(opened):
    page = opened(mixed(), at="#?q=oslo")
    assert highlighted(page) == ["Oslo"] * 2
    assert page.inner_text(".excerpt:visible").count("Oslo") == 2
    page = opened([passed()], at="#?q=does+WEATHER.")  # In a tool's description, which is folded.
    assert highlighted(page) == ["Does", "weather."]
    page.fill("#search", "")
    assert highlighted(page) == []


def test_each_failure_is_listed_first_and_leads_to_its_place(opened):
    save(
        "a.yaml",
        """
        user: Hi
        tools: {look: {returns: ok}}
        script: [call: {look: {}}, say: Hello.]
        faults: [rate_limit: {request: 2, retry_after: 30}]
        expect: {answer: Bye., tool_runs: {look: 2}, waits: [1]}
        """,
    )
    page = opened([*Suite([Path("a.yaml")]).run(Path("a.yaml")), changed(weather(), weather(answer="Rainy."))])
    assert page.locator("#failures").bounding_box()["y"] < page.locator("main").bounding_box()["y"]
    places = set()
    for link in page.locator("#failures a").all():
        page.click("#collapse")
        assert page.locator(".card[open]").count() == 0
        link.click()
        assert 0 <= page.locator("li.current").bounding_box()["y"] < 720
        assert page.inner_text("li.current .flag") == f"✕ {link.locator('.what').inner_text()}"
        places.add((page.inner_text("li.current b"), *page.locator(".bar.current text").all_text_contents()))
    assert places == {
        ("answered", "answered"),
        ("tool look starts", "look"),
        ("request 2", "2 error 429", "rate_limit"),
        ("reply 3: end_turn", "3 end_turn"),
    }


def test_a_shared_change_is_shown_once(opened):
    page = opened(sharing())
    assert page.locator(".what").all_inner_texts()[1:] == ["2 snapshots have the same change"]
    assert page.locator(".added", has_text="answered: Foggy.").count() == 1
    assert page.locator(".holders a").all_inner_texts() == ["one.yaml", "two.yaml"]
    assert page.locator(".card .added mark").all_inner_texts() == ["Rome", "Rome"]
    page.locator("#failures a").first.click()
    assert page.inner_text("li.current b") == "reply 2: tool_use"


def test_a_line_with_several_edits_marks_each(opened):
    page = opened([changed(weather(answer="Hot in Rome at noon."), weather(answer="Cold in Rome at dusk."))])
    assert page.locator(".added").first.locator("mark").all_inner_texts() == ["Cold", "dusk"]


def test_an_interrupted_run_says_so(opened, monkeypatch):
    def interrupted_at_b(suite, path, run=Suite.run):
        if path.stem == "b":
            raise KeyboardInterrupt
        return run(suite, path)

    for name in "ab":
        save(f"scenarios/{name}.yaml", "user: Hi\nscript: [say: Hello.]")
    monkeypatch.setattr(Suite, "run", interrupted_at_b)
    assert command("run", "--html", "out.html").status == 130
    page = opened(Path("out.html"))
    assert page.title() == "harness run (interrupted): 1 passed"
    assert page.inner_text(".verdict") == "Interrupted: 1 scenario passed"
    assert "stopped before its end" in page.get_by_role("alert").inner_text()
    assert page.locator("header.passed, .share").count() == 0


@pytest.mark.parametrize(
    ("agent", "verdict", "tone"),
    [("{}", "No findings so far", "interrupted"), ("{entry: 'bot.py:run'}", "1 finding so far", "failed")],
)
def test_an_interrupted_campaign_says_so(opened, monkeypatch, agent, verdict, tone):
    def interrupted(runs, found):
        if found or agent == "{}":
            raise KeyboardInterrupt

    monkeypatch.setattr(Campaign, "run", lambda campaign, _, run=Campaign.run: run(campaign, interrupted))
    save("bot.py", FIRST_BLOCK_AGENT)
    for name in ("first.yaml", "second.yaml"):
        save(name, f"agent: {agent}\nuser: Hi\nscript: [say: Hello.]")
    assert command("explore", "first.yaml", "second.yaml", "--jobs", "1", "--html", "out.html").status == 130
    page = opened(Path("out.html"))
    assert page.title().startswith("harness explore (interrupted)")
    assert page.inner_text(".verdict") == f"Interrupted: {verdict}"
    assert "may have bugs that are not shown" in page.get_by_role("alert").inner_text()
    assert (page.get_attribute("header", "class"), page.locator(".share").count()) == (tone, 0)
    assert page.locator(".card.summary .name").all_inner_texts() == ["first.yaml"]
    assert "because it was interrupted" in page.text_content(".card.summary .gist")


def test_slow_and_hanging_tools_are_in_the_timeline(opened):
    save(
        "a.yaml",
        """
        user: Hi
        tools: {look: {returns: ok}, book: {returns: ok}}
        script: [call: [look: {}, book: {}], say: Done.]
        faults: [tool_slow: {tool: look, takes: 5}, tool_hang: {tool: book}]
        """,
    )
    command("run", "a.yaml", "--html", "out.html")
    page = opened(Path("out.html"))
    assert page.locator(".bar.fault text").all_text_contents() == ["tool_slow", "tool_hang"]
    assert "2 faults" in page.inner_text(".figures")


def test_services_sessions_and_crashes_are_in_the_timeline(opened):
    run = Run().add(e.UserTurn, "Hi", session="ann").add(e.ServiceCalled, "shop", 1, "GET /", session="ann")
    run.add(e.ServiceAnswered, "shop", 1, 503, fault="service_error", session="ann")
    run.send().add(e.Crashed, "at request 1", "crash").add(e.Responded, 200)
    page = opened([Entry(Path("a.yaml"), "", "passed", transcript=run.transcript)])
    assert page.locator(".lanes text").all_text_contents() == ["agent", "model", "faults", "services"]
    labels = ["ann: user", "ann: shop 503", "ann: service_error", "1 no reply", "crash", "status 200"]
    assert page.locator(".bar text").all_text_contents() == labels
    assert page.locator(".restart").count() == 1
    assert page.inner_text("li.status b") == "status 200"


def test_j_and_k_keep_their_place(opened):
    page = opened(mixed())
    press(page, "j", "j", "j")
    page.click("h1")
    press(page, "/", "Escape", "j")
    assert focused(page) == "other.yaml"
    page.click("button.failed")
    page.click("button.skipped")
    press(page, "j", "j")
    assert focused(page) == "skipped.yaml"
    press(page, "k", "k", "c")
    assert (focused(page), page.locator(".card[open]").count()) == ("changed.yaml", 0)


def test_bars_are_reached_by_keyboard(opened):
    page = opened([passed()])
    press(page, "j", "Tab", "Tab", "End", "ArrowLeft", "ArrowLeft")
    assert page.text_content(".bar:focus text") == "weather"
    assert page.locator(".bar[tabindex='0']").count() == 1
    press(page, "Enter")
    assert page.inner_text("li:focus b") == "tool weather starts"
