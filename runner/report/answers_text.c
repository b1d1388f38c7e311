#include "runner/report/answers_text.h"

#include <inttypes.h>

#include "runner/analysis/answers.h"
#include "runner/report/figure.h"
#include "runner/report/plain_text.h"
#include "runner/report/text_table.h"

enum {
    SHOWN_LINKS = 3, /* unless more than that limit the entries that are shown */
    SHOWN_USERS = 3,
};

/* Less than this share of an entry's time, of its p99 or of a link's time goes unmentioned. */
#define NOTABLE_SHARE 0.1

static void print_limit_at(FILE *stream, const struct answers *answers, struct limit_at at)
{
    fprintf(stream, "%s %s ", limit_names[at.limit],
            at.limit == LIMIT_BACKPRESSURE ? "from" : "at");
    plain_text_print(stream, answers->place_names[at.place]);
}

static bool has_notable_tail(const struct results *results, uint32_t entry)
{
    const struct entry_answer *answer = &results->answers->entries[entry];
    const struct histogram *latency = &results->traffic[entry]->latency_ps;
    return answer->tail.limit != LIMIT_NONE && latency->count &&
           (double)answer->tail_wait_ps >
               NOTABLE_SHARE * (double)histogram_percentile(latency, 0.99);
}

static void print_bounds(FILE *stream, const struct entry_answer *answer,
                         const struct traffic_results *traffic)
{
    if (answer->bound_gbps <= 0)
        return;
    fprintf(stream, "    %s of at most %s Gb/s", rate_text(traffic->gbps).text,
            rate_text(answer->bound_gbps).text);
    if (traffic->bus_gbps > 0)
        fprintf(stream, "; bus bandwidth %s of at most %s Gb/s", rate_text(traffic->bus_gbps).text,
                rate_text(answer->bound_gbps * traffic->bus_gbps / traffic->gbps).text);
    if (answer->unloaded_ps)
        fprintf(stream, "; latency at least %s", time_text(answer->unloaded_ps).text);
    fputc('\n', stream);
}

/* An open loop idles for much of its time even when it is held, so its waits are the measure. */
static void print_shares(FILE *stream, const struct answers *answers,
                         const struct entry_answer *answer)
{
    double idle_share = answer->shares[LIMIT_OFFERED_LOAD];
    print_limit_at(stream, answers, answer->at);
    fprintf(stream, "%s, %.0f%% of its %s",
            answer->place_share < 1 - NOTABLE_SHARE ? " and elsewhere" : "",
            100 * answer->shares[answer->at.limit] / (1 - idle_share),
            idle_share > 0 ? "waits" : "time");
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        double share = answer->shares[limit] / (1 - idle_share);
        if (limit != answer->at.limit && limit != LIMIT_OFFERED_LOAD && share >= NOTABLE_SHARE)
            fprintf(stream, "; %s %.0f%%", limit_names[limit], 100 * share);
    }
}

void answers_print_limit(FILE *stream, const struct results *results, uint32_t entry)
{
    const struct entry_answer *answer = &results->answers->entries[entry];
    if (answer->at.limit == LIMIT_NONE)
        fputs("it ended before anything held it", stream);
    else if (answer->at.limit == LIMIT_OFFERED_LOAD)
        fputs("offered_load, as it keeps up with its arrivals", stream);
    else
        print_shares(stream, results->answers, answer);
    fputc('\n', stream);
}

void answers_print_tail(FILE *stream, const struct results *results, uint32_t entry)
{
    const struct entry_answer *answer = &results->answers->entries[entry];
    if (!has_notable_tail(results, entry))
        return;
    fprintf(stream, "    p99: the slowest 1%% wait %s, most of it for ",
            time_text(answer->tail_wait_ps).text);
    print_limit_at(stream, results->answers, answer->tail);
    fputc('\n', stream);
}

static void print_entry(FILE *stream, const struct results *results, uint32_t entry)
{
    fputs("  ", stream);
    plain_text_print(stream, results->traffic[entry]->name);
    fputs(": ", stream);
    answers_print_limit(stream, results, entry);
    print_bounds(stream, &results->answers->entries[entry], results->traffic[entry]);
    answers_print_tail(stream, results, entry);
}

static uint64_t shown_entries(const struct results *results)
{
    return min_u64(results->scenario->traffic_count, TEXT_TABLE_ENTRIES);
}

static bool is_blamed(const struct results *results, uint32_t link)
{
    for (uint32_t entry = 0; entry < shown_entries(results); entry++) {
        const struct entry_answer *answer = &results->answers->entries[entry];
        if ((answer->at.limit != LIMIT_NONE && answer->at.place == link) ||
            (has_notable_tail(results, entry) && answer->tail.place == link))
            return true;
    }
    return false;
}

void answers_print_users(FILE *stream, const struct scenario *scenario,
                         const struct busy_link *link)
{
    for (uint32_t i = 0; i < link->user_count && i < SHOWN_USERS; i++) {
        const struct link_user *user = &link->users[i];
        uint64_t flows = user->flows ? user->flows : user->returning_flows;
        fputs(i ? ", " : "", stream);
        plain_text_print(stream, scenario->traffic[user->entry].name);
        fprintf(stream, user->share < 0.01 ? " <1%%" : " %.0f%%", 100 * user->share);
        if (flows)
            fprintf(stream, " (%s%" PRIu64 " flow%s)", user->flows ? "" : "answers of ", flows,
                    plural(flows, "s"));
    }
    if (link->user_count > SHOWN_USERS)
        fprintf(stream, " and %" PRIu32 " more", link->user_count - SHOWN_USERS);
    fputc('\n', stream);
}

void answers_print_link(FILE *stream, const struct scenario *scenario, const struct busy_link *link)
{
    fputs("  ", stream);
    plain_text_print(stream, link->name);
    fprintf(stream, ", %.0f%% busy", 100 * link->utilisation);
    fputs(link->user_count ? ": " : "", stream);
    answers_print_users(stream, scenario, link);
}

static void print_links(FILE *stream, const struct results *results)
{
    const struct answers *answers = results->answers;
    const struct busy_link *end = answers->links + answers->link_count;
    uint32_t spare = SHOWN_LINKS;
    for (const struct busy_link *link = answers->links; link < end; link++)
        spare -= spare && is_blamed(results, link->link);
    const char *heading = "\nBusiest links:\n";
    for (const struct busy_link *link = answers->links; link < end; link++) {
        if (!is_blamed(results, link->link)) {
            if (!spare || link->utilisation < NOTABLE_SHARE)
                continue;
            spare--;
        }
        fputs(heading, stream);
        heading = "";
        answers_print_link(stream, results->scenario, link);
    }
}

static void print_victims(FILE *stream, const struct results *results)
{
    const struct answers *answers = results->answers;
    for (uint32_t i = 0; i < answers->victim_count && i < TEXT_TABLE_ENTRIES; i++) {
        const struct victims *victims = &answers->victims[i];
        const struct traffic_results *traffic = results->traffic[victims->entry];
        fputs(i ? "  " : "\nVictims of back-pressure:\n  ", stream);
        plain_text_print(stream, traffic->name);
        fprintf(stream, ": %" PRIu64 " of %zu flow%s, ", victims->flows, traffic->flow_count,
                plural(traffic->flow_count, "s"));
        if (victims->flows_of_root < victims->flows)
            fprintf(stream, "%" PRIu64 " of them ", victims->flows_of_root);
        fputs("held by ", stream);
        plain_text_print(stream, answers->place_names[victims->root]);
        fputc('\n', stream);
    }
}

static void print_processors(FILE *stream, const struct results *results)
{
    const struct scenario *scenario = results->scenario;
    const struct host_result *hosts = results->software->hosts;
    uint32_t busiest = 0;
    for (uint32_t host = 1; host < scenario->topology.host_count; host++)
        busiest = hosts[host].cpu_busy > hosts[busiest].cpu_busy ? host : busiest;
    if (hosts[busiest].cpu_busy * scenario->hosts[busiest].cores < 0.05)
        return;
    uint32_t cores = scenario->hosts[busiest].cores;
    fputs("\nBusiest processor: ", stream);
    plain_text_print(stream, scenario->topology.nodes[busiest].name);
    fprintf(stream, ", with work for %.2f of its %" PRIu32 " core%s\n",
            hosts[busiest].cpu_busy * cores, cores, plural(cores, "s"));
}

bool answers_are_telling(const struct results *results)
{
    bool has_only_run = results->verdict == VERDICT_OK || results->verdict == VERDICT_TIME_LIMIT ||
                        results->verdict == VERDICT_INTERRUPTED;
    return results->answers && results->scenario->traffic_count && has_only_run;
}

void answers_print(FILE *stream, const struct results *results)
{
    if (!answers_are_telling(results))
        return;
    fputs("\nLimits:\n", stream);
    for (uint32_t entry = 0; entry < shown_entries(results); entry++)
        print_entry(stream, results, entry);
    print_links(stream, results);
    print_victims(stream, results);
    print_processors(stream, results);
}
