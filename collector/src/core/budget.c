#include "core/budget.h"

#include "policy.h"

#define WINDOW (2 * SECOND)
#define MIN_BACKOFF (10 * SECOND)
#define MAX_BACKOFF (640 * SECOND)

// What more detail would cost is only known by trying it, so each try that fails doubles the wait for the next.
static void lower(struct budget *budget, uint64_t now)
{
    bool failed = budget->raised_last && now - budget->changed_at < MIN_BACKOFF;
    if (failed && budget->backoff < MAX_BACKOFF)
        budget->backoff *= 2;
    else if (!failed && (budget->raised_last || !budget->backoff))
        budget->backoff = MIN_BACKOFF;
    budget->lowered++;
}

bool budget_review(struct budget *budget, uint64_t percent, uint64_t now, uint64_t cpu)
{
    uint32_t before = budget->lowered;
    if (!percent || !budget->since) {
        *budget = (struct budget){.since = percent ? now : 0, .cpu_then = cpu};
        return before;
    }
    if (now - budget->since < WINDOW)
        return false;
    bool over = (cpu - budget->cpu_then) * 100 > (now - budget->since) * percent;
    budget->since = now;
    budget->cpu_then = cpu;
    if (over && before < LEVEL_FULL)
        lower(budget, now);
    else if (!over && before && now - budget->changed_at >= budget->backoff)
        budget->lowered--;
    else
        return false;
    budget->raised_last = !over;
    budget->changed_at = now;
    return true;
}
