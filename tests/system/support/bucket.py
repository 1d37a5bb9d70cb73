"""A bucket of Garage or of the R2 fake, as a test sees it.

    archive = make_archive(store=store)       # or **store.settings on a single command
    assert store.keys() == ["hroniki/ru/2024/05/15/1.json.gz"]
    stored = store.get(key)                   # None, or .body as stored and .headers
    store.put(key, b"something else"); store.delete(key)

keys() omits the ownership markers, and keys(markers=True) lists only them.
"""

import re
import time
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

from . import signature
from .client import Client

OWNER_MARKER = "hroniki/chronicles-owner.json"


def is_marker(key):
    return re.search(r"(^|/)chronicles-(owner|archive-[-0-9a-f]+)\.json$", key) is not None


def make_store_settings(endpoint, bucket):
    return {"S3_ENDPOINT": endpoint, "S3_BUCKET": bucket,
            "S3_ACCESS_KEY_ID": signature.ACCESS_KEY_ID,
            "S3_SECRET_ACCESS_KEY": signature.SECRET_ACCESS_KEY}


class Bucket:
    def __init__(self, address, name):
        self.address = address
        self.name = name
        self.settings = make_store_settings(f"http://{address}", name)

    def request(self, method, key="", body=b"", headers=None, query=None):
        target = quote(f"/{self.name}/{key}" if key else f"/{self.name}")
        if query:
            target += "?" + urlencode(query, quote_via=quote)
        signed = {name.lower(): value for name, value in (headers or {}).items()}
        signed |= {"host": self.address, "x-amz-content-sha256": signature.sha256(body),
                   "x-amz-date": time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())}
        signed["authorization"] = signature.authorization(method, target, signed)
        with Client(self.address) as client:
            return client.request(method, target, body, signed)

    def get(self, key):
        response = self.request("GET", key, headers={"Accept-Encoding": "gzip"})
        return None if response.status == 404 else response.expect(200)

    def put(self, key, body, headers=None):
        self.request("PUT", key, body, headers).expect(200)

    def delete(self, key):
        self.request("DELETE", key).expect(204)

    def keys(self, markers=False):
        keys, query = [], {"list-type": 2}
        while True:
            page = ElementTree.fromstring(self.request("GET", query=query).expect(200).body)
            keys += [key.text for key in page.iterfind("{*}Contents/{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return [key for key in keys if is_marker(key) == markers]
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")
