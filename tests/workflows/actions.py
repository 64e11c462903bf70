"""Runs a workflow here as GitHub would, one job after another.

Shell steps run as written. The actions that our workflows use are played by the methods of `Job`.
"""

import itertools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import yaml

_STATUS_CHECK = re.compile(r"\b(always|cancelled)\(")
_TOKEN = re.compile(r"'[^']*'|[a-z][\w-]*(?:\.[\w-]+)+|&&|!(?!=)")


def git(folder, *arguments):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    command = ["git", *who, *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.STDOUT)


@dataclass
class Service:
    """What lasts from one run to the next."""

    folder: Path
    remote: Path
    index: object
    secrets: dict = field(default_factory=dict)
    runs: int = 0

    @property
    def pages(self):
        return self.folder / "pages"

    def change(self, file, changes):
        """Commit these replacements of text to the branch that the remote is on."""
        path = self.remote / file
        for old, new in changes.items():
            assert old in path.read_text()
            path.write_text(path.read_text().replace(old, new))
        git(self.remote, "add", ".")
        git(self.remote, "commit", f"--message=Change {file}")

    def start(self, workflow, branch="main"):
        self.runs += 1
        jobs = yaml.safe_load(git(self.remote, "show", f"{branch}:.github/workflows/{workflow}"))
        return Run(self, jobs, branch, self.runs)


@dataclass
class Run:
    service: Service
    workflow: dict
    branch: str
    number: int
    attempt: int = 0
    jobs: dict = field(default_factory=dict)
    """By name and the values of the matrix, as in `shard torch-release 1`."""

    @property
    def artifacts(self):
        return self.service.folder / f"artifacts-{self.number}"

    @property
    def failed(self):
        return [name for name, job in self.jobs.items() if job.result == "failure"]

    @property
    def log(self):
        return "\n".join(f"{name}:\n{self.jobs[name].log[-3000:]}" for name in self.failed)

    def run(self, lost=(), without=()):
        """A second call is "Re-run failed jobs". The machines of the `lost` jobs die at once."""
        self.attempt += 1
        for name, spec in self.workflow["jobs"].items():
            matrix = spec.get("strategy", {}).get("matrix", {})
            cells = [dict(zip(matrix, c, strict=True)) for c in itertools.product(*matrix.values())]
            for cell in cells:
                title = " ".join([name, *map(str, cell.values())])
                is_done = title in self.jobs and self.jobs[title].result == "success"
                if not is_done and not any(fnmatch(title, pattern) for pattern in without):
                    self.jobs[title] = Job(self, name, cell, len(cells))
                    self.jobs[title].run(is_lost=title in lost)
        return self

    def outcome_of(self, name):
        jobs = [job for job in self.jobs.values() if job.name == name]
        results = {job.result for job in jobs}
        worst = next(each for each in ("failure", "skipped", "success") if each in results)
        return {"result": worst, "outputs": jobs[-1].outputs}


class Job:
    def __init__(self, run, name, matrix, total):
        self.name, self.result, self.log, self.summary, self.outputs = name, "success", "", "", {}
        self._run, self._service, self._spec = run, run.service, run.workflow["jobs"][name]
        self._machine = run.service.folder / "machine"
        self._work, self._home = self._machine / "work", self._machine / "home"
        self._path, self._afterwards = os.defpath, []
        needs = self._spec.get("needs", [])
        self._context = {
            "matrix": matrix,
            "strategy": {"job-total": total},
            "github": {"run_id": run.number, "run_attempt": run.attempt},
            "secrets": run.service.secrets,
            "needs": {n: run.outcome_of(n) for n in ([needs] if isinstance(needs, str) else needs)},
            "steps": {},
        }

    def run(self, is_lost):
        is_well = all(need["result"] == "success" for need in self._context["needs"].values())
        if is_lost or not self._is_due(self._spec, is_well):
            self.result = "failure" if is_lost else "skipped"
            return
        shutil.rmtree(self._machine, ignore_errors=True)
        for folder in (self._work, self._home):
            folder.mkdir(parents=True)
        (self._machine / "summary").touch()
        for step in self._spec["steps"]:
            if self._is_due(step, self.result == "success"):
                self._take(step)
        for action in self._afterwards if self.result == "success" else ():
            action()
        self.summary = (self._machine / "summary").read_text()
        self.outputs = self._filled(self._spec.get("outputs", {}))

    def _take(self, step):
        outputs = self._machine / "outputs"
        outputs.write_text("")
        if "run" in step:
            is_well = self._shell(step, outputs)
        else:
            action = step["uses"].removeprefix("actions/").partition("@")[0].replace("-", "_")
            given = self._filled(step.get("with", {}))
            inputs = {name.replace("-", "_"): value for name, value in given.items()}
            is_well = getattr(self, f"_{action}")(**inputs) is not False
        self.result = self.result if is_well else "failure"
        self._context["steps"][step.get("id")] = {
            "outcome": "success" if is_well else "failure",
            "outputs": dict(line.split("=", 1) for line in outputs.read_text().splitlines()),
        }

    def _shell(self, step, outputs):
        environment = {
            **self._service.index.variables,
            "PATH": self._path,
            "HOME": self._home,
            "XDG_CACHE_HOME": self._service.folder / "shared-to-save-time",
            "HF_HOME": self._home / ".cache/huggingface",
            "GITHUB_RUN_ID": self._run.number,
            "GITHUB_OUTPUT": outputs,
            "GITHUB_STEP_SUMMARY": self._machine / "summary",
        }
        for level in (self._run.workflow, self._spec, step):
            environment |= self._filled(level.get("env", {}))
        done = subprocess.run(
            ["bash", "-ec", step["run"]],
            cwd=self._work,
            env={name: str(value) for name, value in environment.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1200,
        )
        self.log += done.stdout
        return done.returncode == 0

    def _is_due(self, spec, is_well):
        condition = spec.get("if", "True").removeprefix("${{").removesuffix("}}")
        return (is_well or _STATUS_CHECK.search(condition)) and self._value(condition)

    def _filled(self, values):
        def fill(text):
            return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(self._value(found[1])), text)

        return {name: fill(str(value)) for name, value in values.items()}

    def _value(self, expression):
        def in_python(token):
            if token[0][0] in "'&!":
                return {"&&": " and ", "!": " not "}.get(token[0], token[0])
            value = self._context
            for key in token[0].split("."):
                value = value.get(key, "") if value else ""
            return repr(value)

        functions = {
            "always": lambda: True,
            "cancelled": lambda: False,
            "hashFiles": lambda pattern: "some" if any(self._work.glob(pattern)) else "",
        }
        return eval(_TOKEN.sub(in_python, expression).strip(), functions)

    def _checkout(self, fetch_depth=1, persist_credentials="True"):
        remote, branch = self._service.remote.as_uri(), self._run.branch
        git(self._work, "clone", f"--depth={fetch_depth}", f"--branch={branch}", remote, ".")
        if persist_credentials != "True" or "contents" not in self._spec.get("permissions", ()):
            git(self._work, "remote", "set-url", "--push", "origin", self._machine / "forbidden")

    def _setup_python(self, python_version):
        programs = self._service.index.new_python(self._machine / "python")
        self._path = f"{programs}{os.pathsep}{self._path}"

    def _cache(self, path, key, restore_keys):
        store, folder = self._service.folder / "caches", self._home / path.removeprefix("~/")
        earlier = sorted(store.glob(f"{restore_keys}*"), key=lambda entry: entry.stat().st_ctime)
        for entry in earlier[-1:]:
            shutil.copytree(entry, folder, symlinks=True)
        self._afterwards.append(
            lambda: (
                folder.exists()
                and not (store / key).exists()
                and shutil.copytree(folder, store / key, symlinks=True)
            )
        )

    def _upload_artifact(self, name, path, overwrite="False", if_no_files_found="warn"):
        target, paths = self._run.artifacts / name, [self._work / each for each in path.split()]
        if target.exists() and overwrite != "True":
            return False
        shutil.rmtree(target, ignore_errors=True)
        root = os.path.commonpath([each if each.is_dir() else each.parent for each in paths])
        for file in (file for each in paths for file in (each, *each.rglob("*")) if file.is_file()):
            (target / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, target / file.relative_to(root))
        return True

    _upload_pages_artifact = _upload_artifact

    def _download_artifact(self, name="", pattern="", path=".", merge_multiple="False"):
        found = list(self._run.artifacts.glob(name or pattern))
        for artifact in found:
            own = artifact.name if len(found) > 1 and merge_multiple != "True" else ""
            shutil.copytree(artifact, self._work / path / own, dirs_exist_ok=True)
        return bool(found or pattern)

    def _deploy_pages(self, artifact_name):
        shutil.rmtree(self._service.pages, ignore_errors=True)
        shutil.copytree(self._run.artifacts / artifact_name, self._service.pages)
