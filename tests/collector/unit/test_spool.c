#include <fcntl.h>
#include <unistd.h>

#include "output/spool.h"
#include "unit.h"

enum { LIMIT = 8000 };

static struct harness harness;
static struct spool spool;
static char folder[32];

static int open_spool(void **state)
{
    harness_open(&harness, 0);
    strcpy(folder, "/tmp/spool-XXXXXX");
    return !mkdtemp(folder) || !spool_open(&spool, folder, LIMIT);
}

// Succeeds only if the test has emptied the spool.
static int close_spool(void **state)
{
    spool_close(&spool);
    harness_close(&harness);
    return rmdir(folder);
}

static void reopen(void)
{
    spool_close(&spool);
    assert_true(spool_open(&spool, folder, LIMIT));
}

static bool append(bool final)
{
    size_t before = harness.frames.size;
    stream_cut(harness.stream, SECOND, false);
    bool taken =
        spool_append(&spool, (struct bytes){harness.frames.data + before, harness.frames.size - before}, final);
    if (!taken)
        harness.frames.size = before;
    return taken;
}

// Every other round fails.
static void assert_delivers(struct bytes expected)
{
    struct buffer received = {};
    for (bool acknowledged = false; spool_backlog(&spool); acknowledged = !acknowledged) {
        for (struct bytes frame; (frame = spool_take(&spool)).size;)
            if (acknowledged)
                buffer_add(&received, frame);
        spool_settle(&spool, acknowledged);
    }
    assert_holds(&received, expected);
    buffer_free(&received);
}

static void frames_stay_until_acknowledged_even_across_a_restart(void **state)
{
    for (int i = 0; i < 20; i++)
        assert_true(append(false));
    assert_true(spool_take(&spool).size);
    reopen();
    assert_true(append(false));
    assert_delivers(buffer_bytes(&harness.frames));
}

static void a_full_spool_takes_only_a_final_frame_and_recovers(void **state)
{
    while (append(false))
        assert_true(spool.files.size <= LIMIT);
    assert_true(spool_nearly_full(&spool));
    assert_true(append(true));
    assert_delivers(buffer_bytes(&harness.frames));
    assert_false(spool_nearly_full(&spool));
}

static void damage_costs_only_the_frame_that_it_hits(void **state)
{
    assert_true(append(false));
    size_t first = harness.frames.size;
    assert_true(append(false));
    int segment = openat(spool.files.folder, "000000000000.btr", O_WRONLY);
    assert_int_equal(pwrite(segment, "!", 1, FRAME_HEADER_SIZE + 5), 1);
    close(segment);
    reopen();
    assert_delivers((struct bytes){harness.frames.data + first, harness.frames.size - first});
}

static void two_collectors_cannot_share_a_spool(void **state)
{
    struct spool second;
    assert_false(spool_open(&second, folder, LIMIT));
    spool_close(&second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(frames_stay_until_acknowledged_even_across_a_restart, open_spool, close_spool),
        cmocka_unit_test_setup_teardown(a_full_spool_takes_only_a_final_frame_and_recovers, open_spool, close_spool),
        cmocka_unit_test_setup_teardown(damage_costs_only_the_frame_that_it_hits, open_spool, close_spool),
        cmocka_unit_test_setup_teardown(two_collectors_cannot_share_a_spool, open_spool, close_spool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
