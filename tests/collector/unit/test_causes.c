// Each test plays the records of one kind of server, and asks for whom a thread then works.

#include "unit.h"

enum { MAIN = 7, WORKER, OTHER_WORKER };
enum { ALICE = 1, BOB, CAROL };
enum { UPSTREAM = 100, QUEUE }; // the server opened these two
enum { MANY_CLIENTS = 1000 };

static const struct object_key server = {1, .kind = KIND_PROCESS};
static struct harness harness;
static uint64_t now;

static int open_harness(void **state)
{
    harness_open(&harness, 0);
    now = SECOND;
    return 0;
}

static int close_harness(void **state)
{
    harness_close(&harness);
    return 0;
}

static uint64_t play(uint32_t thread, enum op op, uint64_t connection)
{
    struct object_key socket = {connection, .kind = KIND_SOCKET};
    bool inward = op == OP_RECEIVE || op == OP_ACCEPT;
    bool served = connection != UPSTREAM && connection != QUEUE;
    uint16_t flags = FLAG_STREAM | (served ? FLAG_SERVED : 0) | (op == OP_SEND ? FLAG_TENTATIVE : 0);
    now += MILLISECOND / 10;
    struct flow_record record = {
        {RECORD_FLOW, op, flags, thread, now}, inward ? socket : server, inward ? server : socket, now, 1, 1};
    feed(&harness, &record, sizeof record, NULL);
    return now;
}

static struct cause cause_of_send(uint32_t thread, uint64_t connection)
{
    play(thread, OP_SEND, connection);
    const struct flows *flows = &harness.translator->flows;
    const struct inflow *cause = &flows->held[(flows->held_to - 1) % MAX_HELD].cause;
    return (struct cause){cause->at, cause->at && cause->guessed};
}

static struct cause cause_of_fork(uint32_t thread)
{
    struct record_header fork = {RECORD_PROCESS, OP_FORK, 0, thread, now += MILLISECOND};
    return causes_explain(&harness.translator->flows.causes, &harness.stream->batch, &fork, &server, &server);
}

static void wake(uint32_t waker, uint32_t woken)
{
    struct wake_record record = {{RECORD_WAKE, OP_NONE, 0, waker, ++now}, woken};
    feed(&harness, &record, sizeof record, NULL);
}

static void assert_cause(struct cause cause, uint64_t at, bool guessed)
{
    assert_int_equal(cause.at, at);
    assert_int_equal(cause.guessed, guessed);
}

static void each_thread_works_for_its_own_latest_request(void **state)
{
    play(WORKER, OP_RECEIVE, ALICE);
    play(WORKER, OP_SEND, ALICE);
    uint64_t alice = play(WORKER, OP_RECEIVE, ALICE);
    uint64_t bob = play(OTHER_WORKER, OP_RECEIVE, BOB);
    assert_cause(cause_of_fork(WORKER), alice, false);
    assert_cause(cause_of_fork(OTHER_WORKER), bob, false);
    assert_cause(cause_of_fork(MAIN), 0, false);
}

static void a_deed_after_the_answer_is_a_guess_and_a_late_one_has_no_cause(void **state)
{
    uint64_t alice = play(MAIN, OP_RECEIVE, ALICE);
    play(MAIN, OP_SEND, ALICE);
    assert_cause(cause_of_fork(MAIN), alice, true);
    now += 11 * SECOND;
    assert_cause(cause_of_fork(MAIN), 0, false);
}

static void an_event_loop_is_taken_to_work_for_the_request_that_still_waits(void **state)
{
    uint64_t alice = play(MAIN, OP_RECEIVE, ALICE);
    for (uint64_t other = BOB; other < 20; other++) {
        play(MAIN, OP_RECEIVE, other);
        play(MAIN, OP_SEND, other);
    }
    assert_cause(cause_of_fork(MAIN), alice, true);
    play(MAIN, OP_SEND, ALICE);
    uint64_t bob = play(MAIN, OP_RECEIVE, BOB);
    assert_cause(cause_of_fork(MAIN), bob, true);
}

static void a_proxy_passes_each_request_on_and_a_reply_resumes_it(void **state)
{
    uint64_t alice = play(MAIN, OP_RECEIVE, ALICE);
    play(MAIN, OP_CONNECT, UPSTREAM);
    uint64_t bob = play(MAIN, OP_RECEIVE, BOB);
    assert_cause(cause_of_send(MAIN, QUEUE), bob, false);
    assert_cause(cause_of_send(MAIN, UPSTREAM), alice, false);
    play(MAIN, OP_RECEIVE, UPSTREAM);
    assert_int_equal(cause_of_fork(MAIN).at, alice);
    assert_cause(cause_of_send(MAIN, ALICE), 0, false);
}

static void a_queue_answers_its_worker_because_of_the_producer(void **state)
{
    play(MAIN, OP_RECEIVE, ALICE);
    uint64_t producer = play(MAIN, OP_RECEIVE, BOB);
    play(MAIN, OP_RECEIVE, CAROL);
    assert_cause(cause_of_send(MAIN, CAROL), 0, false);
    assert_cause(cause_of_send(MAIN, ALICE), producer, true);
    assert_cause(cause_of_send(MAIN, BOB), 0, false);
}

static void a_workers_job_outlasts_its_quick_questions_and_is_not_passed_to_the_next_job(void **state)
{
    play(MAIN, OP_SEND, QUEUE);
    uint64_t job = play(MAIN, OP_RECEIVE, QUEUE);
    assert_cause(cause_of_fork(MAIN), job, false);
    play(MAIN, OP_SEND, UPSTREAM);
    play(MAIN, OP_RECEIVE, UPSTREAM);
    assert_cause(cause_of_fork(MAIN), job, true);
    assert_cause(cause_of_send(MAIN, QUEUE), 0, false);
    uint64_t next = play(MAIN, OP_RECEIVE, QUEUE);
    assert_cause(cause_of_fork(MAIN), next, false);
}

static void a_request_goes_to_the_thread_that_is_woken_and_a_queued_one_to_the_next_that_is_free(void **state)
{
    uint64_t alice = play(MAIN, OP_RECEIVE, ALICE);
    wake(MAIN, WORKER);
    uint64_t bob = play(MAIN, OP_RECEIVE, BOB);
    play(MAIN, OP_RECEIVE, CAROL);
    assert_cause(cause_of_fork(WORKER), alice, true);
    play(WORKER, OP_SEND, ALICE);
    assert_cause(cause_of_fork(WORKER), bob, true);
}

static void a_thread_that_waited_for_a_lock_keeps_its_request(void **state)
{
    uint64_t alice = play(WORKER, OP_RECEIVE, ALICE);
    play(OTHER_WORKER, OP_RECEIVE, BOB);
    wake(OTHER_WORKER, WORKER);
    assert_cause(cause_of_fork(WORKER), alice, false);
}

static void waiting_requests_outlast_any_number_of_answered_ones(void **state)
{
    enum { WAITING = 80 };
    uint64_t asked[WAITING];
    for (uint32_t n = 0; n < WAITING; n++)
        asked[n] = play(100 + n, OP_RECEIVE, ALICE + n);
    for (uint64_t n = 0; n < 2 * CHANNEL_SLOTS; n++) {
        play(MAIN, OP_RECEIVE, MANY_CLIENTS + n);
        play(MAIN, OP_SEND, MANY_CLIENTS + n);
    }
    for (uint32_t n = 0; n < WAITING; n++)
        assert_cause(cause_of_fork(100 + n), asked[n], false);
}

static void a_forking_server_forks_for_the_connection_that_it_accepted(void **state)
{
    play(MAIN, OP_RECEIVE, UPSTREAM);
    uint64_t alice = play(MAIN, OP_ACCEPT, ALICE);
    assert_cause(cause_of_fork(MAIN), alice, false);
    play(MAIN, OP_ACCEPT, BOB);
    uint64_t carol = play(MAIN, OP_ACCEPT, CAROL);
    assert_cause(cause_of_fork(MAIN), carol, true);
}

static uint64_t use_pipe(uint32_t thread, enum op op)
{
    struct object_key pipe = {50, .kind = KIND_PIPE};
    now += MILLISECOND;
    struct flow_record record = {
        {RECORD_FLOW, op, 0, thread, now}, op == OP_READ ? pipe : server, op == OP_READ ? server : pipe, now, 1};
    feed(&harness, &record, sizeof record, NULL);
    return now;
}

static void a_pipe_carries_a_request_to_another_thread_but_not_back_to_its_writer(void **state)
{
    uint64_t alice = play(MAIN, OP_RECEIVE, ALICE);
    use_pipe(MAIN, OP_WRITE);
    uint64_t read = use_pipe(WORKER, OP_READ);
    assert_cause(cause_of_fork(WORKER), read, false);
    use_pipe(MAIN, OP_WRITE);
    use_pipe(MAIN, OP_READ);
    assert_cause(cause_of_fork(MAIN), alice, false);
}

static void no_cause_outlives_a_loss(void **state)
{
    play(MAIN, OP_RECEIVE, ALICE);
    causes_forget(&harness.translator->flows.causes, now + 1);
    assert_cause(cause_of_fork(MAIN), 0, false);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_harness, close_harness)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_thread_works_for_its_own_latest_request),
        TEST(a_deed_after_the_answer_is_a_guess_and_a_late_one_has_no_cause),
        TEST(an_event_loop_is_taken_to_work_for_the_request_that_still_waits),
        TEST(a_proxy_passes_each_request_on_and_a_reply_resumes_it),
        TEST(a_queue_answers_its_worker_because_of_the_producer),
        TEST(a_workers_job_outlasts_its_quick_questions_and_is_not_passed_to_the_next_job),
        TEST(a_request_goes_to_the_thread_that_is_woken_and_a_queued_one_to_the_next_that_is_free),
        TEST(a_thread_that_waited_for_a_lock_keeps_its_request),
        TEST(waiting_requests_outlast_any_number_of_answered_ones),
        TEST(a_forking_server_forks_for_the_connection_that_it_accepted),
        TEST(a_pipe_carries_a_request_to_another_thread_but_not_back_to_its_writer),
        TEST(no_cause_outlives_a_loss),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
