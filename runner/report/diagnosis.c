#include "runner/report/diagnosis.h"

#include <inttypes.h>
#include <string.h>

#include "runner/analysis/explore_notes.h"
#include "runner/report/plain_text.h"

enum {
    SHOWN_WAITERS = 6,
    /* Every error is named within so many lines of the top, on a terminal of this width. */
    FIRST_LINES = 10,
    TERMINAL_COLUMNS = 100,
};

bool diagnosis_have_one_code(const struct finding *a, const struct finding *b)
{
    return strcmp(a->kind->code, b->kind->code) == 0 && a->kind->severity == b->kind->severity;
}

bool diagnosis_leads_its_code(const struct findings *findings, const struct finding *finding,
                              enum severity severity)
{
    const struct finding *first = findings->first;
    while (first != finding && !diagnosis_have_one_code(first, finding))
        first = first->next;
    return first == finding && finding->kind->severity == severity;
}

struct diagnosis diagnosis_of(const struct findings *findings)
{
    struct diagnosis diagnosis = {.findings = findings};
    for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++) {
        for (const struct finding *finding = findings->first; finding; finding = finding->next) {
            if (finding->kind == &unusual_choice ||
                !diagnosis_leads_its_code(findings, finding, severity))
                continue;
            if (diagnosis.shown_count == SHOWN_FINDING_CODES) {
                diagnosis.unshown_codes++;
                continue;
            }
            diagnosis.shown[diagnosis.shown_count++] = finding;
            diagnosis.error_count += severity == SEVERITY_ERROR;
        }
    }
    return diagnosis;
}

static void print_message(FILE *stream, const struct finding *finding)
{
    fputs("  ", stream);
    plain_text_print(stream, finding->message);
    fputc('\n', stream);
}

void diagnosis_print_choices(FILE *stream, const struct findings *findings)
{
    uint64_t count = findings_count(findings, unusual_choice.code);
    if (!count)
        return;
    fputs("Unusual timing, which the rules allow:\n", stream);
    for (const struct finding *finding = findings->first; finding; finding = finding->next)
        if (finding->kind == &unusual_choice)
            print_message(stream, finding);
    if (count > FINDINGS_KEPT_PER_CODE)
        fprintf(stream, "  and %" PRIu64 " more\n", count - FINDINGS_KEPT_PER_CODE);
}

static void print_example(FILE *stream, const struct findings *findings,
                          const struct finding *finding)
{
    uint64_t count = findings_count(findings, finding->kind->code);
    fprintf(stream, "%s: %s", severity_name(finding->kind->severity), finding->kind->code);
    if (count > 1)
        fprintf(stream, " (the first of %" PRIu64 ")", count);
    fputc('\n', stream);
    print_message(stream, finding);
}

static size_t message_lines(const struct finding *finding)
{
    return divide_up(strlen("  ") + plain_text_width(finding->message), TERMINAL_COLUMNS);
}

void diagnosis_print_error_index(FILE *stream, const struct diagnosis *diagnosis)
{
    size_t lines = 2; /* the verdict, and the last error's heading */
    lines += findings_count(diagnosis->findings, unusual_choice.code) > 0;
    for (const struct finding *finding = diagnosis->findings->first; finding;
         finding = finding->next)
        lines += finding->kind == &unusual_choice ? message_lines(finding) : 0;
    for (uint32_t i = 0; i + 1 < diagnosis->error_count; i++)
        lines += 1 + message_lines(diagnosis->shown[i]);
    if (lines < FIRST_LINES || !diagnosis->error_count)
        return;
    for (uint32_t i = 0; i < diagnosis->error_count; i++)
        fprintf(stream, "%s%s", i ? ", " : "Errors: ", diagnosis->shown[i]->kind->code);
    fputc('\n', stream);
}

static void print_stall(FILE *stream, const struct stall *stall)
{
    uint32_t shown = (uint32_t)min_u64(stall->waiter_count, SHOWN_WAITERS);
    for (uint32_t i = 0; i < shown; i++) {
        if (i == stall->cycle_length)
            fputs(i ? "Also waiting:\n" : "Waiting:\n", stream);
        else if (i == 0)
            fprintf(stream,
                    "Wait cycle of %" PRIu32 " (each needs the next, and the last the first):\n",
                    stall->cycle_length);
        fputs("  ", stream);
        plain_text_print(stream, stall->waiters[i].who);
        fputs(" waits for ", stream);
        plain_text_print(stream, stall->waiters[i].waits_for);
        fputc('\n', stream);
    }
    uint64_t others = stall->waiter_count - shown + stall->unlisted_waiters;
    if (others)
        fprintf(stream, "  and %" PRIu64 " more; see summary.json\n", others);
}

static bool is_assertion(const struct finding_kind *kind)
{
    return strcmp(kind->code, "assertion_failed") == 0;
}

void diagnosis_print_causes(FILE *stream, const struct diagnosis *diagnosis,
                            const struct stall *stall)
{
    for (uint32_t i = 0; i < diagnosis->error_count; i++)
        print_example(stream, diagnosis->findings, diagnosis->shown[i]);
    if (stall)
        print_stall(stream, stall);
    /* The remedy of a failed assertion only says where to look for a cause. */
    uint32_t remedies = 0;
    for (uint32_t i = 0; i < diagnosis->error_count; i++)
        remedies += !is_assertion(diagnosis->shown[i]->kind);
    for (uint32_t i = 0; i < diagnosis->error_count; i++) {
        const struct finding_kind *kind = diagnosis->shown[i]->kind;
        if (remedies && is_assertion(kind))
            continue;
        if (remedies > 1)
            fprintf(stream, "Remedy for %s: %s\n", kind->code, kind->remedy);
        else
            fprintf(stream, "Remedy: %s\n", kind->remedy);
    }
}

void diagnosis_print_others(FILE *stream, const struct diagnosis *diagnosis)
{
    for (uint32_t i = diagnosis->error_count; i < diagnosis->shown_count; i++) {
        fputc('\n', stream);
        print_example(stream, diagnosis->findings, diagnosis->shown[i]);
        fprintf(stream, "  Remedy: %s\n", diagnosis->shown[i]->kind->remedy);
    }
    if (diagnosis->unshown_codes)
        fprintf(stream, "\nand %" PRIu32 " more kind%s of finding in summary.json\n",
                diagnosis->unshown_codes, plural(diagnosis->unshown_codes, "s"));
}

static void print_code(FILE *stream, const struct findings *findings, const struct finding *first)
{
    fprintf(stream, "\n%s: %s\n", severity_name(first->kind->severity), first->kind->code);
    for (const struct finding *finding = first; finding; finding = finding->next)
        if (diagnosis_have_one_code(first, finding))
            print_message(stream, finding);
    uint64_t count = findings_count(findings, first->kind->code);
    if (count > FINDINGS_KEPT_PER_CODE)
        fprintf(stream, "  and %" PRIu64 " more\n", count - FINDINGS_KEPT_PER_CODE);
    fprintf(stream, "  Remedy: %s\n", first->kind->remedy);
}

void diagnosis_print_all(FILE *stream, const struct findings *findings, enum severity mildest)
{
    for (enum severity severity = SEVERITY_ERROR; severity <= mildest; severity++)
        for (const struct finding *finding = findings->first; finding; finding = finding->next)
            if (diagnosis_leads_its_code(findings, finding, severity))
                print_code(stream, findings, finding);
}
