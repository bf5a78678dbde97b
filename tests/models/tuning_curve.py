"""Draws size against KL divergence from the results that gguf_tuning.py kept, as the SVG in the README.

Usage: tuning_curve.py FOLDER... > docs/images/size-against-kl.svg, where each folder is named after its model."""

import json
import math
import sys
from pathlib import Path
from statistics import mean

WIDTH, HEIGHT, LEFT, TOP = 300, 290, 46, 56
PLOT_WIDTH, PLOT_HEIGHT = WIDTH - LEFT - 16, HEIGHT - TOP - 42
LOWEST, HIGHEST = 0.007, 0.35
THEIRS, OURS, INK = "#c2571a", "#1f6fd0", "#444"
COMPARED = ("q4_0 plain", "q3_k_m", "iq4_nl", "q4_k_m")


def point_in(path):
    size, divergences = json.loads(path.read_text())
    return size / 1e6, mean(divergences)


def text(x, y, words, colour=INK, anchor="middle"):
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" text-anchor="{anchor}">{words}</text>'


def panel(folder):
    theirs = {mix: point_in(path) for mix in COMPARED if (path := folder / f"llama.cpp {mix}.json").exists()}
    ours = sorted(map(point_in, folder.glob("Ingot --budget *.json")))
    least, most = (pick(size for size, _ in theirs.values()) for pick in (min, max))

    def at(size, kl):
        across = 0.1 + 0.8 * (size - least) / (most - least)
        return LEFT + across * PLOT_WIDTH, TOP + math.log(HIGHEST / kl, HIGHEST / LOWEST) * PLOT_HEIGHT

    yield text(LEFT + PLOT_WIDTH / 2, TOP - 8, folder.name)
    for kl in (0.01, 0.03, 0.1, 0.3):
        y = at(least, kl)[1]
        yield f'<path d="M{LEFT} {y:.0f}h{PLOT_WIDTH}" stroke="#ddd"/>' + text(LEFT - 5, y + 4, kl, anchor="end")
    for size in (least, (least + most) / 2, most):
        yield text(at(size, 1)[0], TOP + PLOT_HEIGHT + 18, f"{size:,.0f} MB")
    with_matrix = sorted(point for mix, point in theirs.items() if not mix.endswith("plain"))
    for points, colour in ((with_matrix, THEIRS), (ours, OURS)):
        line = " ".join("{:.0f},{:.0f}".format(*at(*point)) for point in points)
        yield f'<polyline points="{line}" fill="none" stroke="{colour}" stroke-width="2"/>'
    for points, colour in ((theirs.values(), THEIRS), (ours, OURS)):
        for point in points:
            yield '<circle cx="{:.0f}" cy="{:.0f}" r="4" fill="{}"/>'.format(*at(*point), colour)
    for mix, point in theirs.items():
        x, y = at(*point)
        offset = {"q4_0 plain": (7, 4, "start"), "iq4_nl": (0, 17, "middle")}.get(mix, (0, -9, "middle"))
        yield text(x + offset[0], y + offset[1], mix.replace(" plain", ", no matrix"), THEIRS, offset[2])


def main():
    folders = [Path(name) for name in sys.argv[1:]]
    width = WIDTH * len(folders)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{HEIGHT}" font-family="sans-serif" ', end=""
    )
    print('font-size="12"><rect width="100%" height="100%" fill="white"/>')
    print(text(10, 20, "KL divergence; lower is better", anchor="start"))
    print(text(width / 2, 20, "● llama.cpp with an importance matrix", THEIRS))
    print(text(width - 16, 20, "● Ingot, a tuned budget", OURS, "end"))
    for index, folder in enumerate(folders):
        print(f'<g transform="translate({index * WIDTH})">', *panel(folder), "</g>", sep="\n")
    print("</svg>")


if __name__ == "__main__":
    main()
