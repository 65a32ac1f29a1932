from tests.release.conftest import unpacked
from tests.release.interface import public_interface


def test_every_command_flag_route_field_and_setting_of_the_release_remains():
    released = set(unpacked("interface.txt").decode().splitlines())
    assert {"backtrail import --host", "GET /api/v1/trace/{} 200 $.edges[].op"} <= released
    assert sorted(released - public_interface()) == []
