"""Services whose symbols do not all fit in memory: uploads are neither refused nor sealed one by one."""

from concurrent.futures import ThreadPoolExecutor

from harness import run_command, wait_for
from pprof_builder import pprof

SERVICES = 120
ROUNDS = 4
FUNCTIONS = 300
START = 1_700_000_000


def function_name(service, number):
    return f"service_{service}.function_{number}_{'x' * 100}"


def profile(service, round):
    samples = [(["main", function_name(service, number)], 1, {"parity": "odd" if number % 2 else "even"})
               for number in range(round, round + FUNCTIONS)]
    return pprof(samples, time_ns=(START + 10 * round) * 10**9)


def check_answers(collector):
    assert collector.total(selector='{parity="odd"}') == SERVICES * ROUNDS * FUNCTIONS // 2
    last = SERVICES - 1
    reply = collector.query("/v1/top", type="samples", selector=f'{{service_name="s{last}"}}', limit=1000)
    assert reply["coverage"]["complete"]
    assert {entry["name"]: entry["self"] for entry in reply["functions"] if entry["self"]} == {
        function_name(last, number): min(number + 1, ROUNDS, FUNCTIONS + ROUNDS - 1 - number)
        for number in range(FUNCTIONS + ROUNDS - 1)}


def test_many_services_are_stored_whole_with_few_seals(start_collector):
    collector = start_collector("--max-memory", "32MiB")
    with ThreadPoolExecutor(4) as senders:
        for round in range(ROUNDS):
            list(senders.map(lambda service: collector.ingest(profile(service, round), f"s{service}"), range(SERVICES)))
    wait_for(lambda: not collector.metrics()["stackwell_store_maintenance_due"], "sealing")
    assert collector.metrics()["stackwell_store_seals_total"] < SERVICES // 4
    assert collector.ingest(profile(SERVICES - 1, 0), f"s{SERVICES - 1}")["duplicate"]
    check_answers(collector)

    collector.kill()
    assert "No problems" in run_command("verify", "--data", collector.data).stdout
    check_answers(collector.start())
    check_answers(collector.restart())
