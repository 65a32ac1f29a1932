#include "unit.h"

static struct harness harness;

static int open_harness(void **state)
{
    harness_open(&harness, 0);
    return 0;
}

static int close_harness(void **state)
{
    harness_close(&harness);
    return 0;
}

static void attempt(uint32_t thread, uint64_t at)
{
    struct flow_record write = {
        {RECORD_FLOW, OP_WRITE, FLAG_TENTATIVE, thread, at}, {1}, {at, .kind = KIND_PIPE}, at, 1};
    feed(&harness, &write, sizeof write, NULL);
}

static void withdraw(uint32_t thread, uint64_t at)
{
    struct record_header withdrawal = {RECORD_WITHDRAWAL, .thread = thread, .time = at};
    feed(&harness, &withdrawal, sizeof withdrawal, NULL);
}

static void a_withdrawal_takes_back_only_its_own_write(void **state)
{
    attempt(1, 10);
    attempt(1, 20);
    attempt(2, 20);
    withdraw(1, 20);
    withdraw(2, 15);
    flows_release(&harness.translator->flows, harness.stream, 20);
    assert_int_equal(harness.stream->batch.event_count, 1);
    flows_release(&harness.translator->flows, harness.stream, UINT64_MAX);
    assert_int_equal(harness.stream->batch.event_count, 2);
}

static void open_connection(uint64_t number)
{
    struct inet_socket_record socket = {
        {RECORD_INET_SOCKET, OP_ACCEPT, 0, 1, number}, {number, .kind = KIND_SOCKET}, .tuple.protocol = IPPROTO_TCP};
    feed(&harness, &socket, sizeof socket, NULL);
}

static void send_into(uint64_t connection, uint64_t at)
{
    struct flow_record send = {{RECORD_FLOW, OP_SEND, FLAG_TENTATIVE | FLAG_STREAM | FLAG_SERVED, 1, at},
                               {1},
                               {connection, .kind = KIND_SOCKET},
                               at,
                               1,
                               1};
    feed(&harness, &send, sizeof send, NULL);
}

static void a_send_joins_its_connection_once_it_cannot_be_withdrawn(void **state)
{
    struct flows *flows = &harness.translator->flows;
    open_connection(1);
    send_into(1, 10);
    withdraw(1, 10);
    send_into(1, 20);
    assert_int_equal(flows->connections.gathered[0].step_count, 0);
    attempt(1, 30);
    assert_int_equal(flows->connections.gathered[0].step_count, 1);
    assert_int_equal(flows->connections.gathered[0].steps[0].first, 20);
    flows_release(flows, harness.stream, UINT64_MAX);
    assert_int_equal(harness.stream->batch.event_count, 2);
}

static void a_connection_that_has_gone_out_takes_no_more_flows(void **state)
{
    for (uint64_t number = 1; number <= MAX_GATHERED + 1; number++)
        open_connection(number);
    assert_int_equal(harness.stream->batch.event_count, 1);
    send_into(1, 1000);
    send_into(2, 1001);
    feed(&harness, &(struct record_header){RECORD_ECHO}, sizeof(struct record_header), NULL);
    assert_int_equal(harness.stream->batch.event_count, MAX_GATHERED + 2);
    flows_release(&harness.translator->flows, harness.stream, UINT64_MAX);
    assert_int_equal(harness.stream->batch.event_count, MAX_GATHERED + 3);
}

static void a_flood_is_cut_into_frames_that_fit(void **state)
{
    const uint64_t writes = 50000;
    for (uint64_t at = 1; at <= writes; at++)
        attempt(1, at * 0x9e3779b97f4a7c15 >> 2);
    flows_release(&harness.translator->flows, harness.stream, UINT64_MAX);
    stream_cut(harness.stream, SECOND, true);
    assert_int_equal(harness.stream->events, writes);

    uint64_t frames = 0;
    for (size_t at = 0, size = 0; at < harness.frames.size; at += size, frames++) {
        size = frame_size(harness.frames.data + at);
        assert_true(size && frame_is_intact((struct bytes){harness.frames.data + at, size}));
    }
    assert_true(frames > 5);
    assert_int_equal(frames, harness.stream->sequence);
}

static void a_malformed_record_is_counted_and_adds_nothing(void **state)
{
    struct file_record file = {{RECORD_FILE}, .path.size = 9};
    struct flow_record flow = {{RECORD_FLOW, OPS}};
    feed(&harness, &file, sizeof file, NULL);
    feed(&harness, &file, sizeof file - 1, NULL);
    feed(&harness, &file, 1, NULL);
    feed(&harness, &flow, sizeof flow, NULL);
    feed(&harness, &(struct record_header){RECORD_TYPES}, sizeof(struct record_header), NULL);
    assert_int_equal(harness.stream->lost[LOSS_BAD_RECORD], 5);
    assert_int_equal(harness.stream->batch.event_count, 0);
}

static void a_refused_frame_is_counted_in_the_next(void **state)
{
    stream_lose(harness.stream, LOSS_RING_FULL, 3, 1, 2);
    attempt(1, 10);
    flows_release(&harness.translator->flows, harness.stream, UINT64_MAX);
    harness.delivery = NOT_DELIVERED;
    stream_cut(harness.stream, 2 * SECOND, false);
    const struct loss *refused = &harness.stream->unreported[LOSS_DISK_FULL];
    assert_true(refused->count == 1 && refused->first == 10 && refused->last == 2 * SECOND);
    assert_int_equal(harness.stream->unreported[LOSS_RING_FULL].count, 3);
    assert_int_equal(harness.stream->sequence, 0);

    harness.delivery = DELIVERED;
    stream_cut(harness.stream, 3 * SECOND, false);
    assert_false(stream_has_pending(harness.stream));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_withdrawal_takes_back_only_its_own_write, open_harness, close_harness),
        cmocka_unit_test_setup_teardown(a_send_joins_its_connection_once_it_cannot_be_withdrawn, open_harness,
                                        close_harness),
        cmocka_unit_test_setup_teardown(a_connection_that_has_gone_out_takes_no_more_flows, open_harness,
                                        close_harness),
        cmocka_unit_test_setup_teardown(a_flood_is_cut_into_frames_that_fit, open_harness, close_harness),
        cmocka_unit_test_setup_teardown(a_malformed_record_is_counted_and_adds_nothing, open_harness, close_harness),
        cmocka_unit_test_setup_teardown(a_refused_frame_is_counted_in_the_next, open_harness, close_harness),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
