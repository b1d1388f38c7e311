#include "runner/analysis/explore_notes.h"

#include <inttypes.h>
#include <stdio.h>

const struct finding_kind unusual_choice = {
    "unusual_choice", SEVERITY_NOTE,
    "The rules allow this timing, so a program must work with it. Remove `choices` for the usual "
    "one."};
static const struct finding_kind unused_choice = {
    "unused_choice", SEVERITY_WARNING,
    "A choice fits only the scenario that it was found in. Remove it, or explore again."};

/* Each stands between the host and the connection. */
static const char *const deeds[CHOICE_KIND_COUNT] = {
    [CHOICE_REQUEST_FETCH] = "fetched the data of a Send or Write",
    [CHOICE_RESPONSE_FETCH] = "fetched the response to a Read",
    [CHOICE_REQUEST_PLACEMENT] = "placed the data of a Send or Write",
    [CHOICE_RESPONSE_PLACEMENT] = "placed the response to a Read or atomic",
    [CHOICE_ATOMIC_START] = "began an atomic",
    [CHOICE_ATOMIC_WRITE] = "wrote back the result of an atomic",
    [CHOICE_SEND_COMPLETION] = "reported a send completion",
    [CHOICE_RECEIVE_COMPLETION] = "reported a receive completion",
    [CHOICE_ADAPTIVE_PATH] = "had a busier path bring a packet",
};

static void note_choice(struct findings *findings, const struct taken_choice *taken)
{
    const struct choice *choice = &taken->choice;
    struct place_text place = origin_place(&taken->origin);
    struct time_text delay = time_text(choice->delay_ps);
    struct time_text time = time_text(taken->time_ps);
    if (choice->kind == CHOICE_PROCESSOR) {
        findings_add(findings, &unusual_choice, "%s held up %s for %s, from %s.", choice->host,
                     place.text, delay.text, time.text);
        return;
    }
    char lines[80] = "";
    if (choice->line_count)
        snprintf(lines, sizeof lines,
                 " (only cache lines %" PRIu32 " to %" PRIu64 " of one packet's %" PRIu32 ")",
                 choice->first_line,
                 min_u64(choice->first_line + choice->line_count, taken->lines) - 1, taken->lines);
    char request[sizeof place.text + 40] = "";
    if (taken->origin.program)
        snprintf(request, sizeof request, ", for wr_id %" PRIu64 " of %s", taken->origin.wr_id,
                 place.text);
    findings_add(findings, &unusual_choice, "%s %s on %s %s late%s. It was due at %s%s.",
                 choice->host, deeds[choice->kind], choice->subject, delay.text, lines, time.text,
                 request);
}

bool explore_note_choices(struct world *world, struct error *error)
{
    const struct chooser *chooser = world_cluster(world)->chooser;
    struct findings *findings = world_cluster(world)->findings;
    if (!chooser)
        return true;
    for (const struct taken_choice *taken = chooser->first_taken; taken; taken = taken->next)
        note_choice(findings, taken);
    for (size_t i = 0; i < chooser->plan.script_count; i++) {
        const struct choice *choice = &chooser->plan.script[i];
        if (!chooser->is_taken[i])
            findings_add(findings, &unused_choice,
                         "The run never came to %s number %" PRIu64
                         " of %s on %s%s, so that choice delayed nothing.",
                         choice_kind_names[choice->kind], choice->nth, choice->subject,
                         choice->host, choice->first_line ? ", or it had fewer lines" : "");
    }
    return !findings->arena.failed || error_out_of_memory(error);
}
