/* Looks into what a command prints with --json for the scenario of enter_with_scenario(). */
#ifndef IBTWIN_TESTS_RUNNER_CLI_RESULT_FIXTURE_H
#define IBTWIN_TESTS_RUNNER_CLI_RESULT_FIXTURE_H

#include "tests/runner/cli/program.h"

/* NOLINTNEXTLINE(bugprone-suspicious-missing-comma): it is meant to join the next text. */
#define T "--set=traffic.t."
#define HOSTS(count) "--set=fabric.topology.hosts=" #count
/* NOLINTNEXTLINE(bugprone-suspicious-missing-comma) */
#define ENTRY(name, keys) "--set=traffic." #name "={" keys "}"
#define PAIR(from, to) "\"pattern\": \"pairs\", \"pairs\": [[\"" #from "\", \"" #to "\"]], "
#define LARGE "\"size\": \"1MiB\", "
#define ADAPTER(host, keys) "--set=hosts." #host ".hca={" keys "}"
#define RUN(...) result_take(WORDS("run", "s.json", "--json", __VA_ARGS__))
#define ESTIMATE(...) result_take(WORDS("estimate", "s.json", "--json", __VA_ARGS__))

/* Each 4,096 bytes have 26 of headers. */
#define FULL_GBPS (100 * 4096.0 / 4122)
/* A Write of 4 KiB and its ACK, each over two cables and a switch. */
#define ROUND_TRIP_NS (2 * 120 + (4138 + 30) * 0.08)

/* What it printed lasts until the next call. */
void result_take(const char *const *words);

bool result_has(const char *path);
double result_number(const char *path);    /* NAN if it is none */
const char *result_text(const char *path); /* "" if it is none */

#endif
