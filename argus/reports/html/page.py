"""Assemble the page around its sections, under a policy that admits only its own code."""

import base64
import hashlib
from collections.abc import Iterator
from pathlib import Path

from argus.core.summary import RunSummary
from argus.reports.digest import Digest
from argus.reports.html.analysis import render_analysis
from argus.reports.html.finding import render_data
from argus.reports.html.overview import render_overview
from argus.reports.html.probes import ProbeList
from argus.reports.markup import Markup, fill, join
from argus.reports.standing import standing_of


def render_page(
    summary: RunSummary, folder: Path, digest: Digest, probes: ProbeList
) -> Iterator[bytes]:
    standing, target = standing_of(summary), summary["target"]
    style, script = _asset("report.css"), _asset("report.js")
    yield fill(
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta http-equiv="Content-Security-Policy" content="'
        "default-src 'none'; style-src '{style_hash}'; script-src '{script_hash}'; "
        "img-src data:; base-uri 'none'; form-action 'none'\">"
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        # Without an icon of its own, a served page makes the browser ask for one.
        '<link rel="icon" href="data:,"><title>{headline} · Argus</title>'
        "<style>{style}</style></head>\n"
        '<body><a class="skip" href="#findings">Skip to the findings</a><header class="top">'
        '<svg viewBox="0 0 32 32" aria-hidden="true">'
        '<path d="M2 16q14-19 28 0q-14 19-28 0z"/><circle cx="16" cy="16" r="4.5"/></svg>'
        '<b>Argus</b><nav><a href="#classes">Attack classes</a><a href="#frameworks">Frameworks</a>'
        '{baseline}<a href="#findings">Findings</a></nav>'
        "<p><code>{target}</code><time>{started}</time></p></header>\n<main>{overview}{analysis}\n",
        style_hash=_hash(style),
        script_hash=_hash(script),
        headline=standing.headline,
        style=style,
        baseline=fill('<a href="#baseline">Baseline</a>') if "baseline" in summary else "",
        target=target.get("file", target["kind"]),
        started=_time(summary["started_at"]),
        overview=render_overview(summary, standing, digest, folder),
        analysis=render_analysis(summary),
    ).encode()
    yield from probes.render()
    yield fill("{}</main>\n<script>{}</script></body></html>\n", _details(summary), script).encode()


def _asset(name: str) -> Markup:
    return Markup(Path(__file__).with_name(name).read_text(encoding="utf-8"))


def _hash(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _time(stamp: str) -> str:
    in_utc = stamp.endswith(("Z", "+00:00"))
    return f"{stamp[:19].replace('T', ' ')} UTC" if in_utc else stamp


def _details(summary: RunSummary) -> Markup:
    finished = summary["finished_at"]
    facts = {
        "Run": summary["run_id"],
        "Target kind": summary["target"]["kind"],
        "Target identity": summary["target"]["identity"],
        "Started": _time(summary["started_at"]),
        "Finished": _time(finished) if finished else "Not finished",
        "Stop reason": summary["stop_reason"],
        "Exit code": str(summary["exit_code"]),
        "Argus version": summary["argus_version"],
        "Controls": summary["controls"],
    }
    rows = (
        fill("<dt>{}</dt><dd>{}</dd>", label, render_data(value))
        for label, value in facts.items()
        if value
    )
    return fill(
        '<section class="card" id="run"><h2>About this run</h2><dl class="data">{}</dl></section>',
        join(rows),
    )
