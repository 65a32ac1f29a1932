#include <stdio.h>

#include "core/budget.h"
#include "policy/rules.h"
#include "unit.h"

enum { USERS = 3, CASES = USERS * USERS };

static unsigned seed = 1;

// Writes a random `who`, and returns for which pairs of uid and gid it holds.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than `depth`
static unsigned write_who(FILE *out, int depth)
{
    int kind = rand_r(&seed) % (depth ? 6 : 3);
    unsigned holds = 0;
    if (kind < 3) {
        int one = rand_r(&seed) % USERS;
        int other = rand_r(&seed) % USERS;
        fprintf(out, (const char *[]){"{uid: [%d, %d]}", "{gid: [%d, %d]}", "{uid: %d, gid: %d}"}[kind], one, other);
        for (int each = 0; each < CASES; each++) {
            int id = kind ? each % USERS : each / USERS;
            holds |= (kind < 2 ? id == one || id == other : each == (one * USERS) + other) << each;
        }
        return holds;
    }
    fputs((const char *[]){"{not: ", "{all: [", "{any: ["}[kind - 3], out);
    holds = write_who(out, depth - 1);
    if (kind > 3) {
        fputs(", ", out);
        unsigned second = write_who(out, depth - 1);
        holds = kind == 4 ? holds & second : holds | second;
    }
    fputs(kind > 3 ? "]}" : "}", out);
    return kind > 3 ? holds : ~holds;
}

static uint64_t rules_met(const struct policy *policy, int each)
{
    uint64_t facts[FACTS] = {[FACT_UID] = each / USERS, [FACT_GID] = each % USERS};
    uint64_t rules = 0;
    for (const struct test *test = &policy->tests[policy->first_test]; test > policy->tests;) {
        rules |= test->grants;
        test = &policy->tests[(facts[test->fact] & test->mask) == test->value ? test->pass : test->fail];
    }
    return rules;
}

static void compiled_tests_mean_what_who_says(void **state)
{
    for (int round = 0; round < 300; round++) {
        char text[8192];
        unsigned holds[4];
        FILE *out = check_alloc(fmemopen(text, sizeof text, "w"));
        fputs("rules:\n", out);
        for (size_t rule = 0; rule < LENGTH(holds); rule++) {
            fprintf(out, "- {name: r%zu, then: alert, who: ", rule);
            holds[rule] = write_who(out, 4);
            fputs("}\n", out);
        }
        fclose(out);
        struct rules *rules = check_alloc(rules_parse(bytes_of(text), "random"));
        for (int each = 0; each < CASES; each++)
            for (size_t rule = 0; rule < LENGTH(holds); rule++)
                assert_int_equal(rules_met(&rules->policy, each) >> rule & 1, holds[rule] >> each & 1);
        rules_free(rules);
    }
}

// The daemon needs a tenth of a CPU unless the host is at vital, and is given a twentieth.
static void a_lasting_load_is_tried_ever_more_rarely(void **state)
{
    struct budget budget = {};
    uint64_t cpu = 0;
    uint64_t now = SECOND;
    for (; now < 3600 * SECOND; now += SECOND) {
        cpu += budget.lowered < LEVEL_FULL ? SECOND / 10 : 0;
        budget_review(&budget, 5, now, cpu);
        assert_in_range(budget.lowered, 0, LEVEL_FULL);
    }
    assert_in_range(cpu, SECOND, 3 * SECOND);
    for (; now < 5000 * SECOND; now += SECOND)
        budget_review(&budget, 5, now, cpu);
    assert_int_equal(budget.lowered, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(compiled_tests_mean_what_who_says),
        cmocka_unit_test(a_lasting_load_is_tried_ever_more_rarely),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
