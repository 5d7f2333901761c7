"""The spec of the frozen ControllerPlugin, which has every field of the CRD."""

import base64
import hashlib
import json
from typing import Any

Json = dict[str, Any]


def trusted_root(ca: str, key: str) -> str:
    """A Sigstore instance that has signed nothing. Both arguments are PEM."""
    certificate, public_key = ("".join(pem.split("-----")[2].split()) for pem in (ca, key))
    url, always = "https://sigstore.invalid", {"start": "2020-01-01T00:00:00Z"}
    log = {
        "baseUrl": url,
        "hashAlgorithm": "SHA2_256",
        "logId": {"keyId": base64.b64encode(hashlib.sha256(base64.b64decode(public_key)).digest()).decode()},
        "publicKey": {"rawBytes": public_key, "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": always},
    }
    authority = {
        "subject": {"organization": "frozen", "commonName": "frozen"},
        "uri": url,
        "certChain": {"certificates": [{"rawBytes": certificate}]},
        "validFor": always,
    }
    media_type = "application/vnd.dev.sigstore.trustedroot+json;version=0.1"
    return json.dumps({"mediaType": media_type, "certificateAuthorities": [authority], "tlogs": [log], "ctlogs": [log]})


def full_spec(some_ca: str, key: str) -> Json:
    """Both arguments are PEM. The image is a placeholder."""
    identities = [
        {"issuer": "https://login.invalid", "subject": "curator@museum.invalid"},
        {"issuer": "https://login.invalid", "subjectRegExp": r".*@museum\.invalid"},
    ]
    sizes = {"memory": "64Mi", "planSize": "1Mi", "logSize": "16Ki", "httpBodySize": "1Mi"}
    counts = {"children": 50, "reads": 50, "httpRequests": 5, "workers": 2}
    selector = {
        "matchLabels": {"wing": "east"},
        "matchExpressions": [{"key": "floor", "operator": "NotIn", "values": ["cellar"]}],
    }
    return {
        "image": "exhibit",
        "pollInterval": "5m",
        "plainHTTP": True,
        "imagePullSecrets": [{"name": "registry"}],
        "verify": {"keys": [key], "identities": identities, "trustedRoot": trusted_root(some_ca, key)},
        "serviceAccountName": "exhibit",
        "settings": {"storeroom": "storeroom"},
        "http": {
            "allow": ["http://127.0.0.1:*"],
            "proxy": "http://proxy.invalid:3128",
            "noProxy": ["http://127.0.0.1:*"],
            "caBundle": some_ca,
        },
        "limits": {"cpuTime": "10s", "timeout": "1m", **sizes, **counts},
        "namespaces": ["museum"],
        "selector": selector,
        "suspend": False,
        "rollout": {
            "maxDeletions": 1,
            "maxUpdates": 10,
            "approve": "an-earlier-revision",
            "strategy": "Waves",
            "waves": [1, "50%"],
            "canary": selector,
            "progressDeadline": "5m",
            "paused": True,
            "retry": "an-earlier-stop",
            "skip": "an-earlier-stop",
            "undo": "another-revision",
        },
    }


def unset(schema: Json, value: Any, path: str) -> list[str]:
    """The fields of the schema that the value lacks."""
    if value is None:
        return [path]
    if "items" in schema:
        # Fields of an item may exclude each other.
        return sorted(set.intersection(*(set(unset(schema["items"], item, path)) for item in value)))
    fields = schema.get("properties", {}).items()
    return [each for name, inner in fields for each in unset(inner, value.get(name), f"{path}.{name}")]
