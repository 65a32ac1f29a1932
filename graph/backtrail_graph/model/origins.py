"""The origin of an edge that a collector reported: the start of its run's id, a colon, and its batch's number."""


def short_run(run: str) -> str:
    """Returns the prefix of a run's id by which origins and messages name the run."""
    return run[:8]


def batch_origin(run: str, seq: int) -> str:
    """Returns the origin that edges from this batch carry, and under which its sealed frame is stored."""
    return f"{short_run(run)}:{seq}"


def run_of(origin: str) -> str:
    """Returns the short run id in a batch's origin."""
    return origin.partition(":")[0]
