"""Writing a report's figures and its page."""

from pathlib import Path

from wuglab.report.page import Report, render_report
from wuglab.report.style import WIDTH, export, width_of
from wuglab.store.atomic import write_bytes
from wuglab.store.runs import RunFolder, slug


def write_report(folder: RunFolder, report: Report) -> Path:
    images, widths = {}, {}
    for name, figure in report.figures().items():
        files = {} if isinstance(figure.plot, bytes) else export(figure.plot)
        images[name] = files.get("png", figure.plot)
        widths[name] = WIDTH if isinstance(figure.plot, bytes) else width_of(figure.plot)
        for suffix, content in files.items():
            write_bytes(folder.path / "figures" / f"{slug(name)}.{suffix}", content)
    write_bytes(folder.path / "report.html", render_report(report, images, widths).encode())
    return folder.path / "report.html"
