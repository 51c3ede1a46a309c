"""Reads the replies of /v1/flame."""


def paths(reply):
    """Each node's (self, total) by its path of names."""
    names = []
    for node in reply["nodes"]:
        names.append(node["name"] if node["parent"] is None else f"{names[node['parent']]};{node['name']}")
    return {name: (node["self"], node["total"]) for name, node in zip(names, reply["nodes"])}


def stacks(service, type="samples", matchers=""):
    """Each stack's own value, by its names."""
    found = paths(service.query("/v1/flame", matchers, type=type))
    return {path.partition(";")[2]: own for path, (own, _) in found.items() if own}
