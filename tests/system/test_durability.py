"""An acknowledgement waits for a synchronous standby, also when the result is `duplicate`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.packets import kill
from support.replication import require_standby, start_standby
from support.waiting import wait_until

WAITING_COMMITS = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


@pytest.mark.parametrize("interruption", ["pg_terminate_backend", "pg_cancel_backend"])
def test_duplicate_is_acknowledged_only_once_standby_has_the_fight(make_archive, private_postgres,
                                                                   interruption):
    primary = private_postgres
    archive = make_archive(postgres=primary)
    intake = archive.intake()
    packet = kill()
    with start_standby(primary) as standby, ThreadPoolExecutor(1) as pool:
        require_standby(primary)
        wait_until(lambda: primary.sql("SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        standby.stop()

        # The interrupted commit is visible on the primary, and has not reached the standby.
        first = pool.submit(intake.post, [packet])
        [(pid,)] = wait_until(lambda: primary.sql(WAITING_COMMITS))
        primary.sql(f"SELECT {interruption}(%s)", [pid])
        assert first.result().status == 503
        wait_until(lambda: archive.value("SELECT count(*) FROM fights") == 1)

        def post_until_available():
            return wait_until(
                lambda: (response := intake.post([packet])).status == 200 and response)

        retry = pool.submit(post_until_available)
        wait_until(lambda: retry.done() or primary.sql(WAITING_COMMITS))
        assert not retry.done()
        standby.start()
        assert retry.result().json["results"][0]["status"] == "duplicate"

        primary.stop()
        standby.sql("SELECT pg_promote()")
        assert standby.sql("SELECT count(*) FROM fights", database=archive.database) == [(1,)]
