"""Requests generated from the OpenAPI document get no 5xx, and no answer that breaks it."""

from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, settings
from schemathesis import checks

DOCUMENT = Path(__file__).parents[2] / "crates/admin/src/api/openapi.json"
CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]
BODIES = {"application/json": {}, "application/toml": "[[federation]]\nname = 'more'"}

schema = schemathesis.openapi.from_path(DOCUMENT, config=schemathesis.Config(seed=1))
operations = [result.ok() for result in schema.get_all_operations()]


@schemathesis.serializer("application/toml")
def serialize_toml(_context, value):
    # No generated link may dial anything.
    return str(value).replace("url", "").encode(errors="surrogatepass")


def send(case, broker):
    return case.call_and_validate(base_url=broker.url, session=broker.session, checks=CHECKS)


def aim(case, parameters):
    for place, declared in [("path_parameters", case.operation.path_parameters), ("query", case.operation.query)]:
        real = {it.name: parameters[it.name] for it in declared if it.name in parameters}
        setattr(case, place, {**(getattr(case, place) or {}), **real})
    return case


# The Rust tests resolve real branches, which only OpenWire can prepare.
@pytest.mark.parametrize("operation", [it for it in operations if "{xid}" not in it.path], ids=lambda it: it.label)
def test_a_success_fits_the_document(operation, broker):
    case = operation.Case()
    for body in operation.body:
        case.media_type = body.media_type
        case.body = {"to": "parked"} if operation.path.endswith(("move", "copy")) else BODIES[body.media_type]
    assert send(aim(case, broker.real_parameters(operation.path)), broker).status_code in (200, 204)


@schema.parametrize()
@settings(max_examples=8, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
def test_any_answer_fits_the_document(case, broker):
    send(case, broker)
    # Most generated names are of nothing, and would get no further than a 404.
    if case.operation.path.startswith(("/queues/", "/subscription")) and "{key}" not in case.operation.path:
        send(aim(case, broker.real_parameters(case.operation.path)), broker)
