/* SimGrid has one engine for the life of a process, so this file keeps process-wide state. */
#include "runner/simgrid/module.h"

#include <dlfcn.h>
#include <malloc.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <csetjmp>
#include <csignal>
#include <exception>
#include <vector>

#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/s4u/Actor.hpp>
#include <simgrid/s4u/Engine.hpp>
#include <simgrid/s4u/Host.hpp>
#include <simgrid/s4u/NetZone.hpp>
#include <simgrid/version.h>
#include <xbt/log.h>

extern "C" {
#include "model/error.h"
}

namespace s4u = simgrid::s4u;

namespace
{

constexpr int STACK_KIB = 256;
/* A guard page splits a mapping in two, and Linux allows a process about 65,000 of them. */
constexpr uint32_t MAX_GUARDED_ACTORS = 25000;
constexpr uint32_t MAX_ACTORS_ON_HEAP = 256;

struct actor_slot {
    s4u::ActorPtr actor; /* from when it is first named until it ends */
    std::jmp_buf *way_out = nullptr;
    bool has_ended = false;
};

struct actor_run {
    const actor_set *set;
    std::vector<actor_slot> slots;
    uint32_t running = NO_ACTOR;
    bool is_over = false;
};

std::atomic_flag is_taken = ATOMIC_FLAG_INIT;
s4u::Host *placeholder;
actor_run *current;
/* SimGrid ties its scheduler to the thread that started it. */
thread_local bool owns_engine;

void live(uint32_t index)
{
    std::jmp_buf way_out;
    current->slots[index].way_out = &way_out;
    /* SimGrid's own exit throws, and an exception must not cross C frames. */
    if (setjmp(way_out) == 0)
        current->set->body(current->set->context, index);
    current->slots[index].way_out = nullptr;
    current->slots[index].has_ended = true;
}

s4u::ActorPtr start_actor(uint32_t index)
{
    const std::function<void()> code = [index] { live(index); };
#if SIMGRID_VERSION >= 40100
    return placeholder->add_actor("program", code);
#elif SIMGRID_VERSION_MAJOR >= 4
    return s4u::Engine::add_actor("program", placeholder, code);
#else
    return s4u::Actor::create("program", placeholder, code);
#endif
}

/* Runs the packet engine until an actor is ready to run. False when none ever will be. */
bool wake_next(actor_run &run)
{
    if (run.running != NO_ACTOR && run.slots[run.running].has_ended)
        run.slots[run.running].actor = nullptr;
    do {
        run.running = run.set->advance(run.set->context);
        if (run.running == NO_ACTOR)
            return false;
        if (run.running >= run.slots.size())
            run.slots.resize(size_t{run.running} + 1);
    } while (run.slots[run.running].has_ended);
    actor_slot &slot = run.slots[run.running];
    if (slot.actor)
        slot.actor->resume();
    else
        slot.actor = start_actor(run.running);
    return true;
}

/* SimGrid's clock is a double, so it stays at 0 and the packet engine alone keeps the time. */
class packet_model : public simgrid::kernel::resource::Model
{
  public:
    packet_model() : Model("ibtwin packets")
    {
    }

    bool next_occurring_event_is_idempotent() override
    {
        return false;
    }

    double next_occurring_event(double /*now*/) override
    {
        current->is_over = current->is_over || !wake_next(*current);
        return current->is_over ? -1 : 0;
    }

    void update_actions_state(double /*now*/, double /*delta*/) override
    {
    }
};

/* Puts back the handlers that SimGrid replaces. An interrupt meanwhile waits for its own. */
class handler_keeper
{
  public:
    handler_keeper()
    {
        sigset_t interrupt;
        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        pthread_sigmask(SIG_BLOCK, &interrupt, &mask);
        for (size_t i = 0; i < signals.size(); i++)
            sigaction(signals[i], nullptr, &actions[i]);
        sigaltstack(nullptr, &signal_stack);
    }

    ~handler_keeper()
    {
        std::set_terminate(on_terminate);
        sigaltstack(&signal_stack, nullptr);
        for (size_t i = 0; i < signals.size(); i++)
            sigaction(signals[i], &actions[i], nullptr);
        pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    }

  private:
    static constexpr std::array<int, 3> signals = {SIGINT, SIGSEGV, SIGBUS};
    std::array<struct sigaction, signals.size()> actions{};
    sigset_t mask{};
    stack_t signal_stack{};
    std::terminate_handler on_terminate = std::get_terminate();
};

s4u::Host *add_placeholder(s4u::Engine &engine)
{
#if SIMGRID_VERSION_MAJOR >= 4
    s4u::NetZone *zone = engine.get_netzone_root();
    s4u::Host *host = zone->add_host("placeholder", 1.0);
#else
    (void)engine;
    s4u::NetZone *zone = s4u::create_empty_zone("ibtwin");
    s4u::Host *host = zone->create_host("placeholder", 1.0);
#endif
    zone->seal();
    return host;
}

void start_engine()
{
    const handler_keeper keeper;
    xbt_log_control_set("root.thresh:critical");
    /* AddressSanitizer cannot follow the stack switches of a SimGrid that was built without it. */
    const bool is_sanitized = dlsym(RTLD_DEFAULT, "__asan_init") != nullptr;
    std::string name = "ibtwin";
    std::string threads = "--cfg=contexts/factory:thread";
    std::array<char *, 3> argv = {name.data(), is_sanitized ? threads.data() : nullptr, nullptr};
    int argc = is_sanitized ? 2 : 1;
    /* Never deleted: SimGrid cannot start a second. */
    s4u::Engine &engine = *new s4u::Engine(&argc, argv.data());
    s4u::Engine::set_config("contexts/stack-size", STACK_KIB);
    s4u::Host *host = add_placeholder(engine);
    engine.add_model(std::make_shared<packet_model>());
    placeholder = host;
    owns_engine = true;
}

/* SimGrid aborts if it cannot have a stack, so ask for them all beforehand. */
bool has_room_for_stacks(uint32_t count)
{
    const size_t bytes = (size_t{count} + 16) * (STACK_KIB + 16) * 1024;
    void *room = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return room != MAP_FAILED && munmap(room, bytes) == 0;
}

void prepare_stacks(uint32_t count)
{
    s4u::Engine::set_config("contexts/guard-size", count <= MAX_GUARDED_ACTORS ? 1 : 0);
#ifdef M_MMAP_THRESHOLD
    /* A stack of its own mapping costs only the pages it touches. On the heap it can cost all. */
    if (count > MAX_ACTORS_ON_HEAP)
        mallopt(M_MMAP_THRESHOLD, STACK_KIB * 1024);
#endif
}

bool run_on_engine(const actor_set *set, error *error)
{
    if (placeholder && !owns_engine)
        return error_input(error, "programs have already run on another thread of this process; "
                                  "run every simulation from that thread");
    if (!placeholder && s4u::Engine::has_instance())
        return error_input(error, "SimGrid is already in use in this process; run the simulation "
                                  "in a process of its own");
    if (!has_room_for_stacks(set->count))
        return error_machine(error,
                             "out of memory for the stacks of %u programs, at %d KiB of address "
                             "space each; use fewer programs, or raise ulimit -v",
                             set->count, STACK_KIB);
    if (!placeholder)
        start_engine();
    prepare_stacks(set->count);
    actor_run run = {set, std::vector<actor_slot>(set->count)};
    current = &run;
    s4u::Engine::get_instance()->run();
    current = nullptr;
    return true;
}

bool run_actors(const actor_set *set, error *error)
{
    if (is_taken.test_and_set())
        return error_input(error, "another simulation is running its programs in this process; "
                                  "run them in turn, or in separate processes");
    bool ran = false;
    try {
        ran = run_on_engine(set, error);
    } catch (const std::bad_alloc &) {
        error_out_of_memory(error);
    } catch (const std::exception &failure) {
        error_machine(error, "SimGrid failed: %s", failure.what());
    }
    /* An engine that failed in mid-run still holds that run's actors, and cannot serve another. */
    if (!current)
        is_taken.clear();
    return ran;
}

void yield()
{
    s4u::this_actor::suspend();
}

void abandon()
{
    std::longjmp(*current->slots[current->running].way_out, 1);
}

} // namespace

extern "C" const actor_module ibtwin_actor_module = {ACTOR_MODULE_VERSION, run_actors, yield,
                                                     abandon, module_share};
