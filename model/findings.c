#include "model/findings.h"

#include <string.h>

static struct finding_count *count_for(struct findings *findings, const char *code)
{
    struct finding_count **link = &findings->counts;
    while (*link && strcmp((*link)->code, code) != 0)
        link = &(*link)->next;
    if (!*link) {
        *link = arena_alloc(&findings->arena, 1, sizeof **link);
        if (*link)
            (*link)->code = code;
    }
    return *link;
}

void findings_add(struct findings *findings, const struct finding_kind *kind, const char *format,
                  ...)
{
    struct finding_count *count = count_for(findings, kind->code);
    if (!count || ++count->count > FINDINGS_KEPT_PER_CODE)
        return;
    va_list args;
    va_start(args, format);
    const char *message = arena_vformat(&findings->arena, format, args);
    va_end(args);
    struct finding *finding = arena_alloc(&findings->arena, 1, sizeof *finding);
    if (!message || !finding)
        return;
    *finding = (struct finding){.kind = kind, .message = message};
    *(findings->last ? &findings->last->next : &findings->first) = finding;
    findings->last = finding;
}

void findings_add_all(struct findings *findings, const struct findings *others)
{
    for (const struct finding *other = others->first; other; other = other->next)
        findings_add(findings, other->kind, "%s", other->message);
    for (const struct finding_count *other = others->counts; other; other = other->next) {
        struct finding_count *count = count_for(findings, other->code);
        if (count && other->count > FINDINGS_KEPT_PER_CODE)
            count->count += other->count - FINDINGS_KEPT_PER_CODE;
    }
    findings->arena.failed |= others->arena.failed;
}

void findings_withdraw(struct findings *findings, const char *code)
{
    findings->last = NULL;
    for (struct finding **link = &findings->first; *link;) {
        if (strcmp((*link)->kind->code, code) == 0) {
            *link = (*link)->next;
        } else {
            findings->last = *link;
            link = &(*link)->next;
        }
    }
    struct finding_count **count = &findings->counts;
    while (*count && strcmp((*count)->code, code) != 0)
        count = &(*count)->next;
    if (*count)
        *count = (*count)->next;
}

uint64_t findings_count(const struct findings *findings, const char *code)
{
    for (const struct finding_count *count = findings->counts; count; count = count->next)
        if (strcmp(count->code, code) == 0)
            return count->count;
    return 0;
}

void findings_free(struct findings *findings)
{
    arena_free(&findings->arena);
    *findings = (struct findings){0};
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"error", "warning", "note"};
    return names[severity];
}
