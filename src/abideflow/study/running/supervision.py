"""What the main Snakemake process does around a run: its lock, its settings files and its last lines."""

import atexit
import json
import logging
import sys
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from abideflow.config.saving import without_secrets
from abideflow.files import write_text
from abideflow.fingerprints import digest
from abideflow.study.models import ModelPlan
from abideflow.study.plan import Plan
from abideflow.study.running.closing import failure, success
from abideflow.study.running.forecast import forecast
from abideflow.study.running.progress import Progress
from abideflow.study.running.resources import step_of
from abideflow.study.running.warm.client import fork_jobs, imports_of
from abideflow.study.running.warm.server import SUPPORTED


class Supervisor:
    def __init__(self, plan: Plan, workflow: Any, model_of: Callable[[Any], ModelPlan]) -> None:
        self.plan, self.workflow, self.model_of, self.failed = plan, workflow, model_of, False
        self.results = Path(plan.results)
        self._lock: Any = None
        self._started = self.results / "logs/.started"
        # Snakemake calls no handler when there is nothing to do, and logs more after those that it calls.
        atexit.register(self._close)

    @property
    def _executing(self) -> bool:
        return bool(
            self.workflow.is_main_process and self.workflow.executor_plugin and not self.workflow.dryrun
        )

    def start(self, logger: logging.Logger) -> None:
        """The logger plugin draws its display from the record that this logs."""
        self._take_lock()
        dag, cores = self.workflow.dag, self.workflow.resource_settings.cores
        steps = {
            dag.jobid(job): step_of(self.plan, job, self.model_of) for job in dag.needrun_jobs() if job.output
        }
        slots = cores if self.workflow.local_exec else self.workflow.resource_settings.nodes
        logger.info("%d jobs to run.", len(steps), extra={"progress": Progress(steps, slots or 1)})
        if SUPPORTED and self.workflow.local_exec:
            jobs = [job for job in chain(*dag.toposorted(set(dag.needrun_jobs()))) if job.is_script]
            fork_jobs({dag.jobid(job): self._modules_of(job) for job in jobs})

    def _modules_of(self, job: Any) -> list[str]:
        modules = [*imports_of(Path(str(job.rule.basedir), job.rule.script))]
        if job.wildcards.get("model"):
            model = self.model_of(job.wildcards)
            # PyTorch's optimisers import its compiler at their first step.
            modules += [model.target.partition(":")[0], *["torch._dynamo"] * model.needs.neural]
        return modules

    def _take_lock(self) -> None:
        from filelock import FileLock, Timeout

        if self._lock:
            return
        self._started.parent.mkdir(parents=True, exist_ok=True)
        try:
            self._lock = FileLock(self._started.with_name(".lock"), timeout=0, thread_local=False).acquire()
        except Timeout:
            sys.exit(
                f"ERROR: Another run is writing {self.results}. Wait for it, or give this one another `name`."
            )
        # The file system's clock, which on a cluster is not this machine's.
        self._started.touch()

    def remember(self, name: str, settings: dict[str, Any]) -> str:
        """A file that holds these settings, and is as old as their last change. A dry run leaves results/ alone."""
        file = self.results / f"settings/{name}.json"
        text = json.dumps(without_secrets(settings), indent=1, ensure_ascii=False) + "\n"
        if self.workflow.is_main_process and not (file.exists() and file.read_bytes() == text.encode()):
            if self._executing:
                self._take_lock()
            else:
                file = Path(f".snakemake/planned/{digest(str(file))}/{file.name}")
            write_text(text, file)
        return str(file)

    def _close(self) -> None:
        dag = self.workflow.dag
        if dag is not None and self.workflow.dryrun and self.workflow.executor_plugin:
            print(forecast(self.plan, dag.needrun_jobs(exclude_finished=False), self.model_of))
        if dag is None or not self._executing:
            return
        logs = [log for name in self.plan.cohorts for log in self._new_logs(Path("results", name, "logs"))]
        if self.failed:
            print(failure(logs), file=sys.stderr)
        elif dag.targetjobs and not any(dag.needrun_jobs()):
            if not self._lock:
                print("Nothing to be done: the results are up to date.")
            print(success(self.plan, {job.rule.name for job in dag.jobs}, logs))
        self._lock = None  # Left to the interpreter's end, some releases of filelock print a traceback.

    def _new_logs(self, folder: Path) -> list[Path]:
        if not self._lock:
            return []
        since = self._started.stat().st_mtime
        return [log for log in sorted(folder.rglob("*.log")) if log.stat().st_mtime >= since]
