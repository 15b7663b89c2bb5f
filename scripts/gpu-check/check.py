"""Traces known jobs on a real GPU and prints what passes. Usage: check.py DMBPF [FOLDER TO KEEP THE RECORDINGS IN]"""

import importlib.util
import json
import math
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PATIENCE = 120
# The default budget is 5%; the rest allows for the noise of a short measurement.
MAX_SLOWDOWN = 1.10

Json = dict[str, Any]
Process = subprocess.Popen[str]


class Failure(Exception):
    pass


def expect(what: str, got: object, want: object) -> None:
    if got != want:
        raise Failure(f"{what}: got {got}, want {want}")


def job(name: str, ranks: int = 1) -> list[str]:
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", f"--nproc-per-node={ranks}"]
    return [sys.executable, *(launcher if ranks > 1 else []), str(HERE / "jobs.py"), name]


def totals(rows: list[Json], key: str, wanted: Json) -> Json:
    """Adds up the count and the bytes of the rows for each wanted name."""
    return {name: [sum(row[field] for row in rows if row[key] == name) for field in ("count", "bytes")] for name in wanted}


def launches(report: Json) -> list[Json]:
    return [op for op in report["ops"] if "Launch" in op["op"] and "Kernel" in op["op"]]


class Trial:
    """One check's folder, with the programs that run in it."""

    def __init__(self, dmbpf: Path, folder: Path) -> None:
        self.dmbpf, self.folder = str(dmbpf), folder
        folder.mkdir(parents=True)

    @contextmanager
    def start(self, *command: str) -> Iterator[Process]:
        pipe = subprocess.PIPE
        with (self.folder / "log").open("a") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdin=pipe, stdout=pipe, stderr=log, text=True)
        try:
            yield process
        finally:
            process.terminate()

    def finish(self, process: Process) -> str:
        output, _ = process.communicate(timeout=PATIENCE)
        if process.returncode:
            raise Failure(f"{process.args!r} failed:\n{(self.folder / 'log').read_text()[-1500:]}")
        return output

    def run(self, *command: str) -> str:
        with self.start(*command) as process:
            return self.finish(process)

    def await_file(self, name: str, process: Process) -> None:
        deadline = time.monotonic() + PATIENCE
        while not (self.folder / name).exists():
            if process.poll() is not None or time.monotonic() > deadline:
                self.finish(process)
                raise Failure(f"{process.args!r} ended early")
            time.sleep(0.02)

    @contextmanager
    def attach(self, target: Process, *flags: str) -> Iterator[Process]:
        (self.folder / "ready").unlink(missing_ok=True)
        with self.start(self.dmbpf, "attach", f"--pid={target.pid}", "--ready-file=ready", *flags) as tracer:
            self.await_file("ready", tracer)
            yield tracer

    def trace(self, command: list[str], late_ranks: int = 0, mode: str = "--exact") -> tuple[Json, Json]:
        """Returns the job's own account and dmbpf's report."""
        flags = [mode, "-o", "job.dmbpf"]
        if late_ranks:
            with self.start(*command) as process:
                for rank in range(late_ranks):
                    self.await_file(f"waiting{rank}", process)
                with self.attach(process, *flags) as tracer:
                    output = self.finish(process)
                    self.finish(tracer)
        else:
            output = self.run(self.dmbpf, "run", *flags, "--", *command)
        report = json.loads(self.run(self.dmbpf, "report", "--json", "job.dmbpf"))
        expect("lost events", report["lost_events"], 0)
        return json.loads([line for line in output.splitlines() if line.startswith("{")][-1]), report


def same_copies(account: Json, report: Json) -> str:
    expect("copies and bytes", totals(report["gpu"], "direction", account), account)
    return "{} copies, {} bytes".format(*map(sum, zip(*account.values())))


def compiled(flags: list[str], trial: Trial) -> str:
    trial.run("nvcc", "-arch=native", "-o", "copies", str(HERE / "copies.cu"), *flags)
    account, report = trial.trace(["./copies"])
    expect("rows", sorted((row["direction"], row["device"]) for row in report["gpu"]), sorted((name, 0) for name in account))
    expect("copies seen to finish", [row["finished"]["count"] for row in report["gpu"]], [row["count"] for row in report["gpu"]])
    return same_copies(account, report)


def python_copies(name: str, trial: Trial) -> str:
    return same_copies(*trial.trace(job(name)))


def against_profiler(trial: Trial) -> str:
    account, report = trial.trace(job("profiled"))
    expect("pinned bytes", sum(row["pinned_bytes"] for row in report["gpu"]), account["pinned"])
    kernels = sum(op["count"] for op in launches(report))
    expect("kernels", kernels, account["kernels"])
    expect("bytes in the NVTX range", [r["bytes"] for r in report["regions"] if r["name"] == "upload"], [account["upload"]])
    return f"{same_copies(account['copies'], report)}, {kernels} kernels"


def late_copies(trial: Trial) -> str:
    account, report = trial.trace(job("late"), late_ranks=1)
    kinds = {row["direction"]: (row["pinned_bytes"], row["pageable_bytes"]) for row in report["gpu"]}
    size = account["host_to_device"][1]
    expect("pinned and pageable bytes", kinds, {"host_to_device": (size, 0), "device_to_host": (0, size)})
    return same_copies(account, report)


def collectives(late: bool, trial: Trial) -> str:
    account, report = trial.trace(job("late_collectives" if late else "collectives", ranks=2), late_ranks=2 * late)
    expect("calls and bytes", totals(report["ops"], "op", account), account)
    expect("communicators", len({row["comm"] for row in report["collectives"]}), 1)
    expect("members", {(row["size"], row["callers"]) for row in report["collectives"]}, {(2, 2)})
    sent = account["ncclSend"][1] // 2
    expect("pairs", sorted((p["from"], p["to"], p["bytes"]) for p in report["pairs"]), [(0, 1, sent), (1, 0, sent)])
    return f"{sum(count for count, _ in account.values())} calls on two ranks"


def counters(trial: Trial) -> str:
    account, report = trial.trace(job("stream_to_device"))
    meters = [m for m in report["hardware"] if m.get("component", "").startswith("gpu")]
    expect("meters without a reading", {"power", "pcie_rx"} - {m["meter"] for m in meters if m.get("mean")}, set())
    # The link also carries headers, and sampling begins only once the job has a GPU.
    ratio = max(m["total"] for m in meters if m["meter"] == "pcie_rx") / account["bytes"]
    expect(f"PCIe bytes over bytes copied ({ratio:.2f}) lies between 0.7 and 1.5", 0.7 < ratio < 1.5, True)
    return f"PCIe counted {ratio:.2f} of the bytes copied"


def sampled(trial: Trial) -> str:
    account, report = trial.trace(job("steady"), late_ranks=1, mode="--budget=5%")
    uploads = [row for row in report["gpu"] if row["direction"] == "host_to_device"]
    texts = []
    for name, rows in {"uploads": uploads, "kernels": launches(report)}.items():
        count = sum(row["count"] for row in rows)
        low = sum(row.get("count_low", row["count"]) for row in rows)
        high = sum(math.inf if (bound := row.get("count_high", row["count"])) is None else bound for row in rows)
        texts.append(f"{count} ({low} to {high}) of {account[name]} {name}")
        expect(f"{texts[-1]}; the bounds hold the truth", low <= account[name] <= high, True)
    return ", ".join(texts)


def slowdown(trial: Trial) -> str:
    with trial.start(*job("train")) as process:
        assert process.stdin and process.stdout
        process.stdout.readline()

        def step_time() -> float:
            assert process.stdin and process.stdout
            print(file=process.stdin, flush=True)
            return float(process.stdout.readline())

        def step_times(count: int) -> float:
            return statistics.median(step_time() for _ in range(count))

        # Traced stretches alternate with untraced ones, so that a drift of the machine cancels.
        ratios: dict[str, list[float]] = {"--budget=5%": [], "--exact": []}
        before = step_times(5)
        for flag in 3 * list(ratios):
            with trial.attach(process, flag) as tracer:
                step_times(4)  # A trace begins exact, and samples only once that has cost too much.
                traced = step_times(7)
                tracer.send_signal(signal.SIGINT)
                trial.finish(tracer)
            after = step_times(5)
            ratios[flag].append(2 * traced / (before + after))
            before = after
    text = ", ".join(f"{statistics.median(r):.3f} ({min(r):.3f} to {max(r):.3f}) with {flag}" for flag, r in ratios.items())
    expect(f"{text}; within {MAX_SLOWDOWN}", statistics.median(ratios["--budget=5%"]) <= MAX_SLOWDOWN, True)
    return text


Checks = dict[str, Callable[[Trial], str]]

SIDE_BY_SIDE: Checks = {
    "static cudart": partial(compiled, []),
    "stripped static cudart": partial(compiled, ["-Xlinker=-s"]),
    "shared cudart, per-thread streams": partial(compiled, ["-cudart=shared", "-default-stream=per-thread"]),
    "PyTorch against its profiler": against_profiler,
    "PyTorch graph": partial(python_copies, "graph"),
    "PyTorch late attach": late_copies,
    "NCCL": partial(collectives, False),
    "NCCL late attach": partial(collectives, True),
} | {name: partial(python_copies, f"{name.lower()}_copies") for name in ("CuPy", "JAX") if importlib.util.find_spec(name.lower())}
ALONE: Checks = {"NVML": counters, "training under the budget": sampled, "training slowdown": slowdown}


def main(dmbpf: Path, folder: Path) -> int:
    def passes(name: str, check: Callable[[Trial], str]) -> bool:
        try:
            verdict, text = "pass", check(Trial(dmbpf, folder / name.replace(",", "").replace(" ", "-")))
        except (Failure, OSError, KeyError, ValueError, subprocess.TimeoutExpired) as error:
            verdict, text = "FAIL", f"{type(error).__name__}: {error}"
        print(f"{verdict}  {name:34} {text}\n", end="", flush=True)
        return verdict == "pass"

    with ThreadPoolExecutor(5) as pool:
        results = list(pool.map(passes, SIDE_BY_SIDE, SIDE_BY_SIDE.values()))
    return not all(results + list(map(passes, ALONE, ALONE.values())))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    if not (binary := shutil.which(sys.argv[1])):
        sys.exit(f"gpu-check: {sys.argv[1]} is missing; run `make build` on a machine with Go, and copy it here")
    if not shutil.which("nvcc") or not importlib.util.find_spec("torch"):
        sys.exit("gpu-check: it needs nvcc on PATH, and PyTorch in this python3")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        sys.exit(main(Path(binary).resolve(), Path(sys.argv[2] if sys.argv[2:] else scratch).resolve()))
