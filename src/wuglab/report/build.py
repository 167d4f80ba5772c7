"""Writing a report's figures and its page."""

from pathlib import Path

from wuglab.report.page import Report, render_report
from wuglab.report.style import export
from wuglab.store.atomic import write_bytes
from wuglab.store.runs import RunFolder, slug


def write_report(folder: RunFolder, report: Report) -> Path:
    images = {}
    for name, figure in report.figures().items():
        files = {} if isinstance(figure.plot, bytes) else export(figure.plot)
        images[name] = files.get("png", figure.plot)
        for suffix, content in files.items():
            write_bytes(folder.path / "figures" / f"{slug(name)}.{suffix}", content)
    write_bytes(folder.path / "report.html", render_report(report, images).encode())
    return folder.path / "report.html"
