"""The live page, in headless Chromium."""

import itertools
import re

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from support import wait_until
from support.browser import open_browser
from support.group import Group, shards_of
from support.kafka_sql import flow, read_kafka
from support.web import MARKUP, REAL_TIME, Site, literal, serve


class Page:
    def __init__(self, browser):
        self.browser = browser

    def each(self, selector, expression="e.textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
        return self.browser.execute_script(script, selector)

    def wait_for(self, selector, pattern):
        wait_until(lambda: re.search(pattern, "\n".join(self.each(selector))), repr(pattern))

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")


@pytest.fixture
def page(tmp_path):
    """Fails on a script's error, and on anything that the content security policy had to stop."""
    with open_browser(tmp_path / "profile") as browser:
        yield Page(browser)
        assert [entry for entry in browser.get_log("browser") if entry["source"] != "network"] == []


def overlap(a, b):
    sides = [("left", "right"), ("top", "bottom")]
    return all(a[start] < b[end] and b[start] < a[end] for start, end in sides)


def test_a_small_pipeline_from_start_to_end(headrace, page):
    sql = f"""
        CREATE SINK nowhere USING noop;
        CREATE FLOW history AS INSERT INTO ONCE nowhere SELECT id FROM range(3);
        CREATE FLOW `{MARKUP}` DEPENDS ON (history) {REAL_TIME} AS UPDATE INTO nowhere
        SELECT concat('<img src="z">', value * 0) AS `<b>k`, max({literal(MARKUP)}) AS text,
          max(value * 0 + 9007199254740993) AS big
        FROM STREAM rate(rowsPerSecond => 100) GROUP BY 1;
        CREATE FLOW broken OPTIONS ('pipelines.maxFlowRetryAttempts' = '0')
        AS INSERT INTO ONCE nowhere SELECT CAST(concat('<img src=y>', id) AS INT) FROM range(1);
        CREATE FLOW gate AS INSERT INTO ONCE nowhere
        SELECT value FROM read_socket(listen => true, port => 0);
        CREATE FLOW patient DEPENDS ON (gate) AS INSERT INTO ONCE nowhere SELECT 1 AS n;
    """
    site = serve(headrace, sql, conf={"headrace.name": MARKUP})
    page.browser.get(site.url)
    page.wait_for("#states", "1 failed1 waiting.*running1 done")
    assert page.each("#list b")[:2] == ["broken", "patient"]
    assert page.each("#list small")[1] == "waits for gate"
    assert MARKUP in page.each("#list b")
    assert page.each("h1") == [MARKUP]
    assert page.browser.title.startswith("(1 failed) <img")
    assert len(page.each("#graph .flow")) == 5
    dashes = "getComputedStyle(e).strokeDasharray"
    assert page.each("#graph .edge.depends_on", dashes) == ["5px, 4px"] * 2
    assert set(page.each("#graph .edge.data", dashes)) == {"none"}

    page.find("#graph [data-state=failed]").click()
    page.wait_for("#notes", "CAST_INVALID_INPUT.*<img src=y>0")
    assert len(page.each("img")) == 1

    page.press("/", "onerror", Keys.ENTER)
    assert page.each("#list b") == page.each("h2") == [MARKUP]
    page.wait_for("#charts figcaption", r"Rowsin [1-9][\d.]*/s")
    wait_until(lambda: "L" in page.each("#charts .line", "e.getAttribute('d')")[0], "a line")
    page.find("[data-tab=plan]").click()
    page.wait_for("#plan", re.escape(f"flow {MARKUP}"))
    page.press(Keys.ARROW_RIGHT)
    page.find("#key [type=text]").send_keys('<img src="z">0', Keys.ENTER)
    page.wait_for("#found", "big")
    assert page.each("#found th") == ["<b>k", "text", "big"]
    assert page.each("#found td") == ['<img src="z">0', MARKUP, "9007199254740993"]
    assert len(page.each("img")) == 1
    page.find("#key [type=checkbox]").click()
    page.find("#key button").click()
    page.wait_for("#found", "nothing for this key")

    page.browser.refresh()
    page.wait_for("#tabs [aria-selected=true]", "Look up")
    assert page.each("h2") == [MARKUP]

    site.process.kill()
    page.wait_for("#banner", "The process has ended")
    assert page.find("#banner").is_displayed()
    other = f"""
        CREATE SINK nowhere USING noop;
        CREATE FLOW other {REAL_TIME} AS INSERT INTO nowhere SELECT * FROM STREAM rate();
    """
    serve(headrace, other, http=site.address[1])
    wait_until(lambda: page.each("#list b") == ["other"], "the next run's flows")
    assert not page.find("#banner").is_displayed()


def test_two_hundred_flows(headrace, page):
    sql = f"""
        CREATE SINK nowhere USING noop;
        CREATE FLOW live {REAL_TIME} AS INSERT INTO nowhere SELECT * FROM STREAM rate();
        CREATE FLOW gate AS INSERT INTO ONCE nowhere
        SELECT value FROM read_socket(listen => true, port => 0);
    """
    for number in range(197):
        sql += f"""CREATE FLOW part_{number} DEPENDS ON (gate) AS INSERT INTO ONCE nowhere
                   SELECT id FROM range(1);"""
    sql += """CREATE FLOW last OPTIONS ('pipelines.maxFlowRetryAttempts' = '0')
              AS INSERT INTO ONCE nowhere SELECT 1 / id AS n FROM range(1);"""
    page.browser.get(serve(headrace, sql).url)
    page.wait_for("#states", "1 failed197 waiting")
    assert page.each("#list b")[0] == "last"
    assert len(set(page.each("#graph .flow title"))) == 200
    boxes, (frame,) = page.boxes("#graph .node rect:last-of-type"), page.boxes("#graph")
    assert all(overlap(box, frame) and box["height"] > 5 for box in boxes)
    assert not any(overlap(a, b) for a, b in itertools.combinations(boxes, 2))

    page.press("j")
    (chosen,) = page.boxes("#graph .selected")
    assert page.each("h2") == ["last"]
    assert overlap(chosen, frame)
    assert chosen["height"] > 30
    ActionChains(page.browser).drag_and_drop_by_offset(page.find(".selected"), 50, 0).perform()
    assert page.boxes("#graph .selected")[0]["left"] == pytest.approx(chosen["left"] + 50, abs=1)
    page.press("+")
    assert page.boxes("#graph .selected")[0]["height"] > chosen["height"]

    page.press(Keys.ESCAPE)
    page.find("#states [data-state=failed]").click()
    assert page.each("#graph .flow .name") == ["last"]
    page.press(Keys.ESCAPE, "/", "part_19")
    assert page.each("#count") == ["8 of 200 flows"]

    background = page.each("body", "getComputedStyle(e).backgroundColor")
    page.find("#theme").click()
    assert page.each("body", "getComputedStyle(e).backgroundColor") != background
    page.browser.set_window_size(500, 800)
    assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]


def test_a_group(headrace, kafka, page):
    read = read_kafka(kafka.address, subscribe=kafka.topic(4))
    query = f"SELECT string(key) AS k, count(*) AS n FROM STREAM {read} GROUP BY 1"
    group = Group(headrace, "CREATE SINK target USING noop;" + flow(query, REAL_TIME, "UPDATE"))
    a = group.join("--http", 0, conf={"headrace.member": "a"})
    b = group.join(conf={"headrace.member": "b"})
    group.settle(a, b)
    own, others = ("".join(map(str, sorted(shards_of(member)))) for member in (a, b))
    page.browser.get(Site(a).url)
    page.wait_for("#member", "a, in a group of 2")
    page.wait_for("#facts .card:first-child", f"Group {group.name}.*a this one{own}b{others}$")
    page.press("j")
    page.wait_for("#facts .card:first-child", f"Spread over 4 shards.*a this one{own}b{others}$")
    b.stop()
    page.wait_for("#facts .card:first-child", "a this one0123$")
