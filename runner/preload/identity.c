/* Who and where a process is. None of it may depend on the real machine. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runner/preload/system.h"

struct system_identity identify(const char *name)
{
    struct system_identity identity = {0};
    system_ask(name, SYSTEM_IDENTIFY, (struct system_request){0}, &identity, sizeof identity);
    return identity;
}

STAND_IN pid_t getpid(void)
{
    return is_simulated() ? identify(__func__).pid : REAL(getpid)();
}

/* A child may ask in a loop until it is an orphan, so asking takes time. */
STAND_IN pid_t getppid(void)
{
    if (!is_simulated())
        return REAL(getppid)();
    yield_turn(__func__);
    return identify(__func__).parent_pid;
}

STAND_IN pid_t gettid(void)
{
    return is_simulated() ? identify(__func__).thread_id : kernel_thread_id();
}

/* Groups exist in the simulator alone, which can thus still find every real process. */
STAND_IN pid_t getpgid(pid_t pid)
{
    UNLESS_SIMULATED(getpgid, pid);
    struct system_request request = {.id = pid};
    return (pid_t)with_errno(system_call(__func__, SYSTEM_GET_GROUP, request));
}

STAND_IN pid_t getpgrp(void)
{
    return getpgid(0);
}

STAND_IN int setpgid(pid_t pid, pid_t group)
{
    UNLESS_SIMULATED(setpgid, pid, group);
    struct system_request request = {.id = pid, .value = (uint64_t)group};
    return (int)with_errno(group < 0 ? -EINVAL : system_call(__func__, SYSTEM_SET_GROUP, request));
}

STAND_IN int setpgrp(void)
{
    return setpgid(0, 0);
}

STAND_IN pid_t setsid(void)
{
    if (!is_simulated())
        return REAL(setsid)();
    return setpgid(0, 0) == 0 ? getpid() : -1;
}

STAND_IN int gethostname(char *name, size_t bytes)
{
    UNLESS_SIMULATED(gethostname, name, bytes);
    struct system_identity identity = identify(__func__);
    strncpy(name, identity.host, bytes);
    return strlen(identity.host) < bytes ? 0 : (int)with_errno(-ENAMETOOLONG);
}

STAND_IN int uname(struct utsname *names)
{
    int result = REAL(uname)(names);
    if (result == 0 && is_simulated())
        snprintf(names->nodename, sizeof names->nodename, "%s", identify(__func__).host);
    return result;
}

STAND_IN int get_nprocs(void)
{
    return is_simulated() ? (int)identify(__func__).core_count : REAL(get_nprocs)();
}

STAND_IN int get_nprocs_conf(void)
{
    return is_simulated() ? get_nprocs() : REAL(get_nprocs_conf)();
}

STAND_IN long sysconf(int name)
{
    bool is_count = name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF;
    return is_count && is_simulated() ? get_nprocs() : REAL(sysconf)(name);
}

STAND_IN int sched_getcpu(void)
{
    return is_simulated() ? 0 : REAL(sched_getcpu)();
}

STAND_IN int sched_getaffinity(pid_t pid, size_t bytes, cpu_set_t *cores)
{
    UNLESS_SIMULATED(sched_getaffinity, pid, bytes, cores);
    uint32_t count = identify(__func__).core_count;
    if (bytes * 8 < count)
        return (int)with_errno(-EINVAL);
    memset(cores, 0, bytes);
    for (size_t i = 0; i < count; i++)
        CPU_SET_S(i, bytes, cores);
    return 0;
}

/* The simulated cores are alike, so the choice has no effect. The real pinning must stay. */
STAND_IN int sched_setaffinity(pid_t pid, size_t bytes, const cpu_set_t *cores)
{
    UNLESS_SIMULATED(sched_setaffinity, pid, bytes, cores);
    uint32_t count = identify(__func__).core_count;
    for (size_t i = 0; i < count; i++)
        if (CPU_ISSET_S(i, bytes, cores))
            return 0;
    return (int)with_errno(-EINVAL);
}

STAND_IN int pthread_getaffinity_np(pthread_t thread, size_t bytes, cpu_set_t *cores)
{
    UNLESS_SIMULATED(pthread_getaffinity_np, thread, bytes, cores);
    return sched_getaffinity(0, bytes, cores) == 0 ? 0 : errno;
}

STAND_IN int pthread_setaffinity_np(pthread_t thread, size_t bytes, const cpu_set_t *cores)
{
    UNLESS_SIMULATED(pthread_setaffinity_np, thread, bytes, cores);
    return sched_setaffinity(0, bytes, cores) == 0 ? 0 : errno;
}

STAND_IN int pthread_attr_setaffinity_np(pthread_attr_t *attributes, size_t bytes,
                                         const cpu_set_t *cores)
{
    UNLESS_SIMULATED(pthread_attr_setaffinity_np, attributes, bytes, cores);
    return 0;
}
