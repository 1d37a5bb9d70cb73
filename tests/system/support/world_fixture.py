"""A separate world for one test, in its module's archive. Cheaper than a new archive.

    [id] = world.add(kill())                  # imports into this world, then runs work
    world.get("/leaderboards/dragon")         # the body, checked against the reference model
    world.fight(id)
    world.api.get(f"{world.path}/heroes/1")   # the plain client, for errors and single pages
"""


class WorldFixture:
    def __init__(self, harness, id):
        self.harness = harness
        self.archive = harness.archive
        self.api = harness.api
        self.id = id
        self.path = f"/v1/worlds/{id}"

    def add(self, *packets, replace=False):
        ids = self.harness.add([packet | {"world": self.id} for packet in packets], replace)
        self.harness.run_worker_and_expire_cache()
        return ids

    def get(self, path="", **parameters):
        """Returns None if the product and the reference model agree on an error status."""
        return self.harness.check(self.path + path, **parameters)

    def items(self, path, field, **parameters):
        return [item[field] for item in self.get(path, **parameters)["items"]]

    def fight(self, id):
        return self.harness.check(f"/v1/fights/{id}")

    def board(self, **parameters):
        """The dragon's board, as (rank, hero id, value)."""
        return [(entry["rank"], entry["hero"]["id"], entry["value"])
                for entry in self.get("/leaderboards/dragon", **parameters)["items"]]
