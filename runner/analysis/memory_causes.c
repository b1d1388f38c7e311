#include "runner/analysis/memory_causes.h"

#include <stdio.h>

ERROR_FINDING(
    write_passed_read,
    "Set fence on the later request, or poll the earlier one's completion before posting it.");
ERROR_FINDING(relaxed_ordering,
              "Keep the flag in a region without relaxed_ordering, or signal with "
              "immediate data or an atomic.");
ERROR_FINDING(
    out_of_order_placement,
    "Signal with immediate data, a Send or an atomic, which wait for all before them. Or set "
    "out_of_order_placement to false on this connection.");
ERROR_FINDING(unordered_qps,
              "Post both on one QP. Or, before the second, complete a Read on the QP of the "
              "first: a Write's own completion does not mean that it is in memory.");
ERROR_FINDING(
    order_within_message,
    "Send the flag as a Write of its own after the data, or wait for a receive's completion.");
ERROR_FINDING(torn_read,
              "Put a version in each cache line, or a checksum in the block, and read again on a "
              "mismatch. Or take a lock.");
ERROR_FINDING(overwritten_source,
              "Poll the request's completion before reusing its buffer, or send inline.");
ERROR_FINDING(write_in_flight,
              "Wait for a sign at the host that gets the bytes: the completion of the "
              "receive or Read, or a flag written after them on the same QP.");
ERROR_FINDING(
    atomic_lost_store,
    "Change the word only by atomics through one adapter, even from the host that owns it.");

PRINTF_LIKE(2, 3)
static struct memory_cause blame(const struct finding_kind *kind, const char *format, ...)
{
    struct memory_cause cause = {.kind = kind};
    va_list args;
    va_start(args, format);
    vsnprintf(cause.text, sizeof cause.text, format, args);
    va_end(args);
    return cause;
}

static const struct memory_cause no_cause;

/* `later` is known to have taken effect on a byte before `earlier` did. Was that a reordering? */
static struct memory_cause overtaking(const struct past_request *earlier,
                                      const struct past_request *later,
                                      const struct memory_event *effect, const char *outcome)
{
    if (!earlier->qp || !later->qp || earlier->qp->hca != later->qp->hca ||
        earlier->post >= later->post)
        return no_cause;
    struct phrase first = deed_text(earlier->deed);
    struct phrase second = deed_text(later->deed);
    if (earlier->qp != later->qp)
        return blame(&unordered_qps,
                     "%s on %s was overtaken by %s, posted after it on %s: %s. The standard allows "
                     "it: nothing orders two QPs (rule O1)",
                     first.text, earlier->qp->name, second.text, later->qp->name, outcome);
    if (past_traits(earlier) & WR_IS_ANSWERED && later->deed.operation != WR_RDMA_READ)
        return blame(&write_passed_read,
                     "%s was overtaken by %s, posted after it on %s: %s. The standard allows it: "
                     "only a fence holds a request behind a Read or an atomic (rules O2 and O3)",
                     first.text, second.text, later->qp->name, outcome);
    if (effect && effect->kind == MEMORY_PLACEMENT && effect->transfer.is_relaxed)
        return blame(&relaxed_ordering,
                     "%s was overtaken by %s, posted after it on %s: %s. That is allowed, since "
                     "the later one went to a region with relaxed_ordering (rule O4)",
                     first.text, second.text, later->qp->name, outcome);
    if (effect && effect->kind == MEMORY_PLACEMENT &&
        effect->transfer.qp->core.attributes.out_of_order)
        return blame(&out_of_order_placement,
                     "%s was overtaken by %s, posted after it on %s: %s. That is allowed, since "
                     "with out_of_order_placement each Write lands as it arrives (rule O4)",
                     first.text, second.text, later->qp->name, outcome);
    return no_cause;
}

static struct memory_cause still_in_flight(const struct history *history,
                                           const struct in_flight *flight, uint64_t before)
{
    const struct past_request *request = &flight->request;
    const struct memory_event *success = history_at(history, request->success);
    if (success && success->index < before)
        return blame(
            &write_in_flight, "%s had completed at %s, but it %s. The standard allows it: %s",
            deed_text(request->deed).text, time_text(success->time_ps).text, flight->stage.text,
            wire_is_reliable(request->qp->core.service)
                ? "an ACK does not wait for the data to reach memory (rule R5)"
                : "nothing is acknowledged on this kind of QP");
    return blame(&write_in_flight,
                 "%s, posted at %s to write there, %s. No rule was broken: nothing made the reader "
                 "wait for it (rule O4)",
                 deed_text(request->deed).text, time_text(request->posted_ps).text,
                 flight->stage.text);
}

static struct memory_cause overtaken_in_flight(const struct history *history,
                                               const struct in_flight *flight,
                                               const struct past_request *later,
                                               const struct memory_event *effect, const char *deed)
{
    /* The program did wait, and was misled by the ACK. */
    if (flight->request.success && flight->request.success < later->post &&
        flight->request.qp != later->qp)
        return still_in_flight(history, flight, later->post);
    char outcome[3 * sizeof(struct phrase)];
    snprintf(outcome, sizeof outcome, "%s, while the earlier one %s", deed, flight->stage.text);
    return overtaking(&flight->request, later, effect, outcome);
}

struct memory_cause cause_in_flight(const struct history *history, const struct glimpse *glimpse,
                                    const struct sign *signs, uint32_t sign_count)
{
    struct in_flight flight = in_flight_find(history, glimpse, glimpse->before);
    if (!flight.request.qp)
        return no_cause;
    for (const struct sign *sign = signs; sign < signs + sign_count; sign++) {
        struct address_text at = address_text(history->cluster, sign->address);
        if (sign->write && is_same_request(&sign->request, &flight.request) &&
            sign->address > glimpse->address)
            return blame(&order_within_message,
                         "%s had placed its byte at %s by %s, and the program saw that, but this "
                         "earlier part of it %s. That is allowed: the bytes of one message land "
                         "in any order (rule O4)",
                         deed_text(flight.request.deed).text, at.text,
                         time_text(sign->write->time_ps).text, flight.stage.text);
        struct phrase seen = {"the program polled the later one's receive"};
        if (sign->write)
            snprintf(seen.text, sizeof seen.text,
                     "the program saw the later one, which wrote %s at %s",
                     address_text(history->cluster, sign->write->extent.start).text,
                     time_text(sign->write->time_ps).text);
        struct memory_cause cause =
            overtaken_in_flight(history, &flight, &sign->request, sign->write, seen.text);
        if (cause.kind)
            return cause;
    }
    return still_in_flight(history, &flight, glimpse->before);
}

/* A write that fell between the read and the write of an update, and so was lost. */
static struct memory_cause lost_update(const struct history *history, const struct glimpse *glimpse)
{
    struct extent byte = extent_of(glimpse->address, 1);
    const struct memory_event *write =
        history_before(history, glimpse->before, MEMORY_WRITES, byte);
    /* Updates build on one another, so an old loss shows until something replaces the word. */
    while (write) {
        bool is_atomic = write->kind == MEMORY_ATOMIC_WRITE;
        if (!is_atomic && !(write->kind == MEMORY_STORE && write->store.loaded_before))
            break;
        const struct memory_event *lost =
            history_before(history, write->index, MEMORY_WRITES, write->extent);
        const struct memory_event *read =
            is_atomic ? history_before(history, write->index, MEMORY_ATOMIC_READ, byte)
                      : history_at(history, write->store.loaded_before);
        if (lost && read && lost->index >= read->index &&
            is_atomic != (lost->kind == MEMORY_ATOMIC_WRITE))
            return blame(
                &atomic_lost_store,
                "%s wrote %s at %s, but %s had already read the word, and wrote over it "
                "at %s. The standard allows it: an atomic excludes only the same "
                "adapter's atomics (rule O5)",
                history_writer_text(history, lost).text,
                extent_text(history->cluster, extent_shared(lost->extent, write->extent)).text,
                time_text(lost->time_ps).text, history_writer_text(history, write).text,
                time_text(write->time_ps).text);
        write = lost;
    }
    return no_cause;
}

static struct memory_cause landed_out_of_order(const struct history *history, uint64_t address,
                                               const struct provenance *last)
{
    struct provenance covered = history_trace(history, address, last->write->index);
    /* Additions give the same sum in any order. */
    if (!covered.write || (last->request.deed.operation == WR_ATOMIC_FETCH_AND_ADD &&
                           covered.request.deed.operation == WR_ATOMIC_FETCH_AND_ADD))
        return no_cause;
    struct phrase outcome;
    snprintf(outcome.text, sizeof outcome.text,
             "the later one wrote %s at %s, and the earlier one wrote over it at %s",
             address_text(history->cluster, address).text, time_text(covered.write->time_ps).text,
             time_text(last->write->time_ps).text);
    return overtaking(&last->request, &covered.request, covered.write, outcome.text);
}

/* The source of a copy was written after the copy had been asked for. */
static struct memory_cause source_too_new(const struct history *history,
                                          const struct provenance *copy)
{
    const struct past_request *request = &copy->request;
    struct provenance source = history_trace(history, copy->source, copy->fetch->index);
    if (!source.write || !request->post || source.write->index < request->post)
        return no_cause;
    struct address_text at = address_text(history->cluster, copy->source);
    struct time_text written = time_text(source.write->time_ps);
    struct time_text fetched = time_text(copy->fetch->time_ps);
    const char *how = copy->fetch->transfer.resent ? " again for a resend" : "";
    if (past_traits(request) & WR_IS_ANSWERED) {
        struct phrase outcome;
        snprintf(outcome.text, sizeof outcome.text,
                 "the later one wrote %s at %s, and the earlier one read it%s at %s", at.text,
                 written.text, how, fetched.text);
        return overtaking(request, &source.request, NULL, outcome.text);
    }
    /* To forward what an earlier request of its own brings is what a fence is for. */
    if (source.request.qp == request->qp && source.request.number < request->number)
        return no_cause;
    return blame(&overwritten_source,
                 "%s was posted at %s, %s changed its buffer (%s) at %s, and the adapter read the "
                 "buffer%s at %s. The standard allows it: a buffer is the adapter's until the "
                 "request completes",
                 deed_text(request->deed).text, time_text(request->posted_ps).text,
                 history_writer_text(history, source.write).text, at.text, written.text, how,
                 fetched.text);
}

/* The source of a copy had yet to get what was on its way when the copy was asked for. */
static struct memory_cause source_too_old(const struct history *history,
                                          const struct provenance *copy,
                                          const struct glimpse *source)
{
    struct in_flight flight = in_flight_find(history, source, copy->request.post);
    if (!flight.request.qp)
        return no_cause;
    struct phrase deed;
    snprintf(deed.text, sizeof deed.text, "the later one read %s at %s",
             address_text(history->cluster, copy->source).text,
             time_text(copy->fetch->time_ps).text);
    struct memory_cause cause =
        overtaken_in_flight(history, &flight, &copy->request, NULL, deed.text);
    return cause.kind ? cause : still_in_flight(history, &flight, source->before);
}

struct memory_cause cause_in_provenance(const struct history *history, struct glimpse glimpse)
{
    struct memory_cause cause = no_cause;
    for (uint32_t copies = 0; copies < COPIES_FOLLOWED && !cause.kind; copies++) {
        struct provenance last = history_trace(history, glimpse.address, glimpse.before);
        cause = lost_update(history, &glimpse);
        if (!cause.kind && last.request.qp)
            cause = landed_out_of_order(history, glimpse.address, &last);
        if (cause.kind || !last.fetch)
            break;
        glimpse.host = host_of_qp(last.fetch->transfer.qp);
        glimpse.address = last.source;
        glimpse.before = last.fetch->index;
        cause = source_too_new(history, &last);
        if (!cause.kind)
            cause = source_too_old(history, &last, &glimpse);
    }
    return cause;
}

static const void *program_behind(const struct history *history, const struct memory_event *write)
{
    return write->kind == MEMORY_STORE
               ? write->store.deed.origin.program
               : history_request_of(history, &write->transfer, write->time_ps).deed.origin.program;
}

/* Whether `fresh` has a program's write that `stale` missed. */
static struct memory_cause tear(const struct history *history, const struct provenance *stale,
                                const struct provenance *fresh)
{
    struct extent stale_byte = extent_of(stale->source, 1);
    const struct memory_event *got =
        history_before(history, fresh->fetch->index, MEMORY_WRITES, extent_of(fresh->source, 1));
    const struct memory_event *had =
        history_before(history, stale->fetch->index, MEMORY_WRITES, stale_byte);
    const struct memory_event *missed =
        history_after(history, stale->fetch->index, MEMORY_WRITES, stale_byte);
    if (!got || !missed || (had && had->index >= got->index) ||
        program_behind(history, got) != program_behind(history, missed))
        return no_cause;
    /* Unless it came between the two fetches, it has to be the next part of the same update. */
    if (got->index < stale->fetch->index &&
        history_after(history, got->index, MEMORY_WRITES, got->extent) &&
        history_after(history, got->index, MEMORY_WRITES, got->extent)->index <= missed->index)
        return no_cause;
    if (got == missed)
        return blame(&torn_read,
                     "%s changed the source at %s, in the middle of %s, which read %s at %s and %s "
                     "at %s. The standard allows it: a Read may see a change half done (rule O5)",
                     history_writer_text(history, got).text, time_text(got->time_ps).text,
                     deed_text(stale->request.deed).text,
                     address_text(history->cluster, stale->source).text,
                     time_text(stale->fetch->time_ps).text,
                     address_text(history->cluster, fresh->source).text,
                     time_text(fresh->fetch->time_ps).text);
    return blame(
        &torn_read,
        "%s read %s at %s, before %s changed it at %s, but read %s at %s, after the same "
        "program had changed that at %s. The standard allows it: a Read may see a change "
        "half done (rule O5)",
        deed_text(stale->request.deed).text, address_text(history->cluster, stale->source).text,
        time_text(stale->fetch->time_ps).text, history_writer_text(history, missed).text,
        time_text(missed->time_ps).text, address_text(history->cluster, fresh->source).text,
        time_text(fresh->fetch->time_ps).text, time_text(got->time_ps).text);
}

struct memory_cause cause_in_tear(const struct history *history, const struct glimpse *one,
                                  const struct glimpse *other)
{
    struct provenance a = history_trace(history, one->address, one->before);
    struct provenance b = history_trace(history, other->address, other->before);
    if (!a.fetch || !b.fetch || !is_same_request(&a.request, &b.request) ||
        a.request.deed.operation != WR_RDMA_READ)
        return no_cause;
    struct memory_cause cause = tear(history, &a, &b);
    return cause.kind ? cause : tear(history, &b, &a);
}
