"""A fleet that looks like a real one, for pictures of the dashboard: long names, two releases, and some of every kind
of data. Other programs' profiles are added where ../shared/corpus is present."""

import random
import time

import dashboard_fleet
from crash_reports import event, send as send_envelope, settle
from dashboard_fleet import SECOND
from finding_reports import finding, report
from harness import CORPUS, Service
from native_builder import Batch, pb
from orders import order

CHECKOUT = "storefront-checkout-orchestrator-europe-west4"
RELEASES = ["2026.11.3-7f3a9c1e", "2026.12.0-a71b02d4"]
PACKAGE = "com.example.storefront.checkout."
CULPRIT = PACKAGE + "pricing.PromotionEligibilityEvaluator.validateCart"
ENTRY = ["java.lang.Thread.run", "io.netty.channel.nio.NioEventLoop.run", PACKAGE + "api.CheckoutController.submit"]
LEAVES = [CULPRIT, "com.fasterxml.jackson.databind.ObjectMapper.readValue", "java.util.HashMap.resize",
          "org.postgresql.core.v3.QueryExecutorImpl.processResults", PACKAGE + "tax.JurisdictionTable.lookUp"]
MINUTES = 40
FILES = {"firefox": "gecko/firefox153-live-paused.json.gz", "chrome": "chrome-trace/chromium156.json.gz",
         "safari": "webkit/safari13-webpack-recording.json.gz", "android": "contention/metric-2026-08.pb",
         "java": "jfr/jdk17-profile.jfr", "node": "v8/node20-report.cpuprofile", "kui": "kui/synth-60hz-saved.kuitrace"}


def pod(service, release, number):
    return f"{service}-{release[-6:]}-{'x7k2p q9m4z b5w8d'.split()[number]}"


CLIENTS = [(CHECKOUT, pod(CHECKOUT, RELEASES[1], number)) for number in range(3)]


def checkout_batches(start_ns):
    """The second release comes halfway. It is slower and leaks, and has a spike five minutes before the end."""
    noise = random.Random(1)
    for minute in range(MINUTES):
        is_new = minute >= MINUTES // 2
        for number in range(3):
            batch = Batch(CHECKOUT, start_ns + minute * 60 * SECOND, 60 * SECOND,
                          instance=pod(CHECKOUT, RELEASES[is_new], number),
                          labels={"version": RELEASES[is_new], "zone": f"europe-west4-{'abc'[number]}"})
            seconds = [4 + 5 * is_new, 9, 3, 6, 2 + 40 * (minute == MINUTES - 5)]
            leaves = [batch.code_frame(name, name.split(".")[-2] + ".java", 40 + len(name)) for name in LEAVES]
            batch.add_samples([([*ENTRY, leaf], int(noise.uniform(.9, 1.1) * each * SECOND))
                               for leaf, each in zip(leaves, seconds)], "cpu", "nanoseconds")
            leaked = max(minute - MINUTES // 2, 0) * (9 << 20)
            batch.add_samples([([*ENTRY, leaves[1]], 300 << 20), ([*ENTRY, leaves[0]], leaked)], "inuse_space", "bytes")
            batch.message.points.add(time_ns=0, kind=pb.Point.KIND_COUNTER, name=batch.string("requests"), amount=6000)
            yield batch


def small_batches(start_ns):
    noise = random.Random(2)
    for team in "payments", "search", "fulfilment", "identity", "recommendations", "notifications":
        for role in "api-gateway", "background-worker", "event-consumer", "reconciliation-scheduler", "cache-warmer":
            service, cores = f"{team}-{role}-production-europe-west4", noise.lognormvariate(-2, 1)
            for minute in range(0, MINUTES, 10):
                batch = Batch(service, start_ns + minute * 60 * SECOND, 600 * SECOND,
                              instance=pod(service, RELEASES[0], 0), labels={"version": RELEASES[0]})
                yield batch.add_samples([([*ENTRY[:2], name], int(noise.uniform(100, 200) * cores * SECOND))
                                         for name in LEAVES[1:]], "cpu", "nanoseconds")


def send_crashes(collector, start):
    checkout = Service(collector, CHECKOUT)
    for number in range(30):
        kind = PACKAGE + "UnsupportedPaymentInstrumentException" if number > 20 else "java.lang.NullPointerException"
        sent = event(kind, f"Cannot price the cart of order {48210 + number}", ";".join([*ENTRY, LEAVES[number > 20]]),
                     timestamp=start + 70 * number, release=RELEASES[number > 17], platform="java",
                     server_name=pod(CHECKOUT, RELEASES[number > 17], number % 3), user={"id": str(number % 7)})
        send_envelope(checkout, sent).ok()
    for release, crashed in zip(RELEASES, (18, 12)):
        aggregates = [{"started": start + RELEASES.index(release) * MINUTES * 30, "exited": 9000, "crashed": crashed}]
        send_envelope(checkout, ({"type": "sessions"}, {"attrs": {"release": release}, "aggregates": aggregates})).ok()


def send_corpus(collector, start):
    """Returns the ids of the recordings, by their names in FILES."""
    for service in "etcd", "prometheus", "traefik":
        for number, path in enumerate(sorted((CORPUS / "fleet" / service).glob("cpu-*"))[:30]):
            collector.ingest(path, service, time=start + (MINUTES - 5) * 60 + 10 * number,
                             labels={"version": "3.5.21", "instance": pod(f"infrastructure-{service}", "5d8f7c", 0)})
    for path in sorted((CORPUS / "crash").glob("linux-*.dmp")):
        collector.ingest(path, "kiosk", time=start)
    return {name: collector.ingest(CORPUS / path, name, time=start + (MINUTES - 2) * 60)["id"]
            for name, path in FILES.items()}


def seed(collector):
    """Returns the places worth a look, by name, each as the parameters of its address."""
    start = int(time.time()) - MINUTES * 60
    facts = dashboard_fleet.seed(collector)
    dashboard_fleet.seed_crashes(collector)
    for batch in *checkout_batches(start * SECOND), *small_batches(start * SECOND):
        collector.ingest(batch, service=None)
    send_crashes(collector, start)
    recordings = {"game": facts["game"]} | (send_corpus(collector, start) if CORPUS.is_dir() else {})
    settle(collector)
    report(collector,
           finding(1, service=CHECKOUT, function=CULPRIT, cores=0.25,
                   title=f"{CHECKOUT} {RELEASES[1]} spends 21% more CPU per request than {RELEASES[0]}, in {CULPRIT}"),
           finding(2, "leak", CHECKOUT, function=CULPRIT, bytes=540 << 20, title=f"{CHECKOUT} leaks in {CULPRIT}"),
           finding(3, "stutter", "game", function="decode_png", count=10, title="game 2.0 stutters in decode_png"))
    order(collector, selector=f'{{instance="{CLIENTS[0][1]}"}}', for_="10m")

    def of(service):
        return f'{{service_name="{service}"}}'

    def crash_of(service):
        return {"crash_group": collector.query("/v1/crashes", selector=of(service))["groups"][0]["id"]}

    return {
        "overview": {},
        "explore": {"view": "explore", "selector": of("prometheus" if CORPUS.is_dir() else CHECKOUT)},
        "function": {"view": "explore", "selector": of(CHECKOUT), "function": CULPRIT, "group_by": "instance"},
        "compare": {"view": "compare", "selector": of(CHECKOUT)},
        **{view: {"view": view} for view in ("smoothness", "locks", "crashes", "recordings", "capture")},
        "service": {"view": "service", "selector": of(CHECKOUT)},
        "functions": {"view": "functions"},
        "libraries": {"view": "functions", "list": "libraries"},
        "function-services": {"view": "functions", "function": LEAVES[1]},
        "crash": crash_of(CHECKOUT),
        "crash-details": crash_of("shop"),
        **{f"recording-{name}": {"recording": id} for name, id in recordings.items()},
    }
