"""Reports: HTML files that hold their own pictures."""

import base64
import io
from importlib import resources
from typing import Any

import jinja2
import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from .. import assets


def render_page(template: str, **values: Any) -> str:
    loader = jinja2.FunctionLoader(lambda name: resources.files(assets).joinpath(name).read_text(encoding="utf-8"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(template).render(values)


def picture_url(picture: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=85, subsampling=0)
    return _data_url("image/jpeg", buffer)


def chart_url(figure: Figure) -> str:
    buffer = io.BytesIO()
    with rc_context({"svg.hashsalt": ""}):  # With no random ids and no date, the same chart is the same bytes.
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return _data_url("image/svg+xml", buffer)


def _data_url(kind: str, buffer: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
