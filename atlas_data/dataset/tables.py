"""The Parquet files: frames, episodes and tasks."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from atlas_data.dataset.layout import EPISODES, DatasetError

# For each choice of columns: the file and the row group that were read last, and their rows.
RowGroupCache: TypeAlias = dict[tuple[str, ...], tuple[Path, int, list[pa.RecordBatch]]]

# lerobot reads the tasks with pandas, and looks for their text in its index.
_TEXT_AS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {
            "name": name,
            "field_name": name,
            "pandas_type": kind,
            "numpy_type": held,
            "metadata": None,
        }
        for name, kind, held in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}


@contextmanager
def opened(path: Path) -> Iterator[pq.ParquetFile]:
    """Open a Parquet file with checksums on. Any failure to read it becomes a `DatasetError`."""
    try:
        with pq.ParquetFile(path, pre_buffer=False, page_checksum_verification=True) as file:
            yield file
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DatasetError(f"{path}: cut short or damaged: {str(error).splitlines()[0]}") from None


def write(path: Path, table: pa.Table) -> None:
    """Write a Parquet file with page checksums."""
    pq.write_table(table, path, use_dictionary=False, write_page_checksum=True)


def episode_files(folder: Path) -> list[Path]:
    """List a dataset's tables of episode metadata, in order."""
    return sorted(folder.glob(f"{EPISODES}/*/[!.]*.parquet"))  # macOS leaves `._` files in copies


def episode_records(path: Path) -> list[dict[str, Any]]:
    """The rows of a table of episodes, less the statistics that are most of it."""
    with opened(path) as file:
        wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
        return file.read(wanted, use_threads=False).to_pylist()


def column_names(path: Path) -> list[str]:
    """List a table's columns."""
    with opened(path) as file:
        return file.schema_arrow.names


def episode_rows(
    path: Path,
    episode: int,
    columns: Sequence[str],
    batch: int = 65_536,
    kept: RowGroupCache | None = None,
) -> Iterator[pa.RecordBatch]:
    """One episode's rows, from only those row groups that can hold any.

    With `kept`, a row group that thousands of episodes share is not decoded again for each.
    """
    wanted = [*dict.fromkeys([*columns, "episode_index"])]
    with opened(path) as file:
        if absent := sorted(set(wanted) - set(file.schema_arrow.names)):
            raise DatasetError(f"{path}: has no column '{absent[0]}'")
        place = [column.path for column in file.schema].index("episode_index")
        for group in range(file.num_row_groups):
            known = file.metadata.row_group(group).column(place).statistics
            if known and known.has_min_max and not known.min <= episode <= known.max:
                continue
            batches = file.iter_batches(batch, [group], wanted, use_threads=False)
            if kept is not None:
                last = kept.get(key := tuple(wanted))
                batches = last[2] if last and last[:2] == (path, group) else list(batches)
                kept[key] = path, group, batches
            for rows in batches:
                owners = rows["episode_index"].to_numpy(zero_copy_only=False)
                if len(own := np.flatnonzero(owners == episode)):
                    yield rows.slice(own[0], own[-1] + 1 - own[0])


def to_numbers(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """Every number of a column, in a row, however its lists are nested."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    while hasattr(column.type, "value_type"):
        column = column.flatten()
    return column.to_numpy(zero_copy_only=False)


def from_numbers(values: NDArray[Any]) -> pa.Array:
    """A column of these rows. LeRobot stores a vector of one as a plain number."""
    flat = pa.array(values.ravel())
    width = values[0].size
    return flat if width == 1 else pa.FixedSizeListArray.from_arrays(flat, width)


def read_tasks(path: Path) -> dict[int, str]:
    """Read the prompts of `meta/tasks.parquet`, by task index."""
    with opened(path) as file:
        columns = file.read(use_threads=False).to_pydict()
    texts = columns.get("task", columns.get("__index_level_0__"))  # pandas' name for any index
    if texts is None or "task_index" not in columns:
        raise DatasetError(f"{path}: expected the columns 'task' and 'task_index'")
    return dict(zip(columns["task_index"], texts, strict=True))


def tasks_table(prompts: Sequence[str]) -> pa.Table:
    """Build the table of prompts, in the form that lerobot reads with pandas."""
    columns = {"task_index": np.arange(len(prompts)), "task": pa.array(prompts, pa.string())}
    return pa.table(columns, metadata={"pandas": json.dumps(_TEXT_AS_INDEX)})
