"""Writes `index.html` and its directory of scripts and data."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from urllib.parse import urlencode

import jinja2
import msgspec
from markupsafe import Markup

from .. import acceptance, findings, formatting
from ..report import Report
from . import engine_tables, page_data
from .coverage_file import OperatorCoverage

ASSET_DIRECTORY = "index-files"
MAX_GAP_COUNT = 30  # Rows of missing combinations for each operator and engine.


def write_page(
    report: Report, output_directory: Path, coverage: Sequence[OperatorCoverage] = ()
) -> Path:
    directory = output_directory / ASSET_DIRECTORY
    directory.mkdir()
    # Scripts rather than JSON, because a page opened from a file: URL cannot use fetch().
    for machine_index, machine in enumerate(report.machines):
        for chunk_index, chunk in enumerate(page_data.build_chunks(machine)):
            name = f"trends-{machine_index}-{chunk_index}"
            script = b'loadedChunks["%b"] = %b;' % (name.encode(), msgspec.json.encode(chunk))
            (directory / f"{name}.js").write_bytes(script)
    plotly = resources.files("plotly") / "package_data" / "plotly.min.js"
    for source in (plotly, *(resources.files(__package__) / "scripts").iterdir()):
        (directory / source.name).write_bytes(source.read_bytes())

    # With `<` escaped, the JSON cannot close its script element.
    index = msgspec.json.encode(page_data.build_index(report)).decode().replace("<", "\\u003c")
    html = _load_template().render(
        report=report,
        support=engine_tables.build_support_matrix(report),
        totals=engine_tables.compute_totals(report),
        coverage=coverage,
        max_gap_count=MAX_GAP_COUNT,
        index=Markup(index),
        asset_directory=ASSET_DIRECTORY,
    )
    path = output_directory / "index.html"
    path.write_text(html, "utf-8")
    return path


def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kernelgold_reports.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {
        "formatting": formatting,
        "findings": findings,
        "acceptance": acceptance,
        "make_link": lambda **parameters: "#" + urlencode(parameters),
    }
    return environment.get_template("index.html")
