"""Pushing and pulling runs between the clones of a test."""

import asyncio

from h5i_tui.control import gates, share
from h5i_tui.store.repository import Repository
from tests.support.runs import until


def push(clone, **options):
    return "\n".join(share.push(Repository.around(clone), "r", **options))


def pull(clone, run="r", **options):
    return "\n".join(share.pull(Repository.around(clone), run, **options))


def answer(clone, approved, key="gate#1"):
    gates.answer(Repository.around(clone), "r", key, approved=approved)


async def waiting_at_gate(clone, score, key="gate#1"):
    worker = asyncio.create_task(score(clone))
    await until(clone, "r", lambda run: key in run.running and key in run.gates)
    return worker


async def stop(worker):
    worker.cancel()
    await asyncio.wait([worker])
