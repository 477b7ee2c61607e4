from hpctui.api.client import Client
from hpctui.tracking import watch
from tests.support.dashboard import outside


async def test_polls_back_off_to_the_setting_and_never_beat_the_sites_shortest(local, tmp_path, monkeypatch):
    async def pauses(**settings):
        local.configure(poll="30s", **settings)
        client, asked = Client(), []

        async def pause(connection, seconds, floor):
            asked.append((seconds, floor))

        monkeypatch.setattr(watch, "_pause", pause)
        async for _ in watch.watch(client.session("test")):
            if len(asked) == 8:
                break
        await client.close()
        return asked

    assert {seconds for seconds, _ in await pauses()} == {30}, "with no run, nothing is about to happen"
    await outside(local.submit, "{hold: true, run: 'true'}")
    usual = await pauses()
    assert usual[0][0] < usual[-1][0] == 30
    (tmp_path / "site.yaml").write_text("min_poll: 1m")
    assert set(await pauses(site=str(tmp_path / "site.yaml"))) == {(60, 60)}
