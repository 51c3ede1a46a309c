"""Flame graphs turned upside down, or cut down to one function's callers or callees."""

import pytest

from flame_graphs import paths

STACKS = "main;f;g;f;h 7\nmain;k;f 2\nmain;k;h 4\nmain 1\n"


@pytest.fixture
def flame(service):
    service.ingest(STACKS)
    return lambda **parameters: service.query("/v1/flame", type="samples", **parameters)


def test_the_inverted_graph_starts_from_self_values(flame):
    assert paths(flame(direction="callers")) == {
        "(all)": (0, 14), "(all);main": (1, 1),
        "(all);f": (0, 2), "(all);f;k": (0, 2), "(all);f;k;main": (2, 2),
        "(all);h": (0, 11), "(all);h;k": (0, 4), "(all);h;k;main": (4, 4),
        "(all);h;f": (0, 7), "(all);h;f;g": (0, 7), "(all);h;f;g;f": (0, 7), "(all);h;f;g;f;main": (7, 7)}


def test_callers_and_callees_count_a_recursive_stack_once(flame):
    assert paths(flame(function="f")) == {"f": (2, 9), "f;g": (0, 7), "f;g;f": (0, 7), "f;g;f;h": (7, 7)}
    assert paths(flame(function="f", direction="callers")) == {
        "f": (0, 9), "f;main": (7, 7), "f;k": (0, 2), "f;k;main": (2, 2)}
    assert paths(flame(function="main", direction="callers")) == {"main": (14, 14)}
    assert paths(flame(function="absent")) == {"absent": (0, 0)}


def test_zooming_and_cutting_apply_to_the_rearranged_tree(flame):
    reply = flame(direction="callers", root="h", max_nodes=2)
    assert paths(reply) == {"h": (0, 11), "h;f": (0, 7)}
    assert (reply["total"], reply["cut"]) == (14, {"nodes": 5, "value": 11})
