"""Records made in process, for the rules that need no service."""

from labbook.notebook.memory import Memory
from labbook.notebook.records import Decision, Fact, Session, Status, Trial, make


class Notes:
    def __init__(self):
        self.records = []

    def add(self, kind, **values):
        tick = len(self.records) + 1
        stamp = {
            "id": 100_000_000 + tick,
            "at": "2026-01-02T03:04:05.000Z",
            "tick": tick,
            "clone": "0123abcd",
        }
        self.records.append(make(kind, {**stamp, **values}))
        return stamp["id"]

    def session(self, name="Slow orders", **more):
        return self.add(Session, name=name, **more)

    def close(self, session_id, status="resolved", resolution=""):
        return self.add(Status, session_id=session_id, status=status, resolution=resolution)

    def trial(self, session_id, change, outcome="failure", component="src/db.py", **more):
        told = {"component": component, "change_description": change, "outcome": outcome}
        return self.add(Trial, session_id=session_id, **told, **more)

    def decision(self, decision, **more):
        return self.add(Decision, decision=decision, **more)

    def fact(self, name, value):
        return self.add(Fact, name=name, value=value)

    def memory(self):
        return Memory(self.records)

    def share(self, root):
        """Put the records where a teammate's commit would."""
        (root / ".claude").mkdir(exist_ok=True)
        lines = b"".join(record.line + b"\n" for record in self.records)
        (root / ".claude" / "experiment_log.jsonl").write_bytes(lines)


def log_of(root):
    return (root / ".claude" / "experiment_log.md").read_text("utf-8")


def shared_text(root):
    return (root / ".claude" / "experiment_log.jsonl").read_text("utf-8")
