def test_a_graph_from_before_the_tallies_is_counted_once(old_store, backtrail):
    first = backtrail.json("overview")
    assert "/usr/bin/curl" in [row["title"] for row in first["rare_programs"]]
    assert "/tmp/tool" in [row["title"] for row in first["new_executables"]]
    assert first["peers"]
    assert backtrail.json("overview") == first
