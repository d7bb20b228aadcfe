import subprocess
import sys

from edgekiln.report.index import render_index


def test_failures_come_first_with_their_causes(row):
    failed = row("gate", state="failed", failure="No weights.", archive=None, report=None, accuracy=None)
    stuck = row("yard", state="not published", failure="The disk is full.", previous_version="v1")
    page = render_index({"group": "nightly", "targets": [row("door"), failed, stuck]})
    assert "2 of 3 targets need attention" in page
    assert page.index("No weights.") < page.index("The disk is full.") < page.index("<h3>door")
    assert "the latest is still <code>v1" in page
    assert 'href="../door/report.html"' in page
    assert 'href="../door/door.tar.gz"' in page
    assert "../gate/" not in page


def test_it_shows_the_change_since_the_last_version(row):
    published = row("door", state="published", version="v2", previous_version="v1", change={"ap50": -1.5})
    page = render_index({"group": "nightly", "targets": [published, row("yard", accuracy=None)]})
    assert "2 targets built" in page
    assert '<b>61.25</b> <small class="soft">\N{MINUS SIGN}1.50' in page
    assert "accuracy not measured" in page


def test_planning_can_import_it_without_numpy():
    code = "import sys, edgekiln.report.index; sys.exit(bool({'numpy', 'cv2'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)
