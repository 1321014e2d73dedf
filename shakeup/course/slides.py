"""The rule that divides a lesson into slides and speaker's notes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

type BlockKind = Literal["heading", "paragraph", "prediction", "code", "figure", "output", "claim"]

HEADING_PATTERN = re.compile(r"#+ (.*)")
# A section or paragraph that a learner works through alone. It ends with its cell.
SELF_STUDY_PATTERN = re.compile(r"#+ (Your turn|Check your understanding|Challenge)|\*\*Next")
# A fenced block, a prediction with its folded answer, a heading, or text up to an empty line.
BLOCK_PATTERN = re.compile(
    r"```.*?\n```|\*\*Predict first.*?</details>|#+ [^\n]*|\S.*?(?=\n\s*\n|\Z)", re.DOTALL
)
ANSWER_PATTERN = re.compile(r"</summary>(.*?)</details>", re.DOTALL)
MAX_SLIDE_LINES = 17
FIGURE_LINES = 14
CHARACTERS_PER_LINE = 85


@dataclass(frozen=True)
class Block:
    """One paragraph of a Markdown cell, or one code cell."""

    kind: BlockKind
    cell_index: int
    source: str
    outputs: list[Any] = field(default_factory=list)

    @property
    def is_result(self) -> bool:
        return self.kind in ("figure", "output", "claim")

    @property
    def line_count(self) -> int:
        """An estimate of its height on a slide, in lines of text."""
        if self.kind == "figure":
            return FIGURE_LINES
        if self.is_result:
            texts = [output.get("text") or output.data["text/plain"] for output in self.outputs]
            lines = "\n".join(text.strip() for text in texts).splitlines()
        else:
            lines = re.split(r"\n(?=\s*(?:[-|<]|\d+\.|    ))", self.source)
        return 1 + sum(1 + len(line) // CHARACTERS_PER_LINE for line in lines)


@dataclass
class Slide:
    """`heading` and `notes` are Markdown. `blocks` are on screen."""

    heading: str
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def has_room(self, block: Block) -> bool:
        if not self.blocks:
            return True
        # New text never follows a result or a question, which the class is still discussing.
        last = self.blocks[-1]
        if not block.is_result and (last.is_result or last.kind == "prediction"):
            return False
        return sum(other.line_count for other in [*self.blocks, block]) <= MAX_SLIDE_LINES


def build_slides(cells: list[Any]) -> list[Slide]:
    """Divide an executed lesson's cells into slides.

    On screen are the definitions, each experiment's set-up and prediction, and every result and
    claim. The paragraphs that discuss a result are its speaker's notes. Exercises are left out.
    """
    blocks = list(_iter_blocks(cells))
    slides: list[Slide] = []
    result_slide: Slide | None = None  # the slide whose result the next paragraph discusses
    for block, next_block in zip(blocks, [*blocks[1:], None], strict=True):
        if block.kind == "heading":
            slides.append(Slide(block.source.lstrip("# ")))
        if block.kind == "paragraph" and result_slide:
            result_slide.notes.append(block.source)
            is_setup = next_block is not None and next_block.kind not in ("heading", "paragraph")
            if not is_setup and "**" not in block.source:
                continue
        if block.kind != "paragraph":
            result_slide = None
        if block.kind in ("heading", "code") or not slides:
            continue
        if not slides[-1].has_room(block):
            slides.append(Slide(slides[-1].heading))
        slides[-1].blocks.append(block)
        slides[-1].notes += ANSWER_PATTERN.findall(block.source)
        if block.is_result:
            result_slide = slides[-1]
    return [slide for slide in slides if slide.blocks]


def get_slide_types(cells: list[Any]) -> list[str]:
    """Return each cell's `slide_type`: `build_slides` in whole cells, for nbconvert."""
    slide_types = {
        block.cell_index: "notes" for block in _iter_blocks(cells) if block.kind == "paragraph"
    }
    for slide in build_slides(cells):
        for block in slide.blocks:
            if slide_types.get(block.cell_index) != "slide":
                is_first = block is slide.blocks[0]
                slide_types[block.cell_index] = "slide" if is_first else "fragment"
    return [slide_types.get(index, "skip") for index in range(len(cells))]


def set_slide_types(notebook: Any) -> None:
    """Write the standard slideshow metadata into each cell of `notebook`."""
    for cell, slide_type in zip(notebook.cells, get_slide_types(notebook.cells), strict=True):
        cell.metadata["slideshow"] = {"slide_type": slide_type}


def _iter_blocks(cells: list[Any]) -> Iterator[Block]:
    for index, cell in enumerate(cells):
        if cell.cell_type != "code":
            yield from _iter_markdown_blocks(cell.source, index)
        elif not cell.id.startswith(("exercise", "challenge")) and not _is_interactive(cell):
            yield Block(_classify_code_cell(cell), index, cell.source, cell.outputs)


def _iter_markdown_blocks(source: str, cell_index: int) -> Iterator[Block]:
    for text in BLOCK_PATTERN.findall(source):
        if SELF_STUDY_PATTERN.match(text):
            return
        if HEADING_PATTERN.match(text):
            yield Block("heading", cell_index, text)
        elif text.startswith("**Predict first"):
            yield Block("prediction", cell_index, text)
        else:
            yield Block("paragraph", cell_index, text)


def _get_media_types(cell: Any) -> set[str]:
    return {name for output in cell.outputs for name in output.get("data", {})}


def _is_interactive(cell: Any) -> bool:
    """Return whether the cell's output needs the learner's own kernel."""
    return "progress()" in cell.source or any("widget" in name for name in _get_media_types(cell))


def _classify_code_cell(cell: Any) -> BlockKind:
    if not cell.outputs:
        return "code"
    if "image/png" in _get_media_types(cell):
        return "figure"
    return "claim" if re.search(r"(?m)^claim\(", cell.source) else "output"
