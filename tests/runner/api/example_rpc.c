/*
 * An RPC by Send, answered by RDMA Write, under a compare-and-swap lock.
 *
 * A server keeps a counter, and offers GET and PUT. Three clients each add 1 to it several times,
 * by a GET and then a PUT. If two did that at once an update would be lost, so each first takes a
 * lock: a word in the server's memory. main() runs this with the lock and without it.
 */
#include <stdio.h>

#include <ibtwin/ibtwin.h>

enum {
    CLIENTS = 3,
    ROUNDS = 5,
    UNLOCKED = 0,
};

/* The scenario connects the QPs, and registers the lock where the clients can find its key. */
static const char scenario[] = "{\"fabric\": {\"topology\": {\"kind\": \"star\", \"hosts\": 4}},"
                               " \"memory\": {\"lock\": {\"host\": \"h0\", \"size\": 8}},"
                               " \"connections\": {\"c1\": {\"between\": [\"h1\", \"h0\"]},"
                               "                   \"c2\": {\"between\": [\"h2\", \"h0\"]},"
                               "                   \"c3\": {\"between\": [\"h3\", \"h0\"]}}}";

enum method {
    GET,
    PUT
};

struct request {
    uint64_t method, value, serial;
    uint64_t reply_addr, reply_rkey;
};

/* The serial is last, so a client that sees it knows that the value has arrived too. */
struct reply {
    uint64_t value, serial;
};

/* Each end's registered buffer. Its addresses are the simulated host's, and not C pointers. */
struct buffer {
    struct request request;
    struct reply reply;
    uint64_t old_lock;
};

/* Programs run one at a time, so they can share C variables. These only keep watch. */
struct watch {
    bool uses_lock;
    uint32_t holders, collisions;
};

struct client {
    const char *name, *host, *connection, *handler_name;
    uint64_t id;
    struct watch *watch;
};

/*
 * One end of a connection. The functions that take one give false when a call has failed. There is
 * then nothing to do but return: the simulator has recorded why, or the run is over.
 */
struct end {
    struct ibtwin_program *self;
    struct ibtwin_qp *qp;
    struct ibtwin_cq *cq;
    struct ibtwin_mr *mr;
    uint64_t serial;
};

static bool open_end(struct end *end, const char *connection)
{
    struct ibtwin_program *self = end->self;
    struct ibtwin_qp_init_attr init;
    struct ibtwin_pd *pd;
    uint64_t addr;
    if (ibtwin_find_qp(self, connection, &end->qp) || ibtwin_query_qp(self, end->qp, NULL, &init) ||
        ibtwin_default_pd(self, &pd) || ibtwin_alloc(self, sizeof(struct buffer), 0, &addr))
        return false;
    end->cq = init.send_cq; /* a scenario's connection has one CQ for both queues */
    return !ibtwin_reg_mr(self, pd, addr, sizeof(struct buffer),
                          IBTWIN_ACCESS_LOCAL_WRITE | IBTWIN_ACCESS_REMOTE_WRITE, &end->mr);
}

static struct ibtwin_sge part(const struct end *end, size_t offset, uint32_t length)
{
    return (struct ibtwin_sge){end->mr->addr + offset, length, end->mr->lkey};
}

static bool post(struct end *end, struct ibtwin_send_wr wr, struct ibtwin_sge sge)
{
    wr.sg_list = &sge;
    wr.num_sge = 1;
    wr.send_flags |= IBTWIN_SEND_SIGNALED;
    return !ibtwin_post_send(end->self, end->qp, &wr, NULL);
}

static bool next_completion(struct end *end, struct ibtwin_wc *wc)
{
    return !ibtwin_wait_cq(end->self, end->cq, IBTWIN_NO_TIMEOUT, wc) &&
           wc->status == IBTWIN_WC_SUCCESS;
}

/* The server. */

static bool answer(struct end *end, struct ibtwin_sge inbox, const struct ibtwin_recv_wr *receive)
{
    struct ibtwin_program *self = end->self;
    struct request request;
    /* The next receive is posted before the reply goes, so the next request always finds one. */
    if (ibtwin_load(self, inbox.addr, &request, sizeof request) ||
        ibtwin_post_recv(self, end->qp, receive, NULL) || ibtwin_compute(self, 2 * IBTWIN_US))
        return false;
    if (request.method == PUT && ibtwin_set_variable(self, "counter", (int64_t)request.value))
        return false;

    struct reply reply = {(uint64_t)ibtwin_variable(self, "counter"), request.serial};
    struct ibtwin_sge outbox = part(end, offsetof(struct buffer, reply), sizeof reply);
    /* Inline data is copied by the post, so the buffer is free again at once. */
    struct ibtwin_send_wr write = {.opcode = IBTWIN_WR_RDMA_WRITE,
                                   .send_flags = IBTWIN_SEND_INLINE,
                                   .remote_addr = request.reply_addr,
                                   .rkey = (uint32_t)request.reply_rkey};
    return !ibtwin_store(self, outbox.addr, &reply, sizeof reply) && post(end, write, outbox);
}

/* One of these runs on the server for each client, in the background, until the run ends. */
static void handle_requests(struct ibtwin_program *self, void *argument)
{
    const struct client *client = argument;
    struct end end = {.self = self};
    if (!open_end(&end, client->connection))
        return;
    struct ibtwin_sge inbox = part(&end, offsetof(struct buffer, request), sizeof(struct request));
    struct ibtwin_recv_wr receive = {.sg_list = &inbox, .num_sge = 1};
    struct ibtwin_wc wc;
    bool is_well = !ibtwin_post_recv(self, end.qp, &receive, NULL);
    while (is_well && next_completion(&end, &wc))
        if (wc.opcode == IBTWIN_WC_RECV)
            is_well = answer(&end, inbox, &receive);
}

/* The clients. */

/* Sends *value to the server, and replaces it with the answer. */
static bool call(struct end *end, enum method method, uint64_t *value)
{
    struct ibtwin_program *self = end->self;
    uint64_t reply = end->mr->addr + offsetof(struct buffer, reply);
    struct request request = {method, *value, ++end->serial, reply, end->mr->rkey};
    struct ibtwin_sge outbox = part(end, offsetof(struct buffer, request), sizeof request);
    struct ibtwin_wc wc;
    /* A Write makes no completion at its target, so the client watches its memory. */
    return !ibtwin_store(self, outbox.addr, &request, sizeof request) &&
           post(end, (struct ibtwin_send_wr){.opcode = IBTWIN_WR_SEND}, outbox) &&
           next_completion(end, &wc) &&
           !ibtwin_wait_u64(self, reply + offsetof(struct reply, serial), request.serial,
                            IBTWIN_NO_TIMEOUT) &&
           !ibtwin_load_u64(self, reply + offsetof(struct reply, value), value);
}

/* Makes the lock `to` if it is `from`. Either way, *old is what it was. */
static bool swap_lock(struct end *end, uint64_t from, uint64_t to, uint64_t *old)
{
    struct ibtwin_mr lock;
    if (ibtwin_find_region(end->self, "lock", &lock))
        return false;
    struct ibtwin_sge result = part(end, offsetof(struct buffer, old_lock), sizeof *old);
    struct ibtwin_send_wr swap = {.opcode = IBTWIN_WR_ATOMIC_CMP_AND_SWP,
                                  .remote_addr = lock.addr,
                                  .rkey = lock.rkey,
                                  .compare_add = from,
                                  .swap = to};
    struct ibtwin_wc wc;
    return post(end, swap, result) && next_completion(end, &wc) &&
           !ibtwin_load_u64(end->self, result.addr, old);
}

static bool lock(struct end *end, const struct client *client)
{
    uint64_t owner;
    while (swap_lock(end, UNLOCKED, client->id, &owner)) {
        if (owner == UNLOCKED)
            return !ibtwin_assert(end->self, ++client->watch->holders == 1, "one holder at a time");
        client->watch->collisions++;
        if (ibtwin_sleep(end->self, ibtwin_random(end->self, 5 * IBTWIN_US)))
            break;
    }
    return false;
}

static bool unlock(struct end *end, const struct client *client)
{
    uint64_t owner;
    client->watch->holders--;
    return swap_lock(end, client->id, UNLOCKED, &owner) &&
           !ibtwin_assert(end->self, owner == client->id, "the lock was still ours");
}

static bool increment(struct end *end, const struct client *client)
{
    bool uses_lock = client->watch->uses_lock;
    uint64_t value = 0;
    if ((uses_lock && !lock(end, client)) || !call(end, GET, &value))
        return false;
    value++;
    return call(end, PUT, &value) && (!uses_lock || unlock(end, client));
}

static void run_client(struct ibtwin_program *self, void *argument)
{
    const struct client *client = argument;
    struct end end = {.self = self};
    bool is_well = open_end(&end, client->connection);
    for (uint32_t round = 0; is_well && round < ROUNDS; round++) {
        uint64_t start_ps = ibtwin_now_ps(self);
        is_well = increment(&end, client) && !ibtwin_measure(self, "increment", start_ps);
    }
}

/* Putting it together. */

static bool add_programs(struct ibtwin_simulation *simulation, struct client *client)
{
    struct ibtwin_program_attr handler = {.name = client->handler_name,
                                          .host = "h0",
                                          .function = handle_requests,
                                          .argument = client,
                                          .background = true};
    struct ibtwin_program_attr caller = {
        .name = client->name, .host = client->host, .function = run_client, .argument = client};
    return !ibtwin_add_program(simulation, &handler) && !ibtwin_add_program(simulation, &caller);
}

/* Runs the simulation, prints what happened, and gives the counter's final value. */
static bool count(struct ibtwin_simulation *simulation, const char *title, double *counter)
{
    bool passed;
    if (ibtwin_run(simulation) || ibtwin_result_passed(simulation, &passed))
        return false;
    struct ibtwin_finding finding;
    for (size_t i = 0; !ibtwin_result_finding(simulation, i, &finding); i++)
        printf("%s: %s\n", finding.severity, finding.message);
    double median_ns;
    if (ibtwin_result_number(simulation, "variables.h0.counter", counter) ||
        ibtwin_result_number(simulation, "measures.increment.latency_ns.p50", &median_ns))
        return false;
    printf("%s: the counter is %.0f of %d, and the median increment took %.0f ns\n", title,
           *counter, CLIENTS * ROUNDS, median_ns);
    return passed;
}

int main(void)
{
    struct watch watch = {.uses_lock = true};
    struct client clients[CLIENTS] = {{"client1", "h1", "c1", "handler1", 1, &watch},
                                      {"client2", "h2", "c2", "handler2", 2, &watch},
                                      {"client3", "h3", "c3", "handler3", 3, &watch}};
    struct ibtwin_simulation *simulation;
    bool ran =
        !ibtwin_simulation_create(&simulation) && !ibtwin_scenario_json(simulation, scenario);
    for (size_t i = 0; i < CLIENTS; i++)
        ran = ran && add_programs(simulation, &clients[i]);

    double locked = 0, unlocked = 0;
    ran = ran && count(simulation, "With the lock", &locked);
    watch.uses_lock = false;
    ran = ran && count(simulation, "Without it", &unlocked);
    if (!ran)
        fprintf(stderr, "The simulation failed; the last error was: %s\n",
                ibtwin_simulation_error(simulation));
    ibtwin_simulation_free(simulation);

    /* The lock was fought over, it kept every update, and it was needed. */
    bool is_proven = watch.collisions > 0 && locked == CLIENTS * ROUNDS && unlocked < locked;
    return ran && is_proven ? 0 : 1;
}
