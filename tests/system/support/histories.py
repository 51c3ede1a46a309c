"""Services whose costs change in known ways, three days ago, for the judges to look at."""

import math
import random
import time

from native_builder import Batch, pb

SECOND = 10 ** 9
MINUTE = 60 * SECOND
MILLISECOND = 10 ** 6
MEBIBYTE = 1 << 20
START = (int(time.time()) // 3600 - 72) * 3600 * SECOND
WORK = {"main;serve;parse": 20, "main;serve;render": 30, "main;serve;store": 15, "main;serve;encode": 10,
        "main;serve;check": 4}


def at(minute):
    return START + round(minute * MINUTE)


class History:
    """One service's uploads. A cost is in samples of 10 ms for each second at a load of 1."""

    def __init__(self, name):
        self.name, self.batches, self.random = name, [], random.Random(name)

    def count(self, mean):
        return max(round(self.random.gauss(mean, math.sqrt(mean))), 0)

    def run(self, version, first, last, every=2, instances=1, work=lambda minute: {}, load=lambda minute: 1, more=None,
            **labels):
        for step in range(round((last - first) / every)):
            minute, seconds = first + step * every, every * 60
            for instance in range(instances):
                batch = Batch(self.name, at(minute), round(seconds * SECOND), instance=f"{version}-{instance}",
                              labels={"version": version, **labels} if version else labels)
                costs = {stack: cost * load(minute) for stack, cost in {**WORK, **work(minute)}.items()}
                costs["main;tick"] = 8
                batch.add_samples([(stack, 10 * MILLISECOND * self.count(cost * seconds))
                                   for stack, cost in costs.items()], "cpu", "nanoseconds")
                if more:
                    more(batch, minute, seconds)
                self.batches.append(batch)
        return self


def check(cost, first=-math.inf, last=math.inf):
    return lambda minute: {"main;serve;check": cost} if first <= minute < last else {}


def heap(size, type="inuse_space", site="main;serve;remember;malloc"):
    unit = MEBIBYTE if type == "inuse_space" else 10
    return lambda batch, minute, _: batch.add_samples(
        [("main;load", 50 * unit), (site, round(size(minute) * unit))], type)


def requests(load):
    return lambda batch, minute, seconds: batch.message.points.add(
        time_ns=0, kind=pb.Point.KIND_COUNTER, name=batch.string("requests"), amount=round(load(minute) * seconds * 50))


def allocations(size):
    parts = {"main;a": 3, "main;b": 2, "main;c": 1, "main;serve;remember": size}
    return lambda batch, minute, seconds: batch.add_samples(
        [(stack, round(MEBIBYTE * seconds * part * (1 + minute % 3 / 100))) for stack, part in parts.items()],
        "alloc_space")


def both(*adders):
    return lambda *arguments: [add(*arguments) for add in adders]


def frames(slow):
    def add(batch, minute, _):
        track, samples = batch.track("main"), []
        for frame in range(60):
            is_slow, time_ns = frame < slow + round(minute * 6) % 2, frame * 100 * MILLISECOND
            batch.message.render_frames.add(time_ns=time_ns, duration_ns=(40 if is_slow else 8) * MILLISECOND,
                                            budget_ns=16 * MILLISECOND, track=track)
            samples += [("main;draw;paint", MILLISECOND, time_ns + 1)]
            samples += [("main;draw;load_row", MILLISECOND, time_ns + n * MILLISECOND) for n in (2, 3, 4) if is_slow]
        batch.add_samples(samples, "cpu", "nanoseconds", track=track)
    return add


def waits(milliseconds):
    def add(batch, minute, _):
        for stack, part in (("main;serve;store;pthread_mutex_lock", milliseconds), ("main;log", 50)):
            batch.message.waits.add(time_ns=0, duration_ns=round(part * (1 + minute % 1 / 9) * MILLISECOND),
                                    waiter={"stack": batch.stack(stack)})
    return add


def wave(minute):
    return 1 + 0.4 * math.sin(minute * 2)


def small(name, old=None, new=None, **changes):
    """One instance, uploads of ten seconds, and three minutes of each release."""
    return History(name).run("1.4", 0, 3, 1 / 6, more=old, load=changes.get("load", lambda _: 1)).run(
        "1.5", 3, 6, 1 / 6, more=new, **changes)
