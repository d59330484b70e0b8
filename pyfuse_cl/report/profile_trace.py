"""A record in Chrome's trace format, which Perfetto and chrome://tracing open."""

from typing import Any

from pyfuse_cl.events import Record


def trace_of(record: Record) -> dict[str, Any]:
    """The host and each device are processes, and each of their tracks is a thread."""
    processes: dict[Any, int] = {None: 1}
    tracks: dict[tuple[int, str], int] = {}
    slices = []
    for span in sorted(record.spans(), key=lambda span: span.start):
        process = processes.setdefault(span.device, len(processes) + 1)
        details = {"bytes": span.nbytes, "line": span.line and str(span.line)}
        slices.append(
            {
                "ph": "X",
                "name": span.name,
                "pid": process,
                "tid": tracks.setdefault((process, span.track), len(tracks) + 1),
                "ts": round((span.start - record.opened) * 1e6, 3),
                "dur": round((span.end - span.start) * 1e6, 3),
                "args": {name: value for name, value in details.items() if value},
            }
        )
    names = [
        _naming("process_name", "Host" if device is None else device.name, pid=process)
        for device, process in processes.items()
    ]
    names += [
        _naming("thread_name", name, pid=process, tid=track)
        for (process, name), track in tracks.items()
    ]
    return {"traceEvents": names + slices, "otherData": {"dropped_spans": record.dropped_spans}}


def _naming(what: str, name: str, **place: int) -> dict[str, Any]:
    return {"ph": "M", "name": what, **place, "args": {"name": name}}
