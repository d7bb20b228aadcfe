"""The pages in headless Chromium, at a phone's width, served from loopback."""

import html
import json
import os
import re
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from edgekiln.report.index import render_index
from tests.support import needs

MARKUP = "\"'></title></svg></pre><img src=/stray onerror=alert(1)><script src=/stray></script>{{ 7*7 }}&lt;"
HOSTILE = MARKUP + "\udcff\u202e\x1b" + "W" * 90
SHOWN = MARKUP + r"\xff\u202e\x1b" + "W" * 90
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
INSPECTOR = """<link rel="icon" href="data:,"><script>
onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = [...page.querySelectorAll("*")];
    page.querySelectorAll("details").forEach(each => each.open = true);
    seen[frame.name] = {
      elements: all.map(each => [each.tagName, ...each.getAttributeNames()].join(" ")),
      addresses: all.flatMap(each => ["src", "href"].map(name => each.getAttribute(name)).filter(Boolean)),
      text: page.body.textContent,
      pictures: [...page.images].map(each => each.naturalWidth),
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };
  }
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(seen);
};
</script>"""


def pages_with(name, report, row):
    names = [f"{index}{name}" for index in range(4)]
    words = {"cfg": name, "warnings": [f"Warning {name}"], "rewrites": [f"Rewrite {name}"]}
    target = row(
        name,
        model=name,
        report="../x/report.html",
        archive=None,
        state="not published",
        failure=f"Failure {name}",
        previous_version=name,
    )
    return {
        "report": report(labels=[name, "dog"], names=names, missed=[0], replaced_missed=[], layers=110, **words),
        "index": render_index({"group": name, "targets": [target, row("door")]}),
    }


@pytest.fixture(scope="module")
def browsed(report, row, tmp_path_factory):
    """What Chromium made of each page, and every path that it asked for."""
    chromium, folder = needs.program("chromium", "chromium"), tmp_path_factory.mktemp("pages")
    frames, asked = [], []
    for kind, name in (("plain", "plain"), ("hostile", HOSTILE)):
        for page, source in pages_with(name, report, row).items():
            # Without its content policy, so that the escaping is tested alone.
            bare = re.sub("<meta http-equiv.*", "", source)
            (folder / f"{kind}-{page}.html").write_text(bare, encoding="utf-8")
            frames.append(f'<iframe name="{kind}-{page}" src="{kind}-{page}.html" width="360"></iframe>')
    (folder / "index.html").write_text(INSPECTOR + "".join(frames))

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        command = [chromium, *FLAGS, f"--user-data-dir={folder / 'profile'}", "--dump-dom", address]
        try:
            dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout
        finally:
            server.shutdown()
    return json.loads(html.unescape(re.search("<pre>({.*})</pre>", dom)[1])), asked


@pytest.mark.parametrize("page", ["report", "index"])
def test_hostile_names_add_no_element_or_attribute(browsed, page):
    seen, _ = browsed
    assert seen[f"hostile-{page}"]["elements"] == seen[f"plain-{page}"]["elements"]
    assert not any(element.startswith("SCRIPT") for element in seen[f"hostile-{page}"]["elements"])


def test_hostile_names_can_be_read(browsed):
    seen, _ = browsed
    for expected in (f"Warning {SHOWN}", f"Rewrite {SHOWN}", f"0{SHOWN}", f"{SHOWN} 90%", f"{SHOWN}, line 10"):
        assert expected in seen["hostile-report"]["text"]
    assert f"Failure {SHOWN}" in seen["hostile-index"]["text"]


def test_nothing_outside_the_file_is_used(browsed):
    seen, asked = browsed
    assert set(asked) == {"/", *(f"/{name}.html" for name in seen)}
    assert all(address.startswith(("data:", "#")) for address in seen["hostile-report"]["addresses"])
    assert all(address.startswith(("data:", "../")) for address in seen["hostile-index"]["addresses"])
    assert not re.search(r"url\(|@import", render_index({"group": "any", "targets": []}))
    assert seen["hostile-report"]["pictures"] == [640] * 8


def test_the_pages_fit_a_phone(browsed):
    seen, _ = browsed
    assert {name: page["overflow"] for name, page in seen.items()} == dict.fromkeys(seen, 0)
