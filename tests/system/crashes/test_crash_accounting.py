"""Every acknowledged report is a crash, or shows in the coverage, until it is deleted."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from crash_reports import dump, event, groups_of, send, settle, submit
from harness import Service, wait_for


@pytest.mark.parametrize("matcher, chosen", [('user_id="2"', [2]), ('user_id!="2"', [1, None]), ('user_id=""', [None]),
                                             ('user_id=~"1|2"', [1, 2])])
def test_deletion_takes_what_the_list_has(collector, matcher, chosen):
    shop, ids = Service(collector, "shop"), {}
    for number, user in enumerate([1, 2, None]):
        annotations = {"user_id": str(user)} if user else {}
        # The second is from before the last hour.
        ids[user] = {submit(collector, dump(second=number - age), product="shop", **annotations) for age in (0, 9000)}
    groups_of(shop, 6)
    selector = f'{{service_name="shop",{matcher}}}'
    listed = {each["id"] for each in collector.get("/v1/recordings", selector=selector).ok()["recordings"]}
    assert listed == set().union(*(ids[user] for user in chosen))

    assert collector.request("DELETE", "/v1/recordings", selector=selector).ok()["deleted"] == len(listed)
    kept = set().union(*ids.values()) - listed
    assert {each["id"] for each in shop.recordings()} == kept
    assert {path.name for path in collector.data.rglob("*")} & (kept | listed) == kept


def test_a_report_is_a_crash_or_pending_from_its_reply_on(service):
    def report_and_count(_):
        assert send(service, event()).status == 200
        acknowledged.append(1)
        least = len(acknowledged)
        for route in "/v1/crashes/counts", "/v1/crashes":
            answer = service.query(route)
            assert answer["count"] + answer["coverage"]["pending_crashes"] >= least
            assert answer["coverage"]["complete"] == (answer["coverage"]["pending_crashes"] == 0)

    acknowledged = []
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(report_and_count, range(48)))
    groups_of(service, 48)
    assert service.query("/v1/crashes")["coverage"]["complete"]


def test_a_report_that_cannot_be_processed_shows_in_the_answers_about_crashes(collector):
    crash = submit(collector, dump(), product="shop")
    settle(collector)
    collector.stop()
    [report] = collector.data.rglob(crash)
    damaged = Path(str(report.with_name(32 * "a")).replace("/reports/", "/inbox/"))
    damaged.parent.mkdir(parents=True, exist_ok=True)
    damaged.write_bytes(report.read_bytes()[:-1] + b"?")
    collector.start()
    shop = Service(collector, "shop")
    wait_for(lambda: not shop.query("/v1/crashes")["coverage"]["pending_crashes"], "the report to fail")
    for _ in "running", "restarted":
        answer = shop.query("/v1/crashes")
        assert (answer["count"], answer["coverage"]["failed_crashes"], answer["coverage"]["complete"]) == (1, 1, False)
        assert shop.query("/v1/crashes", from_="now+1m")["coverage"]["complete"]
        assert shop.query("/v1/top", type="cpu")["coverage"]["complete"]
        collector.restart()
