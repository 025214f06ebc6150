"""Plays one task's recorded runs to the hook. A command is never run: its recorded effects are applied."""

import difflib
import os
import re
import subprocess
import tempfile
from pathlib import Path

from labbook.agents import reduce
from labbook.base.project import find_project
from labbook.base.test_files import is_test_file
from labbook.notebook.records import CAPTURED, Trial
from tests.benchmarks.in_process import service_in
from tests.benchmarks.recordings import files_of, half_of, spliced


def play(task, clones, shell_edits=False):
    """Every start, edit, command, dead end and doubtful attempt of a task, with what labbook said."""
    with tempfile.TemporaryDirectory(prefix="replay-") as scratch:
        return _Playback(task, Path(scratch).resolve(), shell_edits).play(files_of(task, clones))


def read_check(sample):
    """How the hook's reader takes one labelled command."""
    with tempfile.TemporaryDirectory(prefix="replay-") as scratch:
        root = os.path.realpath(scratch)
        line, output = _moved(sample["cmd"], root), _moved(sample["out"], root)
        run = reduce.command(line, output, sample["exit"], root, find_project(root)).run
    reading = run["outcome"] if run else "no check"
    return {"kind": "check", "half": half_of(sample["task"]), **sample, "reading": reading}


def _grade_of(trial):
    if trial.is_doubtful or trial.outcome == "partial":
        return "doubtful"
    return "dead end" if trial.failed else None


def _moved(text, root):
    """The recordings call the work tree /repo."""
    return re.sub(r"/repo\b", lambda _: str(root), text)


def _structured_patch(before, after):
    old, new = before.splitlines(), after.splitlines()
    # difflib is slow on a long common start and end.
    head = len(os.path.commonprefix([old, new]))  # noqa: RUF071
    tail = len(os.path.commonprefix([old[head:][::-1], new[head:][::-1]]))  # noqa: RUF071
    head, tail = max(0, head - 3), max(0, tail - 3)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    hunks = []
    for group in difflib.SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(3):
        lines = []
        for tag, i, j, k, m in group:
            if tag == "equal":
                lines += [f" {each}" for each in old[i:j]]
            else:
                lines += [f"-{each}" for each in old[i:j]] + [f"+{each}" for each in new[k:m]]
        i, j, k, m = group[0][1], group[-1][2], group[0][3], group[-1][4]
        starts = {"oldStart": head + i + 1, "newStart": head + k + 1}
        hunks.append({**starts, "oldLines": j - i, "newLines": m - k, "lines": lines})
    return hunks


def _text_of(*replies):
    texts = (each.get("permissionDecisionReason") or each.get("additionalContext") for each in replies)
    return "\n".join(filter(None, texts)) or None


class _Playback:
    def __init__(self, task, root, shell_edits):
        self.task, self.root, self.shell_edits = task, root, shell_edits
        self.events, self.graded = [], set()

    def play(self, files):
        for path, text in files.items():
            self.put(path, text)
        self.git("init", "-q", "--template=")
        self.commit()
        base = self.git("rev-parse", "HEAD")
        correct = self.task.get("correct")
        probe = [{"run": "probe", "agent": "probe", "steps": correct}] if correct else []
        last = None
        with service_in(self.root) as self.service:
            for number, run in enumerate(self.task["runs"] + probe):
                self.run, self.session = run, f"session-{number}"
                if last:
                    self.git("reset", "-q", "--hard", base)
                    self.git("clean", "-fdq")
                self.log("start", run, told=_text_of(self.hook("SessionStart", source="startup")))
                if last:
                    self.log_attempts(last, "at reset")
                for at, step in enumerate(run["steps"]):
                    self.step(at, step)
                    self.log_attempts(run, "in run")
                last = run
            final = {each.id: _grade_of(each) for each in self.captured()}
        for event in self.events:
            if event["kind"] in ("dead end", "doubtful"):
                event["finally"] = final.get(event["id"]) or "cleared"
        return self.events

    def step(self, at, step):
        if step["t"] == "cmd":
            self.command(at, step)
        elif step["t"] == "write":
            self.edit(at, step, step["path"], spliced(self.read(step["path"]), step["splices"]))
        else:
            everywhere = step.get("all", False)
            after = (self.read(step["path"]) or "").replace(step["old"], step["new"], -1 if everywhere else 1)
            given = {"old_string": step["old"], "new_string": step["new"], "replace_all": everywhere}
            self.edit(at, step, step["path"], after, given)

    def edit(self, at, step, path, after, replacement=None):
        before, file = self.read(path), str(self.root / path)
        call = {
            "tool_name": "Edit" if replacement else "Write",
            "tool_input": {"file_path": file, **(replacement or {"content": after})},
        }
        said, denied = self.hook("PreToolUse", **call), None
        if said.get("permissionDecision") == "deny":
            # The denial allows a second try, and the rest of the recording needs the edit.
            said, denied = self.hook("PreToolUse", **call), _text_of(said)
        self.put(path, after)
        patch = _structured_patch(before, after) if before else []
        response = {"filePath": file, "originalFile": before, "structuredPatch": patch}
        told = _text_of(said, self.hook("PostToolUse", **call, tool_response=response))
        labels = step.get("edit_labels", {}).get(path, [])
        self.log("edit", self.run, at=at, path=path, labels=labels, denied=denied, told=told)

    def command(self, at, step):
        effects = {path: spliced(self.read(path), each) for path, each in step.get("effects", {}).items()}
        if step.get("by") == "editor" and not self.shell_edits:
            for path in [path for path, text in effects.items() if text is not None]:
                self.edit(at, step, path, effects.pop(path))
        call = {"tool_name": "Bash", "tool_input": {"command": _moved(step["cmd"], self.root)}}
        said, output = self.hook("PreToolUse", **call), _moved(step["out"], self.root)
        for path, text in effects.items():
            self.put(path, text)
        if step.get("commit"):
            self.commit()
        if step["exit"]:
            error = f"Exit code {step['exit']}\n{output}"
            after = self.hook("PostToolUseFailure", **call, error=error, is_interrupt=False)
        else:
            response = {"stdout": output, "stderr": "", "interrupted": step["exit"] is None}
            after = self.hook("PostToolUse", **call, tool_response=response)
        facts = {"cmd": step["cmd"], "exit": step["exit"], "failure": step.get("failure")}
        self.log("cmd", self.run, at=at, **facts, labels=step.get("labels", []), told=_text_of(said, after))

    def captured(self):
        return [
            each for each in self.service.records() if isinstance(each, Trial) and each.origin == CAPTURED
        ]

    def log_attempts(self, run, when):
        """Each captured trial is logged once for each grade that it ever has."""
        for trial in self.captured():
            if (grade := _grade_of(trial)) and (trial.id, grade) not in self.graded:
                self.graded.add((trial.id, grade))
                path = trial.component
                known = "test file" if is_test_file(path) else "source file"
                self.log(
                    grade,
                    run,
                    when=when,
                    id=trial.id,
                    path=path,
                    where=known if path in self.task["files"] else "scratch file",
                    change=trial.change_description,
                    error=trial.error_summary,
                    evidence=trial.evidence,
                )

    def log(self, kind, run, **more):
        name = self.task["task"]
        whose = {key: run.get(key) for key in ("agent", "run", "resolved")}
        self.events.append({"kind": kind, "task": name, "half": half_of(name), **whose, **more})

    def hook(self, name, **more):
        common = {"session_id": self.session, "cwd": str(self.root), "hook_event_name": name}
        return self.service.hook(common | more)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "work", "--allow-empty")

    def git(self, *words):
        settings = ("user.name=replay", "user.email=replay@example.invalid", "maintenance.auto=false")
        command = ["git", *(word for each in settings for word in ("-c", each)), *words]
        return subprocess.check_output(command, cwd=self.root, encoding="utf-8").strip()

    def file(self, path):
        file = (self.root / path).resolve()
        if self.root not in file.parents or ".git" in file.relative_to(self.root).parts:
            raise ValueError(f"{path} is outside the work tree")
        return file

    def read(self, path):
        file = self.file(path)
        return file.read_bytes().decode() if file.is_file() else None

    def put(self, path, text):
        file = self.file(path)
        if text is None:
            file.unlink(missing_ok=True)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(text.encode())
