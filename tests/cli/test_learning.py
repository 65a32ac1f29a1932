from tests.support.scene import Scene


def polling(pauses):
    host = Scene()
    process, source, target = host.process("/opt/v2/control"), host.file("/in"), host.file("/out")
    for pause in pauses:
        host.read(process, source)
        host.wait(pause[0])
        host.write(process, target)
        host.wait(pause[1])
    return host


def test_a_thread_that_only_ever_slows_down_is_said_to_fit_its_template_in_part(backtrail, tmp_path):
    recording = polling((number, number + 0.5) for number in range(50)).recording(tmp_path / "host.btr")
    assert "covers only 80.0% of it" in backtrail("learn", recording).stderr


def test_a_thread_with_too_few_iterations_has_no_loop(backtrail, tmp_path):
    recording = polling([(0, 1)] * 10).recording(tmp_path / "host.btr")
    assert "no thread repeats" in backtrail("learn", recording, status=1).stderr


def test_a_program_that_is_named_by_a_link_is_answered_with_those_that_loop(backtrail, tmp_path):
    recording = polling([(0, 1)] * 50).recording(tmp_path / "host.btr")
    assert "do: /opt/v2/control" in backtrail("learn", recording, "--program", "/opt/control", status=1).stderr
    assert 'program: "/opt/v2/control"' in backtrail("learn", recording, "--program", "/opt/v2/control").stdout
