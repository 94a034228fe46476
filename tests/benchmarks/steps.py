"""Durable steps beside DBOS and LangGraph: time per step, time to resume, disk and memory.

Each engine runs sequential steps that return about 200 bytes of JSON, with its default settings,
and dies without cleaning up. A second process then resumes to just past the last step.
"""

import asyncio
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

lazy from dbos import DBOS, SetWorkflowID
lazy from langgraph.checkpoint.sqlite import SqliteSaver
lazy from langgraph.func import entrypoint, task

lazy from h5i_tui import Conductor

PEERS = ("dbos", "langgraph")
executed = []


def payload(number):
    executed.append(1)
    return {"number": number, "state": "ok", "text": f"{number:08d}" * 19}


def die(began):
    report = {
        "seconds": time.perf_counter() - began,
        "ended_at": time.time(),
        "executed": len(executed),
        "memory_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }
    print(json.dumps(report), flush=True)
    os._exit(0)


def loop(count, step):
    began = time.perf_counter()
    for number in range(count):
        assert step(number)["number"] == number
    die(began)


def h5i_tui(count, resuming):
    async def score():
        async with Conductor(".", "bench") as c:
            began = time.perf_counter()
            for number in range(count):
                assert (await c.step("s", lambda n=number: payload(n)))["number"] == number
            die(began)

    asyncio.run(score())


def dbos(count, resuming):
    database = f"sqlite:///{Path.cwd()}/dbos.sqlite"
    options = {"system_database_url": database, "application_version": "1", "log_level": "ERROR"}
    DBOS(config={"name": "bench", **options})
    step = DBOS.step()(payload)

    @DBOS.workflow()
    def workflow():
        loop(count, step)

    DBOS.launch()
    if resuming:
        DBOS.retrieve_workflow("bench").get_result()
    with SetWorkflowID("bench"):
        workflow()


def langgraph(count, resuming):
    step = task(payload)
    with SqliteSaver.from_conn_string("langgraph.sqlite") as saver:
        workflow = entrypoint(checkpointer=saver)(lambda _: loop(count, lambda n: step(n).result()))
        thread = {"configurable": {"thread_id": "bench"}}
        workflow.invoke(None if resuming else 0, thread, durability="sync")


def fsync(count, resuming):
    """The machine's limit: one appended line and one fsync a step."""
    descriptor = os.open("lines", os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def step(number):
        os.write(descriptor, json.dumps(result := payload(number)).encode() + b"\n")
        os.fsync(descriptor)
        return result

    loop(count, step)


def disk_bytes(directory):
    return sum(path.lstat().st_blocks * 512 for path in directory.rglob("*"))


def measure(engine, count):
    # Beside the project, since the temp directory may be memory, where fsync is free.
    with tempfile.TemporaryDirectory(dir=Path.cwd(), prefix=".bench-") as name:
        directory = Path(name)
        identity = "-c user.name=bench -c user.email=bench@localhost"
        subprocess.run(
            f"git init -q && git {identity} commit -q --allow-empty -m Start",
            shell=True,
            cwd=name,
            check=True,
        )
        environment = {**os.environ, "XDG_STATE_HOME": name, "XDG_CONFIG_HOME": name}

        def phase(which):
            began = time.time()
            command = [sys.executable, Path(__file__).resolve(), engine, str(count), which]
            report = json.loads(subprocess.check_output(command, cwd=name, env=environment))
            return {**report, "wall": report["ended_at"] - began}

        empty = disk_bytes(directory)
        first = phase("first")
        disk = disk_bytes(directory) - empty
        second = phase("resume")
    assert engine != "h5i_tui" or second["executed"] == 0, "finished steps ran again"
    return {
        "ms": 1000 * first["seconds"] / count,
        "resume": second["wall"],
        "disk": disk / 1e6,
        "memory": max(first["memory_mb"], second["memory_mb"]),
    }


def medians(engines, count, rounds):
    runs = [{engine: measure(engine, count) for engine in engines} for _ in range(rounds)]
    return {
        engine: {name: statistics.median(run[engine][name] for run in runs) for name in figures}
        for engine, figures in runs[0].items()
    }


def main():
    engines = ("h5i_tui", *PEERS, "fsync")
    small, large = medians(engines, 1_000, 3), medians(engines, 10_000, 3)
    print("| Measure | h5i-tui | DBOS | LangGraph | Against the better peer | One fsync |")
    print("|---|---|---|---|---|---|")
    for title, table, name, unit in [
        ("time per step, 1,000 steps", small, "ms", "ms"),
        ("time per step, 10,000 steps", large, "ms", "ms"),
        ("process start to past step 10,000 on resume", large, "resume", "s"),
        ("disk for that run", large, "disk", "MB"),
    ]:
        cells = [f"{table[engine][name]:.2f} {unit}" for engine in engines]
        ratio = min(table[peer][name] for peer in PEERS) / table["h5i_tui"][name]
        floor = cells[3] if name == "ms" else ""
        print(f"| {title} | {' | '.join(cells[:3])} | {ratio:.1f}x better | {floor} |")
    huge = measure("h5i_tui", 100_000)
    print(
        f"\n100,000 steps: {huge['ms']:.2f} ms a step, {huge['ms'] / large['h5i_tui']['ms']:.2f}x "
        f"that at 10,000; {huge['memory']:.0f} MB of memory at most; resume {huge['resume']:.1f} s."
    )


if __name__ == "__main__":
    if len(sys.argv) == 4:
        globals()[sys.argv[1]](int(sys.argv[2]), sys.argv[3] == "resume")
    else:
        main()
