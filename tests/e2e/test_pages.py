"""`--format html`, `--plots` and the other formats, as their readers see them."""

import csv
import json
import random
import re
from xml.etree import ElementTree

import pytest
from browser import evaluate

HOSTILE = '=1+1,"</td><img src=x onerror="window.hit=1"></script>'


def trial(model, devices, batch, rng):
    parameters = {"model": model, "method": "full", "seq": "128"}
    parameters |= {"devices": str(devices), "batch": str(batch)}
    entry = {"name": f"{model} x{devices} {batch}", "parameters": parameters, "hardware": "A100"}
    if batch == 16:
        return entry | {"outcome": "out-of-memory", "cause": HOSTILE}
    rate = rng.uniform(900, 1100) * devices**0.8 * batch**0.4
    step = batch * devices * 128 / rate
    metrics = {
        "tokens_per_second": {"value": rate, "low": rate * 0.97, "high": rate * 1.03, "n": 28},
        "peak_memory_bytes": {"value": batch * 3e8, "unit": "bytes", "scope": "per-device"},
    }
    metrics["tokens_per_second"]["unit"] = "tokens/s"
    steps = [9 * step, 2 * step] + [step * rng.uniform(0.95, 1.05) for _ in range(28)]
    attempt = {"outcome": "ok", "steps": steps, "warmup_steps": 2}
    return entry | {"outcome": "ok", "metrics": metrics, "attempts": [attempt]}


def store_study(trainmark, models):
    """Ten trials a model: five batch sizes on one device and on four."""
    rng = random.Random(1)
    trials = [trial(m, d, b, rng) for m in models for d in (1, 4) for b in (1, 2, 4, 8, 16)]
    run = {"argv": ["model", *models[:2]], "environment": {"torch": "2.9"}}
    (trainmark.folder / "study.json").write_text(
        json.dumps({"schema": 1, "run": run, "trials": trials})
    )
    trainmark("import", "study.json", "--output", "page.html", "--plots", "new/plots")
    return trainmark.folder / "page.html"


@pytest.fixture
def page(trainmark):
    return store_study(trainmark, ["small", HOSTILE])


def contrast(*colours):
    """As WCAG defines it, for two colours written "rgb(1, 2, 3)"."""
    lights = []
    for colour in colours:
        parts = [int(part) / 255 for part in re.findall(r"\d+", colour)]
        linear = [p / 12.92 if p <= 0.04045 else ((p + 0.055) / 1.055) ** 2.4 for p in parts]
        lights.append(0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2] + 0.05)
    return max(lights) / min(lights)


LOOK = """(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const style = (selector) => getComputedStyle(all(selector)[0]);
  const heading = all("th").find((th) => th.textContent.startsWith("peak memory"));
  heading.click();
  const rows = [...heading.closest("table").tBodies[0].rows];
  const spills = (text) => {
    const [box, chart] = [text, text.ownerSVGElement].map((one) => one.getBoundingClientRect());
    return box.left < chart.left || box.right > chart.right;
  };
  return {
    first: all("h2, .answer")[0].textContent,
    sections: all("h2").map((h2) => h2.textContent),
    memory: rows.map((row) => row.cells[heading.cellIndex]?.textContent ?? null),
    charts: all("svg").length,
    injected: all("img").length + (window.hit ?? 0),
    fetched: performance.getEntriesByType("resource").length,
    too_wide: document.documentElement.scrollWidth > innerWidth,
    spilt: all(".charts:not(.small) text").filter(spills).map((text) => text.textContent),
    page: [style("body").color, style("body").backgroundColor],
    chart: [style("svg .quiet").fill, style(".paper").fill],
  };
})()"""


@pytest.mark.parametrize("dark", [False, True])
def test_the_page_answers_first_sorts_and_is_readable_offline(page, dark):
    seen = evaluate(page, LOOK, dark=dark)
    assert "Best for small devices=1: batch=8" in seen["first"]
    assert {"Charts", "Without a result", "Step times", "Environment"} < set(seen["sections"])
    assert seen["memory"][::4] == ["2.24 GiB", "1.12 GiB", "572 MiB", "286 MiB", None]
    assert (seen["injected"], seen["fetched"], seen["too_wide"]) == (0, 0, False)
    assert seen["spilt"] == []
    assert min(contrast(*seen["page"]), contrast(*seen["chart"])) > 4.5
    assert (contrast(seen["page"][1], "rgb(0, 0, 0)") < 2) == dark


def test_the_page_holds_a_thousand_trials(trainmark):
    page = store_study(trainmark, [f"model-{number}" for number in range(100)])
    seen = evaluate(page, LOOK)
    assert len(seen["memory"]) == 1000
    assert seen["charts"] > 800
    assert not seen["too_wide"]
    assert page.stat().st_size < 5e6


def test_plots_are_whole_svg_files(page):
    files = {file.stem: ElementTree.parse(file) for file in page.parent.glob("new/plots/*")}
    assert {"throughput", "memory", "bars", "scaling", "steps-4"} < set(files)
    assert {tree.getroot().tag for tree in files.values()} == {"{http://www.w3.org/2000/svg}svg"}
    assert "ideal" in files["scaling"].getroot().itertext()


@pytest.mark.sanitized
def test_csv_and_junit_give_their_readers_the_text_back(trainmark, page):
    rows = list(csv.DictReader(trainmark("report", "last", "--format", "csv").stdout.splitlines()))
    assert rows[4]["cause"] == "'" + HOSTILE
    suites = ElementTree.fromstring(trainmark("report", "last", "--format", "junit").stdout)
    assert suites.find(".//skipped").get("message") == "out-of-memory: " + HOSTILE


def test_a_wrong_axis_or_folder_is_refused(trainmark, page):
    assert '"batch"' in trainmark("report", "last", "--rows", "bach", status=2).stderr
    assert "--plots" in trainmark("report", "last", "--plots", page / "x", status=2).stderr
