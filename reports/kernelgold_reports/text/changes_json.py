"""Renders `changes.json`."""

import math

import msgspec

from ..changes import Change
from ..findings import get_state


def render_changes(changes: list[Change]) -> bytes:
    """Returns a JSON list, oldest first, with one change per line."""
    ordered = sorted(changes, key=lambda change: (change.run.time, change.run.id))
    return b"[\n%b\n]\n" % b",\n".join(map(_encode_change, ordered))


def _encode_change(change: Change) -> bytes:
    fields = {
        "series": change.series.key.name,
        "metric": change.metric,
        "commit": change.run.commit,
        "ratio": round(change.ratio, 6),
        "provisional": change.point.is_provisional,
        "kind": change.kind,
        "state": get_state(change),
        "previous_commit": change.previous_run.commit,
        "time": change.run.timestamp,
        "measurement": change.measurement,
        "before": float(f"{math.exp(change.point.before):.6g}"),
        "after": float(f"{math.exp(change.point.after):.6g}"),
    }
    if change.run.branch:
        fields["branch"] = change.run.branch
    if change.point.is_drift:
        fields["drift_until"] = change.end_run.commit
    if change.accepted_reason:
        fields["accepted"] = change.accepted_reason
    return msgspec.json.encode(fields)
