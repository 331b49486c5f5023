import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

import oysterforge as of
from oysterforge.trainer.labels import formats
from oysterforge.trainer.segmentation import networks

ROOT = Path(__file__).parents[2]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def test_the_python_page_runs(make_reef, film, texture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copyfile(make_reef(tmp_path / "labelled", 2, seed=0) / "images" / "000000.png", "photo.jpg")
    film(tmp_path / "dive.mp4", [texture(120, 260)[:, left : left + 160] for left in range(0, 60, 10)])
    code, names = "\n".join(examples("python.md")).replace("count=100", "count=2").replace("steps=400", "steps=1"), {}
    exec(code, names)
    assert (len(names["frames"]), names["image"].shape, names["found"].instances.shape) == (2, (3, 256, 256), (64, 64))
    assert {"boxes", "labels"} <= set(names["target"])
    assert names["scores"]["all"]["frames"] == 2
    assert names["result"].folder.report.exists()


def test_the_python_page_names_every_function():
    page = (ROOT / "docs" / "python.md").read_text("utf-8")
    assert [name for name in of.__all__ if not re.search(rf"\b{name}\b", page)] == []
    assert all(getattr(of, name).__doc__ for name in of.__all__ if name.islower())


def test_importing_loads_nothing_heavy_and_sets_no_logger():
    code = "import logging, sys, oysterforge; print({'numpy', 'torch'} & set(sys.modules), logging.root.handlers)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set() []"


def test_a_network_and_a_label_format_plug_in_as_the_guide_says(put, tmp_path, monkeypatch):
    for package, name, code in zip((networks, formats), ("toy", "polygons"), examples("architecture.md"), strict=True):
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(put(f"{name}/{name}.py", code).parent)])
    monkeypatch.setitem(networks.ARCHITECTURES, "toy", "toy:Toy")
    monkeypatch.setattr(formats, "READABLE", [*formats.READABLE, "polygons"])
    for shade in (200, 220):
        put(f"data/{shade}.png", np.where(np.tri(60, 80, dtype=bool), shade, 30).astype(np.uint8))
        put(f"data/{shade}.poly", "oyster 0 0 60 60 0 60\n")
    model = of.train(tmp_path / "model", tmp_path / "data", architecture="toy", tile=56, learning_rate=0.2, steps=30)
    assert of.evaluate(tmp_path / "data", model)["all"]["f1"] == 1


def test_every_link_in_the_manual_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("assets/**/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = Path(os.path.normpath(page.parent / file)) if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert broken == []
