"""A program for the system tests. Each line of its input is a JSON list, a command and its arguments, and gets a line.

client/js/tests/host.js obeys the same commands.
"""

import asyncio
import gc
import json
import os
import sys
import time

import stackwell


def burn(ms):
    end = time.thread_time() + ms / 1000
    while time.thread_time() < end:
        sum(range(1000))


def hot():
    burn(300)


def warm():
    burn(100)


def instrumented():
    with stackwell.labels(route="/pay"):
        with stackwell.span("outer", items=3):
            with stackwell.span("inner"):
                hot()
            warm()
        for _ in range(1000):
            stackwell.count("orders", 2)
    stackwell.gauge("depth", 1.5)
    stackwell.gauge("depth", 4.5)
    stackwell.gauge("depth", float("nan"))
    stackwell.mark("deployed \udcff", who="ci")
    with stackwell.render_frame(0.001, ["input"]):
        burn(5)
    with stackwell.render_frame(1000):
        pass
    gc.collect()


def concurrent():
    async def child(work):
        await asyncio.sleep(0.01)
        work()

    async def request(name, work):
        with stackwell.span(name):
            await asyncio.sleep(0)
            await asyncio.create_task(child(work))
            with stackwell.span(f"{name}.step"):
                pass

    async def main():
        await asyncio.gather(request("first", hot), request("second", warm))

    asyncio.run(main())


def marks(count, size):
    for _ in range(count):
        stackwell.mark("bulk", noise=os.urandom(size // 2).hex())


def spans(count):
    for _ in range(count):
        with stackwell.span("tiny"):
            pass


def start(options):
    return stackwell.start(**options)


COMMANDS = {
    **{command.__name__: command for command in (start, burn, instrumented, concurrent, marks, spans)},
    "flush": lambda ms: stackwell.flush(ms / 1000), "stop": lambda ms: stackwell.stop(ms / 1000),
    "pause": stackwell.pause, "resume": stackwell.resume, "status": lambda: stackwell.status()._asdict(),
}

for line in sys.stdin:
    name, *arguments = json.loads(line)
    print(json.dumps(COMMANDS[name](*arguments)), flush=True)
