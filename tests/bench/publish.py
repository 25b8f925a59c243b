"""Puts a whole run's tables and charts into the performance page."""

import re
import subprocess

from lab.settings import CHECKOUT

from . import report
from .report import DELAYED, INSTRUCTIONS, Results
from .rows import DEPTHS

DOCS = CHECKOUT / "docs"
PLAIN, OURS, OTHER = "0x888888", "0x1f6fb4", "0xc8c8c8"
BARS = [("libfabric", "libfabric", OTHER), ("plain", "plain librdmacm", PLAIN),
        ("floor", "plain, prepared by hand", OTHER),
        ("plain under irdord-run", "irdord-run", OURS),
        ("cold, changing peers", "irdord, cold, changing peers", OURS),
        ("cold", "irdord, cold, same peer", OURS), ("warm", "irdord, warm", OURS)]


def _draw(name: str, title: str, height: int, panels: list[str]) -> None:
    script = f"""
        set terminal svg size 860,{height} font "sans-serif,13" background "white"
        set border 3; set tics nomirror
        set multiplot layout 1,{len(panels)} title "{title}"
        """ + "\n".join(panels)
    svg = subprocess.run(["gnuplot"], input=script + "\nunset multiplot\n", text=True,
                         stdout=subprocess.PIPE, check=True).stdout
    (DOCS / name).write_text(svg)


def _connect_panel(results: Results, transport: str) -> str:
    found = results[INSTRUCTIONS][transport]
    longest = max(each[name]["median"] for each in results[INSTRUCTIONS].values()
                  for name, _, _ in BARS)
    data = "".join(f'"{label}" {found[name]["median"]} {colour}\n' for name, label, colour in BARS)
    return (f"$bars << END\n{data}END\n"
            f"set title '{transport}'; set xlabel 'µs'; unset key; set style fill solid\n"
            f"set xrange [0:{longest * 1.25}]; set yrange [{len(BARS) - 0.4}:-0.6]; set xtics 200\n"
            "set lmargin 23; set tics out\n"
            "plot $bars using 2:0:(0):2:($0-0.35):($0+0.35):3:ytic(1) "
            "with boxxyerror linecolor rgb variable, "
            "'' using 2:0:(sprintf('%.0f', $2)) with labels left offset 0.3,0")


def _depth_panel(results: Results, transport: str) -> str:
    data = "".join(f"{depth} {report.reads_per_second(results, transport, 'plain', depth)} "
                   f"{report.reads_per_second(results, transport, 'irdord', depth)}\n"
                   for depth in DEPTHS)
    return (f"$reads << END\n{data}END\n"
            f"set title '{transport}'; set xlabel 'read depth'; set ylabel 'reads a second'\n"
            "set logscale x 2; set logscale y; set yrange [50:20000]; set key bottom; set grid\n"
            f"plot $reads using 1:2 with lines linewidth 2 linecolor rgb {PLAIN} "
            "title 'plain librdmacm', "
            f"'' using 1:3 with points pointtype 7 pointsize 0.7 linecolor rgb {OURS} "
            "title 'irdord'")


def publish(results: Results, tables: dict[str, str]) -> None:
    _draw("connect-time.svg", "Median connect on soft devices, on the instruction clock", 330,
          [_connect_panel(results, transport) for transport in results[INSTRUCTIONS]])
    _draw("read-depth.svg", "64-byte reads on soft devices, with a round trip of 10 ms", 360,
          [_depth_panel(results, transport) for transport in results[DELAYED]])
    page = DOCS / "performance.md"
    page.write_text(re.sub(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)",
                           lambda match: f"{match[1]}{tables[match[2]]}\n{match[3]}",
                           page.read_text(), flags=re.S))
