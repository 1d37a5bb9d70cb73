"""Garage, a real S3 server. Tests reach it through the `store` fixture."""

import os
import shutil
import uuid

from . import REPOSITORY, signature
from .bucket import Bucket
from .servers import Server, accepts_connections, find_free_port

PROGRAM = shutil.which(
    "garage", path=f"{os.environ.get('PATH', '')}{os.pathsep}{REPOSITORY}/build/tools/garage/bin")


class Garage(Server):
    def __init__(self):
        super().__init__(account={})
        self.rpc_port = find_free_port()
        configuration = self.directory / "garage.toml"
        configuration.write_text(f"""
metadata_dir = "{self.directory}/metadata"
data_dir = "{self.directory}/data"
db_engine = "sqlite"
replication_factor = 1
rpc_bind_addr = "127.0.0.1:{self.rpc_port}"
rpc_public_addr = "127.0.0.1:{self.rpc_port}"
rpc_secret = "{os.urandom(32).hex()}"
[s3_api]
s3_region = "{signature.REGION}"
api_bind_addr = "127.0.0.1:{self.port}"
""")
        self.tool = [PROGRAM, "--config", configuration]

    def command(self):
        return [*self.tool, "server"]

    def ready(self):
        return accepts_connections(self.rpc_port) and super().ready()

    def create(self):
        self.start()
        node = self.run(*self.tool, "node", "id", "--quiet").partition("@")[0]
        self.run(*self.tool, "layout", "assign", "-z", "test", "-c", "1G", node)
        self.run(*self.tool, "layout", "apply", "--version", "1")
        self.run(*self.tool, "key", "import", "--yes", "-n", "test",
                 signature.ACCESS_KEY_ID, signature.SECRET_ACCESS_KEY)
        self.run(*self.tool, "key", "allow", "--create-bucket", "test")
        return self

    def new_bucket(self):
        bucket = Bucket(f"127.0.0.1:{self.port}", f"test-{uuid.uuid4().hex}")
        bucket.request("PUT").expect(200)
        return bucket
