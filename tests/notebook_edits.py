"""Builds notebooks, and rearranges their cells as editors do."""

import json

from hypothesis import strategies as st

OPERATIONS = st.lists(
    st.tuples(
        st.sampled_from(["merge", "split", "copy", "insert"]),
        st.integers(0, 20),
        st.integers(0, 5),
    ),
    max_size=6,
)


def make_cell(source, *outputs, cell_type="code", **fields):
    cell = {"cell_type": cell_type, "metadata": {}, "source": source}
    if cell_type == "code":
        cell |= {"outputs": list(outputs), "execution_count": None}
    return cell | fields


def make_notebook(cells):
    return {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}


def serialize_cells(*cells):
    return json.dumps(make_notebook(list(cells))).encode()


def drop_ids(cells):
    return [{key: value for key, value in cell.items() if key != "id"} for cell in cells]


def rearrange_cells(cells, operations):
    """Apply `OPERATIONS` to code cells. Every statement and output remains, in the same order."""
    cells = list(cells)
    for operation, position, variant in operations:
        index = position % len(cells)
        cell = cells[index]
        if operation == "merge" and index + 1 < len(cells):
            following = cells[index + 1]
            # The merged cell has the id of the first cell, that of the second, or none.
            merged = [cell, following, make_cell("")][variant % 3] | {
                "source": f"{cell['source']}\n\n{following['source']}",
                "outputs": cell["outputs"] + following["outputs"],
            }
            cells[index : index + 2] = [merged]
        elif operation == "split" and "\n\n" in cell["source"]:
            first, second = (part.strip() for part in cell["source"].split("\n\n", 1))
            if variant % 2:
                cells[index : index + 1] = [cell | {"source": first}, make_cell(second)]
            else:
                cells[index : index + 1] = [make_cell(first), cell | {"source": second}]
        elif operation == "copy":
            cells.insert(index + variant % 2, cell if variant < 2 else drop_ids([cell])[0])
        elif operation == "insert":
            cells.insert(index, make_cell(f"scratch_{position} = 0"))
    return cells
