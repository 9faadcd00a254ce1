"""What the client does with all the rows of a step at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from hecache._column.sums import Groups
from hecache._numbers.integers import Indices
from hecache.sql._compute import aggregates, vectors, windows
from hecache.sql._compute.vectors import Vector
from hecache.sql._plan.steps import Compute, Filter, Limit, Regroup, Sort, Stage
from hecache.sql._plan.values import Aggregate, Value
from hecache.sql._run.frames import Frame


def grouped(keys: Sequence[Vector], size: int) -> tuple[Groups, Indices]:
    """Also a row of each group. With no keys there is one group, even of no rows."""
    if not keys:
        return Groups(size), np.array([0 if size else -1])
    ids, firsts = vectors.codes(keys, size)
    return Groups(size, len(firsts), ids), firsts


def aggregated(frame: Frame, value: Value, groups: Groups) -> Vector:
    assert isinstance(value, Aggregate)
    arguments = frame.all(value.args)
    return aggregates.aggregate(value.name, arguments, groups, distinct=value.is_distinct)


def applied(stage: Stage, frame: Frame) -> Frame:
    match stage:
        case Filter():
            return frame.where(stage.values)
        case Compute():
            frame.all(stage.values)
            return frame
        case Regroup():
            groups, firsts = grouped(frame.all(stage.values[: stage.keys]), frame.size)
            own = frame.take(firsts)
            own.known |= {v: aggregated(frame, v, groups) for v in stage.values[stage.keys :]}
            return own
        case Sort():
            keys = [(frame[v], *way) for v, way in zip(stage.values, stage.directions, strict=True)]
            return frame.take(vectors.order(keys, frame.size))
        case Limit() if not stage.values:
            return frame.take(np.arange(frame.size)[stage.offset :][: stage.count])
    numbers = windows.window("ROW_NUMBER", [], frame.all(stage.values), [], None, frame.size)
    places = np.asarray(vectors.labels(numbers), np.int64) - 1 - stage.offset
    return frame.take(np.flatnonzero((places >= 0) & (stage.count is None or places < stage.count)))
