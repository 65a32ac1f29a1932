// Usage: control PERIOD_US ITERATIONS DEVIATE_EVERY LOG_EVERY
//
// A SCHED_FIFO controller and the plant that it steers, on CPU 0. Prints a line for each deviation that it injects, and
// then how many deadlines it missed and how long its slowest iteration took.

#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// The call that deviates has a length of its own, by which it can be found in an audit log.
enum { USUAL = 16, MARKED = 33, PRIORITY = 80, MOST_DEVIATIONS = 1000 };
enum deviation { ORDER, OBJECT, TIMING, NONE };

static const long second = 1000000000;
static int sensor, actuator, secret, telemetry[2];
static char data[MARKED];

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (time.tv_sec * second) + time.tv_nsec;
}

static void sleep_until(long time)
{
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &(struct timespec){time / second, time % second}, NULL);
}

static long checked(long result)
{
    if (result < 0)
        err(1, NULL);
    return result;
}

static void be_the_plant(long start, long period, long iterations, long log_every)
{
    int log = (int)checked(open("log", O_WRONLY));
    for (long i = 0; i < iterations; i++) {
        sleep_until(start + (i * period) + (period * 3 / 4));
        checked(pread(actuator, data, USUAL, 0));
        checked(recv(telemetry[1], data, USUAL, 0));
        checked(pwrite(sensor, data, USUAL, 0));
        if (log_every && i % log_every == 0)
            checked(pwrite(log, data, USUAL, 0));
    }
    _exit(0);
}

// Returns the time at which it deviated.
static long iterate(enum deviation deviation, long due, long period)
{
    long at = now();
    checked(pread(deviation == OBJECT ? secret : sensor, data, deviation == OBJECT ? MARKED : USUAL, 0));
    if (deviation == TIMING)
        sleep_until(due + (period * 2 / 5));
    if (deviation != OBJECT)
        at = now();
    if (deviation == ORDER)
        checked(send(telemetry[0], data, MARKED, 0));
    checked(pwrite(actuator, data, deviation == TIMING ? MARKED : USUAL, 0));
    if (deviation != ORDER)
        checked(send(telemetry[0], data, USUAL, 0));
    return at;
}

int main(int argc, char *argv[])
{
    static long injected[MOST_DEVIATIONS];
    if (argc != 5)
        errx(2, "give a period, a count, and how often to deviate and to log");
    long period = strtol(argv[1], NULL, 10) * 1000;
    long iterations = strtol(argv[2], NULL, 10);
    long every = strtol(argv[3], NULL, 10);
    sensor = (int)checked(open("sensor", O_RDWR));
    actuator = (int)checked(open("actuator", O_RDWR));
    secret = (int)checked(open("secret", O_RDONLY));
    checked(socketpair(AF_UNIX, SOCK_DGRAM, 0, telemetry));
    cpu_set_t first = {{1}};
    checked(sched_setaffinity(0, sizeof first, &first));
    checked(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){PRIORITY}));

    long start = now() + (second / 10);
    if (!checked(fork()))
        be_the_plant(start, period, iterations, strtol(argv[4], NULL, 10));
    checked(mlockall(MCL_CURRENT));
    long count = 0;
    long misses = 0;
    long slowest = 0;
    for (long i = 0; i < iterations; i++) {
        long due = start + (i * period);
        enum deviation deviation = every && i % every == every / 2 && count < MOST_DEVIATIONS ? count % NONE : NONE;
        sleep_until(due);
        long at = iterate(deviation, due, period);
        long took = now() - due;
        misses += took > period;
        if (deviation != NONE)
            injected[count++] = at;
        else if (took > slowest)
            slowest = took;
    }
    wait(NULL);
    // For this thread, printing would be one more deviation.
    if (checked(fork()))
        return wait(NULL) < 0;
    for (long i = 0; i < count; i++)
        printf("%ld\n", injected[i]);
    printf("%ld %ld\n", misses, slowest);
    return 0;
}
