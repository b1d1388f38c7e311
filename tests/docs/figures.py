"""Lifts a figure out of report.html, as an SVG file that stands alone."""
import re

# For each name: the class of the <svg>, and which one of that class it is.
FIGURES = {"cycle": ("cycle", 0), "load": ("map", 0), "stalls": ("map", 1),
           "curves": ("chart", 0)}
# The map's lines are drawn in tenths of a pixel, and half as wide again on a small fabric.
LINE_SCALE = 15
MARGIN = 40
LEGEND_ROW = 18


def style_for(figure: str, report: str) -> str:
    """The page's rules for the figure's classes, without the variables that slide tools lack."""
    used = {name for names in re.findall(r'class="([^"]*)"', figure) for name in names.split()}
    sheet = report.partition("<style>")[2].partition("</style>")[0]
    rules = ["svg { font-family: sans-serif; }"]
    for selectors, body in re.findall(r"^(\S[^{\n]*) \{ (.*) \}$", sheet, re.M):
        kept = [selector for selector in selectors.split(", ")
                if "." in selector and set(re.findall(r"\.([\w-]+)", selector)) <= used]
        if not kept:
            continue
        width = re.search(r"--wide: ([\d.]+)px", body)
        if width:
            rules.append(f".lines {kept[0]} {{ stroke-width: {LINE_SCALE * float(width[1]):g}; }}")
        plain = [part for part in body.rstrip(";").split("; ")
                 if not re.search(r"--|^(vector-effect|width|max-width|display):", part)]
        if plain:
            rules.append(f"{', '.join(kept)} {{ {'; '.join(plain)}; }}")
    return "\n".join(rules)


def box_round_hosts(drawing: str) -> tuple[float, float, float, float]:
    hosts = re.findall(r'class="host" cx="([^"]+)" cy="([^"]+)"', drawing)
    xs, ys = ([float(host[axis]) for host in hosts] for axis in (0, 1))
    return (min(xs) - MARGIN, min(ys) - MARGIN,
            max(xs) - min(xs) + 2 * MARGIN, max(ys) - min(ys) + 2 * MARGIN)


def legend_under(chart: str, report: str, top: float) -> tuple[str, float]:
    """The page has a chart's legend in HTML. Gives it as SVG, and its height."""
    legend = report.partition(chart)[2].partition("</figure>")[0]
    entries = re.findall(r'<span><svg class="([^"]*)".*?</svg>(.*?)</span>', legend)
    rows = [f'<g class="{style}" transform="translate(72 {top + LEGEND_ROW * (row + 0.5):g})">'
            f'<path class="curve" d="M0 0h26"/><text x="32" y="4">{name}</text></g>\n'
            for row, (style, name) in enumerate(entries)]
    return "".join(rows), LEGEND_ROW * len(rows)


def report_figure(report: str, name: str) -> str | None:
    kind, index = FIGURES[name]
    found = re.findall(rf'<svg (class="{kind}"[^>]*)>(.*?)</svg>', report, re.S)
    if index >= len(found):
        return None
    attributes, drawing = found[index]
    x, y, width, height = map(float, re.findall(r'viewBox="([^"]*)"', attributes)[0].split())
    zoom = 1
    if kind == "map":
        # Pins number the rows of a table that stays behind.
        drawing = re.sub(r'^.*<g class="pin">.*\n', "", drawing, flags=re.M)
        x, y, width, height = box_round_hosts(drawing)
        zoom = 2
    if kind == "chart":
        legend, legend_height = legend_under(drawing, report, y + height)
        drawing += legend
        height += legend_height
    return (f'<svg xmlns="http://www.w3.org/2000/svg" class="{kind}" '
            f'viewBox="{x:g} {y:g} {width:g} {height:g}" '
            f'width="{zoom * width:g}" height="{zoom * height:g}">\n'
            f"<style>\n{style_for(attributes + drawing, report)}\n</style>\n"
            f'<rect x="{x:g}" y="{y:g}" width="100%" height="100%" fill="#fff"/>{drawing}</svg>\n')
