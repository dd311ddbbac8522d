"""A whole run on a picture on disk: its passes, which a later run can resume, and its output."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from imgsub.files.stores import names_zarr
from imgsub.patches.tiles import Tile
from imgsub.pipelines.denoise import NoiseModel, Solve
from imgsub.pipelines.denoise.settings import Settings
from imgsub.pipelines.layout import Layout
from imgsub.runtime.progress import Progress
from imgsub.scale import outputs
from imgsub.scale.passes import Done, Pass, Place, Plain, Treatment
from imgsub.scale.pools import Pool
from imgsub.scale.sources import Level, Source, Tree
from imgsub.scale.work import Denoising, Findings, Work, reports


@dataclass
class Run:
    """`folder` is the workspace of `key`. `source` is what the next pass reads."""

    original: Source
    source: Source
    tree: Tree  # of the result
    folder: Path
    key: str
    side: int
    pool: Pool
    #: The chunks so far, and how many of them an earlier run had finished.
    chunks: int = 0
    kept: int = 0
    _passes: int = 0

    def apply(
        self, work: Work, treatment: Treatment, layout: Layout, progress: Progress
    ) -> Iterator[Done]:
        """Run a pass, and yield its chunks as they finish."""
        self._passes += 1
        tiles: list[Tile] = work.tiles(layout, self.side)
        level = Level("", self.source.shape) if self.tree.order else self.tree.levels[0]
        chunks = outputs.stored_chunks(self.source, tiles[0].write)
        array = outputs.create(self._store, self.tree, level, self.source.dtype, chunks)
        receipts = self.folder / f"receipts-{self._passes}"
        current = Pass(work, treatment, self.source, layout, array, receipts, tiles[0])
        total = len(tiles) * len(layout.places())
        for count, done in enumerate(current.run(tiles, self.pool), 1):
            self.chunks += 1
            self.kept += done.was_kept
            progress(count / total)
            yield done
        self.source = self.source.stored_at(array)

    def denoise(
        self, settings: Settings, progress: Progress
    ) -> tuple[list[NoiseModel], list[Solve]]:
        """A pass of denoising, and its report."""
        work, layout = Denoising(settings), self.source.layout(is_volume=settings.method == "tv")
        settings.solver(layout.extent)
        findings: dict[Place, Findings] = {}
        for (place, tile, model), facts, _ in self.apply(work, Plain(), layout, progress):
            if place not in findings:
                findings[place] = Findings(work, model, layout.extent)
            findings[place].add(tile, facts)
        return reports(findings[place] for place in sorted(findings))

    def finish(self, target: Path) -> None:
        """Make the last pass's result the output, in place of any that is there."""
        if names_zarr(target):
            store = self.folder / "transposed" if self.tree.order else self._store
            if self.tree.order:
                outputs.transpose(self.source, store, self.tree, self.pool)
            outputs.finish_zarr(store, self.tree, target, self.key, self.pool)
        else:
            outline = outputs.for_file(self.original)
            outputs.finish_file(self.source, outline, target, self.folder / "file")

    @property
    def _store(self) -> Path:
        return self.folder / f"pass-{self._passes}"
