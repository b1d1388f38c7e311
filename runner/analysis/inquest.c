#include "runner/analysis/inquest.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "runner/analysis/memory_causes.h"

enum {
    SAMPLES_PER_LOAD = 32, /* where the program does not say which bytes were wrong */
    RUNS_COUNTED = 1 << 20,
};

static const struct finding_kind memory_history = {
    "memory_history", SEVERITY_NOTE,
    "Compare these writers with the ones that the program expects. The wr_id finds a request in "
    "completions.csv."};

struct inquest {
    const struct history *history;
    const struct ibtwin_program *program;
    const struct witness *witness;
    const struct past_load *suspects[LOADS_REMEMBERED];
    uint32_t suspect_count;
    bool is_own; /* the assertion made those loads itself */
};

struct story {
    char text[2 * sizeof(struct memory_cause)];
};

PRINTF_LIKE(2, 3) static void tell(struct story *story, const char *format, ...)
{
    size_t used = strlen(story->text);
    va_list args;
    va_start(args, format);
    vsnprintf(story->text + used, sizeof story->text - used, format, args);
    va_end(args);
}

/* The latest load and those made with it. Comparisons that failed come first. */
static void pick_suspects(struct inquest *inquest)
{
    const struct witness *witness = inquest->witness;
    const struct past_load *latest = witness->loads;
    const struct ibtwin_program *program = inquest->program;
    inquest->is_own = latest->is_fresh && latest->place == program->place &&
                      latest->time_ps == program->cluster->kernel->now_ps;
    for (uint32_t turn = 0; turn < 2; turn++) {
        for (const struct past_load *past = latest; past < latest + witness->load_count; past++) {
            bool has_passed = past->load.compares && !load_has_mismatch(&past->load);
            if (past->place == latest->place && past->time_ps == latest->time_ps &&
                past->is_fresh == latest->is_fresh && load_has_mismatch(&past->load) == !turn &&
                !(has_passed && inquest->suspect_count))
                inquest->suspects[inquest->suspect_count++] = past;
        }
    }
}

static uint32_t sample_count(const struct processor_load *load)
{
    return load_has_mismatch(load) ? 1 : (uint32_t)min_u64(load->bytes, SAMPLES_PER_LOAD);
}

/* The first byte that differs; or one of several, spread from the first byte to the last. */
static struct glimpse sample(const struct inquest *inquest, const struct past_load *past,
                             uint32_t nth)
{
    const struct processor_load *load = &past->load;
    uint64_t offset = nth ? (load->bytes - 1) * nth / (sample_count(load) - 1) : 0;
    bool differs = load_has_mismatch(load);
    return (struct glimpse){inquest->program->host,
                            load->address + (differs ? load->matching_bytes : offset), past->before,
                            differs, load->wanted};
}

static uint32_t gather_signs(const struct inquest *inquest, const struct past_load *suspect,
                             struct sign *signs)
{
    const struct history *history = inquest->history;
    const struct witness *witness = inquest->witness;
    uint32_t count = 0;
    for (uint32_t i = 0; i < witness->load_count; i++) {
        const struct past_load *past = &witness->loads[i];
        struct extent extent = extent_of(past->load.address, past->load.bytes);
        const struct memory_event *write =
            history_before(history, past->before, MEMORY_WRITES, extent);
        if (past != suspect && past->before <= suspect->before && write &&
            write->kind != MEMORY_STORE)
            signs[count++] =
                (struct sign){history_request_of(history, &write->transfer, write->time_ps), write,
                              extent_shared(extent, write->extent).end - 1};
    }
    if (witness->receiver && witness->receive_ps <= suspect->time_ps)
        signs[count++] = (struct sign){
            .request = history_request_for_receive(history, peer_of_qp(witness->receiver),
                                                   witness->receive_number, witness->receive_ps)};
    return count;
}

/* A byte is torn only against another that the program looked at with it. */
static struct memory_cause find_tear(const struct inquest *inquest, const struct glimpse *glimpse)
{
    struct memory_cause cause = {0};
    for (uint32_t i = 0; i < inquest->suspect_count && !cause.kind; i++) {
        struct glimpse other = sample(inquest, inquest->suspects[i], 0);
        struct extent extent =
            extent_of(inquest->suspects[i]->load.address, inquest->suspects[i]->load.bytes);
        other.address = extent.start == glimpse->address ? extent.end - 1 : extent.start;
        cause = cause_in_tear(inquest->history, glimpse, &other);
    }
    return cause;
}

static struct memory_cause find_cause(const struct inquest *inquest,
                                      const struct past_load *suspect, struct glimpse *glimpse)
{
    struct sign signs[LOADS_REMEMBERED + 1];
    uint32_t sign_count = gather_signs(inquest, suspect, signs);
    struct memory_cause cause = {0};
    for (uint32_t nth = 0; nth < sample_count(&suspect->load) && !cause.kind; nth++) {
        *glimpse = sample(inquest, suspect, nth);
        cause = cause_in_provenance(inquest->history, *glimpse);
        if (!cause.kind)
            cause = cause_in_flight(inquest->history, glimpse, signs, sign_count);
        if (!cause.kind)
            cause = find_tear(inquest, glimpse);
    }
    return cause;
}

static void tell_how_many_differ(struct story *story, const struct inquest *inquest,
                                 const struct past_load *past)
{
    const struct host_memory *memory = &inquest->program->host->verbs.memory;
    struct extent extent = extent_of(past->load.address, past->load.bytes);
    if (history_after(inquest->history, past->before - 1, MEMORY_WRITES, extent) ||
        inquest->history->end - past->before >= HISTORY_EVENTS)
        return;
    uint64_t differing = 0;
    uint64_t at = extent.start;
    for (uint32_t runs = 0; at < extent.end && runs < RUNS_COUNTED; runs++) {
        uint8_t value;
        memory->memory.read(&memory->memory, at, &value, 1);
        uint64_t bytes = host_memory_span(memory, at, extent.end - at, value);
        differing += value == past->load.wanted ? 0 : bytes;
        at += bytes;
    }
    tell(story, " (%s%" PRIu64 " of %" PRIu64 " bytes differ)", at < extent.end ? "at least " : "",
         differing, past->load.bytes);
}

static void tell_bytes(struct story *story, const struct inquest *inquest,
                       const struct past_load *past, uint64_t address)
{
    const struct cluster *cluster = inquest->history->cluster;
    const struct processor_load *load = &past->load;
    if (!inquest->is_own)
        tell(story,
             "The assertion loaded nothing, so this is about the program's latest load, at %s. ",
             time_text(past->time_ps).text);
    if (load_has_mismatch(load)) {
        tell(story, "The byte at %s was %" PRIu64 " and not %u",
             address_text(cluster, address).text, past->value, load->wanted);
        tell_how_many_differ(story, inquest, past);
    } else if (load->bytes == 1) {
        tell(story, "The byte at %s was %" PRIu64, address_text(cluster, address).text,
             past->value);
    } else if (load->bytes <= sizeof past->value) {
        tell(story, "The %s held %" PRIu64,
             extent_text(cluster, extent_of(load->address, load->bytes)).text, past->value);
    } else {
        tell(story, "Of the %s, take the one at %s",
             extent_text(cluster, extent_of(load->address, load->bytes)).text,
             address_text(cluster, address).text);
    }
}

static void tell_provenance(struct story *story, const struct history *history,
                            struct glimpse glimpse)
{
    for (uint32_t copies = 0; copies < COPIES_FOLLOWED; copies++) {
        struct provenance last = history_trace(history, glimpse.address, glimpse.before);
        if (!last.write && history_is_whole(history))
            tell(story, "nothing had written it, so it still held its region's fill");
        else if (!last.write)
            tell(story, "nothing wrote it within the last %u events, which is all that is kept",
                 HISTORY_EVENTS);
        else
            tell(story, "%s wrote it at %s%s", history_writer_text(history, last.write).text,
                 time_text(last.write->time_ps).text,
                 last.request.is_inline ? ", with inline data" : "");
        if (!last.fetch)
            return;
        tell(story, ", from %s, read at %s%s", address_text(history->cluster, last.source).text,
             time_text(last.fetch->time_ps).text,
             last.fetch->transfer.resent ? " for a resend" : "");
        if (copies + 1 < COPIES_FOLLOWED)
            tell(story, "; as for that, ");
        glimpse.address = last.source;
        glimpse.before = last.fetch->index;
    }
}

/* The byte to speak of, where no cause points to one: of those loaded, the last to be written. */
static struct glimpse most_telling(const struct inquest *inquest, const struct past_load *past)
{
    struct glimpse glimpse = sample(inquest, past, 0);
    const struct memory_event *write =
        history_before(inquest->history, past->before, MEMORY_WRITES,
                       extent_of(past->load.address, past->load.bytes));
    if (write && !load_has_mismatch(&past->load))
        glimpse.address = max_u64(glimpse.address, write->extent.start);
    return glimpse;
}

void inquest_hold(const struct history *history, const struct ibtwin_program *program,
                  const struct witness *witness)
{
    struct inquest inquest = {.history = history, .program = program, .witness = witness};
    struct findings *findings = history->cluster->findings;
    struct memory_cause cause = {0};
    struct glimpse culprit = {0};
    uint32_t tried = 0;
    pick_suspects(&inquest);
    while (tried < inquest.suspect_count && !cause.kind)
        cause = find_cause(&inquest, inquest.suspects[tried++], &culprit);
    if (cause.kind) {
        struct story story = {""};
        tell_bytes(&story, &inquest, inquest.suspects[tried - 1], culprit.address);
        findings_add(findings, cause.kind, "%s: %s.", story.text, cause.text);
    }
    for (uint32_t i = 0; i < inquest.suspect_count; i++) {
        struct glimpse glimpse =
            cause.kind && i == tried - 1 ? culprit : most_telling(&inquest, inquest.suspects[i]);
        struct story story = {""};
        tell_bytes(&story, &inquest, inquest.suspects[i], glimpse.address);
        tell(&story, ": ");
        tell_provenance(&story, history, glimpse);
        if (!cause.kind)
            tell(&story, ". %s shows nothing reordered, and no write in flight that would mend it",
                 history_is_whole(history) ? "The history" : "What is kept of the history");
        findings_add(findings, &memory_history, "%s.", story.text);
    }
}
