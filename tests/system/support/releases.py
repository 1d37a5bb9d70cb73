"""Archives that released versions filled: see releases/make_snapshot.py.

    release = Release("0.1.0")
    archive = release.restore(make_archive, store)    # as that version left it: not migrated
"""

import base64
import gzip
import json
import subprocess

from . import REPOSITORY
from .postgres import OWNER, find_postgres_program

RELEASES_DIRECTORY = REPOSITORY / "tests/system/releases"
VERSIONS = sorted(path.parent.name for path in RELEASES_DIRECTORY.glob("*/dump.sql.gz"))
OBJECT_HEADERS = {"Content-Type": "application/json", "Content-Encoding": "gzip",
                  "Cache-Control": "no-transform"}


class Release:
    def __init__(self, version):
        directory = RELEASES_DIRECTORY / version
        self.dump = gzip.decompress((directory / "dump.sql.gz").read_bytes())
        self.snapshot = json.loads(gzip.decompress((directory / "snapshot.json.gz").read_bytes()))

    def restore(self, make_archive, store):
        archive = make_archive(migrated=False, store=store)
        subprocess.run([find_postgres_program("psql"), "--quiet", "--no-psqlrc",
                        "--set=ON_ERROR_STOP=1", archive.url(OWNER, pooled=False)],
                       input=self.dump, stdout=subprocess.DEVNULL, check=True)
        for key, body in self.snapshot["objects"].items():
            store.put(key, base64.b64decode(body), OBJECT_HEADERS)
        archive.clock.set(self.snapshot["now"])
        return archive
