"""Joins sources for clang-tidy, which spends most of its time on the headers that they have in common."""

import math
import re
from collections import Counter
from pathlib import Path

MOST_SOURCES = 20

# clang-format starts a line with whatever a namespace declares. Macros, such as TEST, are in capitals.
DECLARATION = re.compile(
    r"^(?:(?:class|struct|enum class|enum) (\w+)(?![:\w])"
    r"|(?!class|struct|enum|namespace|template)\w[^(={\n]*?[ *&](\w*[a-z]\w*) ?[(={\[])",
    re.MULTILINE,
)


def make_batches(sources: list[Path]) -> list[list[Path]]:
    # A macro would reach into the next source. Those that Highway includes again have one, too.
    alone = [source for source in sources if re.search(r"^#define ", source.read_text(), re.MULTILINE)]
    rest = sorted(set(sources) - set(alone))
    count = math.ceil(len(rest) / MOST_SOURCES)
    return [[source] for source in alone] + [rest[first::count] for first in range(count)]


def declared_names(text: str) -> set[str]:
    return {type_name or other_name for type_name, other_name in DECLARATION.findall(text)}


def join(sources: list[Path]) -> tuple[str, list[Path]]:
    """One text, and the source of each of its lines. Including them would hide them from some checks.

    Names that several seem to declare are numbered. A wrong guess gives an error, and so costs only time.
    """
    texts = [source.read_text() for source in sources]
    counts = Counter(name for text in texts for name in declared_names(text))
    lines: list[str] = []
    origins: list[Path] = []
    for number, (source, text) in enumerate(zip(sources, texts, strict=True)):
        for name in declared_names(text):
            if counts[name] > 1:
                text = re.sub(rf'(?<![\w."/])(?<!::)(?<!->){name}\b', f"{name}_{number}", text)
        # A macro makes readability-duplicate-include start afresh.
        own = ["#define NEXT_SOURCE", "#undef NEXT_SOURCE", *text.splitlines()]
        lines += own
        origins += [source] * len(own)
    return "\n".join(lines) + "\n", origins
