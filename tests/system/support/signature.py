"""AWS Signature Version 4, for signing requests to Garage and checking those to the fake."""

import hashlib
import hmac
from urllib.parse import parse_qsl, quote, unquote

REGION = "auto"
ACCESS_KEY_ID = "GK" + "0123456789ab" * 2
SECRET_ACCESS_KEY = "0123456789abcdef" * 4


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def authorization(method, target, headers):
    """The Authorization value of a request; headers are those to sign, with lower-case names."""
    path, _, query = target.partition("?")
    pairs = sorted((quote(name, safe=""), quote(value, safe=""))
                   for name, value in parse_qsl(query, keep_blank_values=True))
    names = sorted(headers)
    request = "\n".join([
        method,
        quote(unquote(path)),
        "&".join(f"{name}={value}" for name, value in pairs),
        "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names),
        ";".join(names),
        headers["x-amz-content-sha256"],
    ])
    scope = f"{headers['x-amz-date'][:8]}/{REGION}/s3/aws4_request"
    text = "\n".join(["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, sha256(request.encode())])
    key = f"AWS4{SECRET_ACCESS_KEY}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    return (f"AWS4-HMAC-SHA256 Credential={ACCESS_KEY_ID}/{scope}, "
            f"SignedHeaders={';'.join(names)}, Signature={key.hex()}")
