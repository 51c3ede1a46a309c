"""The links of findings that the judges have made themselves."""

from crash_reports import event, groups_of, send
from harness import Service, wait_for
from histories import SECOND, at, check, frames, heap, small, waits


def test_links(play, collector):
    histories = [small("slower", work=check(12)), small("waiting", waits(100), waits(900)),
                 small("stuttering", frames(1), frames(12)),
                 small("leaking", heap(lambda _: 0), heap(lambda minute: 6 * (minute - 3)))]
    for history in histories:
        for batch in history.batches:
            collector.ingest(batch, None)
    crashing = Service(collector, "crashing")
    send(crashing, event("KeyError", timestamp=at(0) / SECOND)).ok()
    groups_of(crashing, 1)
    collector.restart("--watch-interval", "200ms")
    wait_for(lambda: len({each["service_name"] for each in collector.get("/v1/findings").ok()["findings"]}) == 5,
             "a finding of each service")
    play("each_kind_of_finding_leads_to_its_evidence", collector.restart("--watch-interval", "0"), {})
