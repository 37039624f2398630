"""`--format html`, `--plots` and the other formats, as their readers see them."""

import csv
import json
import random
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from browser import evaluate

RELEASED = Path(__file__).with_name("released")
SVG = "{http://www.w3.org/2000/svg}"
GIB = 2**30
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
    first: document.body.firstElementChild.textContent,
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
    assert {tree.getroot().tag for tree in files.values()} == {SVG + "svg"}
    assert "ideal" in files["scaling"].getroot().itertext()


def released(name):
    return json.loads((RELEASED / name).read_text())


def report_of(trainmark, document):
    """The page of a document, and its plots by name."""
    (trainmark.folder / "run.json").write_text(json.dumps(document))
    trainmark("report", "run.json", "--output", "page.html", "--plots", "plots")
    files = trainmark.folder.glob("plots/*.svg")
    plots = {file.stem: ElementTree.parse(file).getroot() for file in files}
    return trainmark.folder / "page.html", plots


def words_in(chart):
    return " ".join(text.text for text in chart.iter(SVG + "text"))


def drawn(chart, css):
    return [part for part in chart.iter() if css in part.get("class", "").split()]


def stacks_in(chart, capacities):
    """For each bar, the GiB of its parts, on the scale that its capacity line sets."""
    stacks, parts = [], {}
    for group in chart.iter(SVG + "g"):
        tip, shape = group
        if tip.text != "capacity":
            parts[tip.text.split(":")[0]] = float(shape.get("width"))
            continue
        start = float(drawn(chart, "room")[0].get("x"))
        pixels = float(re.match(r"M([\d.]+)", shape.get("d"))[1]) - start
        scale = capacities[len(stacks)] / pixels
        stacks.append({name: width * scale for name, width in parts.items() if width})
        parts = {}
    return stacks


@pytest.mark.sanitized
def test_a_fit_stacks_its_memory_against_each_cards_capacity(trainmark):
    document = released("format-1/fit.json")
    document["trials"][1]["metrics"]["capacity_bytes"]["value"] = 40 * GIB
    page, plots = report_of(trainmark, document)
    state = {"weights": 14.96, "optimizer": 29.92}
    assert stacks_in(plots["fit"], [79.11, 40]) == [
        pytest.approx(state | {"activations": 15.26, "reserve": 4.01}, abs=0.1),
        pytest.approx(state | {"activations": 61.03, "reserve": 6.30}, abs=0.1),
    ]
    words = words_in(plots["fit"])
    assert words.startswith("Predicted memory on the fullest device weights optimizer activations")
    assert "A bar without gradients peaks before they are made." in words
    assert "seq=2048 batch=1 peak 60.1 GiB of 79.1 GiB" in words
    assert "seq=8192 batch=1 does not fit: peak 106 GiB of 40.0 GiB" in words
    assert "<h2>Memory in GiB on the fullest device" in page.read_text()
    assert "Not yet: the peak comes before the gradients" in page.read_text()


def test_a_scripts_fit_is_drawn_whether_or_not_its_peak_is_known(trainmark):
    document = released("format-2/script-fit.json")
    metrics = document["trials"][0]["metrics"]
    metrics["peak_memory_bytes"]["value"] = 20 * GIB
    metrics["reserve_bytes"]["value"] = 2 * GIB
    _, plots = report_of(trainmark, document)
    assert stacks_in(plots["fit"], [79.11]) == [
        pytest.approx({"tensors": 20, "reserve": 2}, abs=0.1)
    ]
    assert "with ranges" in words_in(plots["bars"]) and drawn(plots["bars"], "interval")

    metrics["peak_memory_bytes"]["value"] = metrics["reserve_bytes"]["value"] = None
    document["trials"][0] |= {"outcome": "predicted-out-of-memory", "cause": "it ran out"}
    _, plots = report_of(trainmark, document)
    assert stacks_in(plots["fit"], [79.11]) == [{}]
    assert "does not fit in 79.1 GiB" in words_in(plots["fit"])
    assert "before its peak was known" in words_in(plots["fit"])


@pytest.mark.parametrize(
    ("known", "caption"),
    [(0, ""), (1, ", with 95% intervals where known"), (3, ", with 95% intervals")],
)
def test_a_caption_names_only_the_intervals_that_are_drawn(trainmark, known, caption):
    trials = [trial("small", 1, batch, random.Random(1)) for batch in (1, 2, 4)]
    for at, each in enumerate(trials):
        rate = each["metrics"]["tokens_per_second"]
        rate |= {"low": 0.8 * rate["value"]} if at < known else {"low": None, "high": None, "n": 1}
    page, plots = report_of(trainmark, {"schema": 1, "run": {}, "trials": trials})
    assert words_in(plots["bars"]).endswith("tokens/s (global)" + caption)
    for name, count in {"bars": known, "throughput": known, "memory": 0}.items():
        assert len(drawn(plots[name], "interval")) == count
        assert ("intervals" in words_in(plots[name])) == (count > 0)
    assert ("95%" in page.read_text()) == (known > 0)


def test_a_whisker_that_is_cut_off_has_no_cap(trainmark):
    trials = [trial("small", 1, batch, random.Random(1)) for batch in (1, 2)]
    trials[0]["metrics"]["tokens_per_second"]["high"] = 1e6
    _, plots = report_of(trainmark, {"schema": 1, "run": {}, "trials": trials})
    for name in ("bars", "throughput"):
        caps = [whisker.get("d").count("L") for whisker in drawn(plots[name], "interval")]
        assert sorted(caps) == [1, 2]
        assert "One without a cap goes on beyond the chart." in words_in(plots[name])


def test_intervals_that_their_markers_hide_are_not_promised(trainmark):
    trials = [trial("small", 1, batch, random.Random(1)) for batch in (1, 2)]
    _, plots = report_of(trainmark, {"schema": 1, "run": {}, "trials": trials})
    assert words_in(plots["throughput"]).endswith("The 95% intervals are too small to see.")


def test_a_lone_curve_has_no_marker_where_it_ran_out_of_memory(trainmark):
    trials = [trial("small", 1, batch, random.Random(1)) for batch in (1, 2, 16)]
    _, plots = report_of(trainmark, {"schema": 1, "run": {}, "trials": trials})
    assert (len(drawn(plots["memory"], "wall")), len(drawn(plots["memory"], "dot"))) == (1, 2)


def test_a_page_rounds_its_summaries_and_keeps_the_defaults_for_its_end(trainmark):
    page, plots = report_of(trainmark, released("format-1/model.json"))
    assert "method=lora batch=2 3,700 ★" in words_in(plots["bars"])  # From 1,768 to 7,651.
    subtitle = re.search("<header>.*</header>", page.read_text(), re.DOTALL)[0]
    assert "seq=16" in subtitle and "compile" not in subtitle
    assert "<dt>compile</dt><dd>off</dd>" in page.read_text()


def test_a_plans_chart_has_the_times_of_its_table_which_sorts_across_units(trainmark):
    document = released("format-2/plan.json")
    for plan, seconds in zip(document["trials"], (600, 90), strict=True):
        plan["metrics"]["train_seconds"] |= {"value": seconds, "low": 0.8 * seconds, "high": 900}
    page, plots = report_of(trainmark, document)
    assert "90.0 s 10.0 min time, on a log scale 2 1 A number counts" in words_in(plots["cost"])
    by_time = """(() => {
      const heading = [...document.querySelectorAll("th")].find((th) => /^time/.test(th.innerText));
      heading.click();
      return [...document.querySelector("tbody").rows].map((row) => row.cells[heading.cellIndex]);
    })().map((cell) => cell.textContent)"""
    assert evaluate(page, by_time) == ["10.0 min", "90.0 s"]


def test_a_plan_says_that_its_model_was_changed(trainmark):
    document = released("format-2/plan.json")
    for plan in document["trials"]:
        plan["parameters"]["set"] = "num_hidden_layers=1"
    page, _ = report_of(trainmark, document)
    assert "set=num_hidden_layers=1 global-batch=8" in page.read_text()


def test_a_small_change_is_drawn_small(trainmark):
    base = trial("small", 1, 1, random.Random(1))
    del base["metrics"]["peak_memory_bytes"]
    for name, rate in {"base.json": 1000, "new.json": 1005}.items():
        base["metrics"]["tokens_per_second"] |= {"value": rate, "low": None, "high": None, "n": 1}
        (trainmark.folder / name).write_text(json.dumps({"schema": 1, "run": {}, "trials": [base]}))
    page = trainmark("compare", "base.json", "new.json", "--threshold=5%", "--format=html").stdout
    (width,) = re.findall(r'width="([\d.]+)" height="14.0" class="bar"', page)
    assert 0 < float(width) < 440 / 20  # A tenth of the threshold, which spans half the scale.


# Chromium's window cannot be as narrow as a phone, but a frame can.
ON_A_PHONE = """(() => {
  const source = document.documentElement.cloneNode(true);
  source.querySelectorAll("script").forEach((script) => script.remove());
  const frame = document.body.appendChild(document.createElement("iframe"));
  frame.style = "width: 390px; height: 800px; border: 0";
  const page = frame.contentDocument;
  page.write("<!doctype html>" + source.outerHTML);
  page.close();
  const all = (selector) => [...page.querySelectorAll(selector)];
  const scale = (svg) => svg.getBoundingClientRect().width / svg.viewBox.baseVal.width;
  return {
    order: all("body > *").slice(0, 3).map((one) => one.className || one.localName),
    answer: all(".answer .lead")[0].textContent,
    warnings: all(".warnings .lead").map((one) => one.textContent),
    too_wide: page.documentElement.scrollWidth > 390,
    smallest_text: Math.min(...all("svg").map((svg) => 12 * scale(svg))),
  };
})()"""


def test_a_phone_shows_the_answer_then_the_warnings_and_readable_charts(trainmark):
    page, _ = report_of(trainmark, released("format-2/plan.json"))
    seen = evaluate(page, ON_A_PHONE)
    assert seen["order"] == ["answer", "header", "warnings"]
    assert seen["answer"].startswith("The cheapest plan is 1 x h100")
    assert seen["warnings"][0].startswith("the emulator invented values")
    assert not seen["too_wide"] and seen["smallest_text"] > 9


def test_a_comparison_has_the_same_layout_as_a_run(trainmark):
    sweep = RELEASED / "format-1/sweep.json"
    trainmark("compare", sweep, sweep, "--output", "page.html")
    seen = evaluate(trainmark.folder / "page.html", ON_A_PHONE)
    assert seen["order"][:2] == ["answer", "header"]
    assert seen["answer"].startswith("No regression") and not seen["too_wide"]


@pytest.mark.sanitized
def test_csv_and_junit_give_their_readers_the_text_back(trainmark, page):
    rows = list(csv.DictReader(trainmark("report", "last", "--format", "csv").stdout.splitlines()))
    assert rows[4]["cause"] == "'" + HOSTILE
    suites = ElementTree.fromstring(trainmark("report", "last", "--format", "junit").stdout)
    assert suites.find(".//skipped").get("message") == "out-of-memory: " + HOSTILE


def test_a_wrong_axis_or_folder_is_refused(trainmark, page):
    assert '"batch"' in trainmark("report", "last", "--rows", "bach", status=2).stderr
    assert "--plots" in trainmark("report", "last", "--plots", page / "x", status=2).stderr
