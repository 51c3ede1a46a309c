"""Reads the replies of /v1/flame."""


def paths(reply):
    """Each node's (self, total) by its path of names."""
    names = []
    for node in reply["nodes"]:
        names.append(node["name"] if node["parent"] is None else f"{names[node['parent']]};{node['name']}")
    return {name: (node["self"], node["total"]) for name, node in zip(names, reply["nodes"])}
