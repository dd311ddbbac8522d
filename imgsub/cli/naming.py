"""Names for the results of a batch that keep namesakes apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from imgsub.files.folders import FOREIGN_SUFFIXES


def stem_of(path: Path) -> str:
    """The name without its extension, of which `.ome` is a part."""
    return path.stem.removesuffix(".ome")


def distinct_stems(sources: Iterable[Path], folder: Path | None) -> dict[Path, str]:
    """New stems for the sources whose results would meet, in `folder` or else beside them."""
    namesakes: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for source in sources:
        if source.suffix.lower() not in FOREIGN_SUFFIXES:
            destination = (folder or source.parent).absolute()
            namesakes[destination, stem_of(source).casefold()].append(source)
    stems = {}
    for group in namesakes.values():
        homes = [source.parent.absolute().parts[1:] for source in group]
        counts = Counter(homes)
        depth = 0
        while len({home[::-1][:depth] for home in counts}) < len(counts):
            depth += 1
        for source, home in zip(group, homes, strict=True):
            prefix = [name for name in home[::-1][:depth][::-1] if name != ".."]
            extension = source.suffix.replace(".", "_") if counts[home] > 1 else ""
            stems[source] = "_".join([*prefix, stem_of(source)]) + extension
    return stems
