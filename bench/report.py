"""Results as JSON, as a Markdown table and as an SVG chart."""

import json
from dataclasses import asdict
from html import escape
from pathlib import Path

from bench.case import Result

COLOURS = {
    "nnc": "#0969da",
    "cudnn": "#8c959f",
    "torch.compile": "#d4762c",
    "xnnpack": "#4c9a5b",
    "tinygrad": "#9a6fc4",
}


def save(results: list[Result], path: Path) -> None:
    path.write_text(json.dumps([asdict(r) for r in results], indent=1) + "\n")


def load(path: Path) -> list[Result]:
    return [Result(**row) for row in json.loads(path.read_text())]


def _peers(results: list[Result]) -> list[str]:
    return list(dict.fromkeys(name for r in results for name in r.peers))


def table(results: list[Result]) -> str:
    """After a peer's time comes nnc's resident time as a multiple of it."""
    peers = _peers(results)
    header = ["model", "launches", "arena, MB", "error"]
    header += ["host to host, ms", "resident, ms", *peers]
    rows = [header, ["---"] * len(header)]
    for r in results:
        error = "not checked" if r.error is None else f"{r.error:.1g}"
        arena = "" if r.arena_bytes is None else f"{r.arena_bytes / 1e6:.1f}"
        row = [r.title, str(r.launches or ""), arena, "FAILED" if r.failure else error]
        row += [f"{ms:.3f}" if ms else "" for ms in (r.host_ms, r.resident_ms)]
        for ms in map(r.peers.get, peers):
            row.append(
                f"{ms:.3f} ({r.resident_ms / ms:.2f}x)" if ms and r.resident_ms else ""
            )
        rows.append(row)
    devices = dict.fromkeys(
        f"{r.device}, target {r.target}" for r in results if r.device
    )
    lines = [*devices, "", *(f"| {' | '.join(row)} |" for row in rows)]
    lines += [f"\nFAILED: {r.title}: {r.failure}" for r in results if r.failure]
    return "\n".join(lines)


def chart(results: list[Result]) -> str:
    """A group of bars for each result, scaled to the slowest of the group."""
    left, longest, pitch, y = 250, 360, 17, 34
    title = "Median time of one inference in ms, tensors resident; shorter is faster"
    shapes = [f'<text x="12" y="20" font-weight="bold">{title}</text>']
    for r in results:
        if r.failure or not r.resident_ms:
            continue
        times = {"nnc": r.resident_ms, **r.peers}
        shapes.append(f'<text x="12" y="{y + 11}">{escape(r.title)}</text>')
        for name, ms in times.items():
            width = round(longest * ms / max(times.values()))
            shapes += [
                f'<rect x="{left}" y="{y}" width="{width}" height="{pitch - 3}"'
                f' fill="{COLOURS[name]}"/>',
                f'<text x="{left + width + 6}" y="{y + 11}">{ms:.3g} {name}</text>',
            ]
            y += pitch
        y += 10
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{y}"'
        ' font-family="sans-serif" font-size="12">\n'
        '<rect width="100%" height="100%" fill="white"/>'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])
