"""Rewrites all that the manual takes from the code: the reference pages, the examples' output and the pictures.

Run it with `make docs-refresh`. To run only some pages' examples, name those pages as arguments.
"""

import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import write_commands
import write_metrics
from PIL import Image
from run_examples import PAGES, ROOT, picture_sources, with_real_output

GENERATED = {ROOT / "docs/commands.md": write_commands.text, ROOT / "docs/metrics.md": write_metrics.text}
_FIRST_SCREEN = "1200,736"
_COLOURS = 128


def refresh(page: Path) -> None:
    """Rewrite the output and the pictures of one page."""
    with TemporaryDirectory() as folder, chdir(folder):
        page.write_text(with_real_output(page.read_text(encoding="utf-8")), encoding="utf-8")
        for picture, source in picture_sources(page).items():
            image = Image.open(_screenshot(source) if source.suffix == ".html" else source).convert("RGB")
            # A palette makes the file a third of the size. Maximum coverage keeps the colours of thin lines.
            small = image.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE)
            small.save(picture, optimize=True)


def _screenshot(report: Path) -> Path:
    """Photograph the first screen of a report, and return the picture's path."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if browser is None:
        sys.exit("The pictures of reports need chromium on the path.")
    picture = report.with_suffix(".png").absolute()
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--disable-background-networking"]
    shot = [f"--window-size={_FIRST_SCREEN}", f"--screenshot={picture}", report.resolve(strict=True).as_uri()]
    subprocess.run([browser, *flags, *shot], capture_output=True, check=True)
    return picture


if __name__ == "__main__":
    for path, text in GENERATED.items():
        path.write_text(text(), encoding="utf-8")
    for path in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        print(path.name, flush=True)
        refresh(path)
