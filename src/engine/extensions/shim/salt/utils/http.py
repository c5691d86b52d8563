import json
import ssl
from base64 import b64encode
from typing import Any, Dict, Optional
from urllib import error, parse, request

from natron import errors

WITHOUT_EFFECT = ("opts", "backend", "hide_fields", "raise_error")


def query(
    url: str,
    method: str = "GET",
    params: Optional[Dict[str, Any]] = None,
    data: Any = None,
    header_dict: Optional[Dict[str, str]] = None,
    username: Optional[str] = None,
    password: Optional[str] = None,
    decode: bool = False,
    decode_type: str = "auto",
    status: bool = False,
    headers: bool = False,
    text: bool = False,
    verify_ssl: Optional[bool] = None,
    ca_bundle: Optional[str] = None,
    timeout: float = 3600,
    **others: Any,
) -> Dict[str, Any]:
    for name in (name for name, value in others.items() if value and name not in WITHOUT_EFFECT):
        raise errors.Unsupported(f"natron's salt.utils.http.query does not support '{name}'", "salt.utils.http")
    url += ("&" if "?" in url else "?") + parse.urlencode(params, doseq=True) if params else ""
    body = parse.urlencode(data) if isinstance(data, dict) else data
    asked = request.Request(url, body.encode() if isinstance(body, str) else body, method=method.upper())
    login = {"Authorization": "Basic " + b64encode(f"{username}:{password}".encode()).decode()} if username else {}
    # A redirect may lead to another server, which must not get a token.
    for name, value in {**login, **(header_dict or {})}.items():
        asked.add_unredirected_header(name, value)
    context = ssl.create_default_context(cafile=ca_bundle)
    if verify_ssl is False:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        response = request.urlopen(asked, timeout=timeout, context=context)
    except error.HTTPError as failure:
        if others.get("raise_error", True):
            return {"status": failure.code, "error": f"HTTP {failure.code}: {failure.reason}"}
        response = failure
    except OSError as failure:
        return {"status": 0, "error": str(getattr(failure, "reason", failure))}
    with response:
        content = response.read().decode(response.headers.get_content_charset("utf-8"), "replace")
    asked_for = [("status", status, response.getcode()), ("headers", headers, dict(response.headers))]
    result = {"body": content, **{key: value for key, wanted, value in [*asked_for, ("text", text, content)] if wanted}}
    form = response.headers.get_content_subtype() if decode_type == "auto" else decode_type
    if decode and "json" in form:
        result["dict"] = json.loads(content)
    elif decode and "yaml" in form:
        from salt.utils import yaml

        result["dict"] = yaml.safe_load(content)
    elif decode and "xml" in form:
        raise errors.Unsupported("natron's salt.utils.http.query does not decode XML", "salt.utils.http")
    return result
