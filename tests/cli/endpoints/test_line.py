import pytest


@pytest.mark.usefixtures("served")
def test_an_ordered_endpoint_is_imported_watched_and_switched_off(world, hookpost, tmp_path):
    file = tmp_path / "endpoints.csv"
    file.write_text(f"tenant,url,ordered\nacme,{world.receiver(500).url},yes\n")
    assert [hookpost("endpoints", "import", file).code for _ in range(2)] == [0, 0]
    (endpoint,) = world.get("/v1/tenants/acme/endpoints")["items"]
    which = (endpoint["id"], "-t", "acme")
    world.publish_many(3)
    world.run()

    assert hookpost("endpoints", "line", *which).out.split()[-4:] == [
        "attempts:",
        "1)",
        "Waiting",
        "2",
    ]
    assert hookpost("endpoints", "update", *which, "--unordered", "--json").json["ordered"] is False
    assert hookpost("endpoints", "import", file).code == 1
