/* The C library opens sockets of its own, past every stand-in: to nscd, to syslog and for DNS. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nss.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runner/preload/descriptors.h"
#include "runner/preload/system.h"

/* A database that is configured here is not asked of nscd either. */
static void use_only_files(void)
{
    static const char *const databases[] = {"passwd",   "group",    "initgroups", "hosts",
                                            "services", "networks", "protocols",  "netgroup"};
    for (size_t i = 0; i < sizeof databases / sizeof *databases; i++)
        __nss_configure_lookup(databases[i], "files");
}

/* For what is left. It guards against accidents, and a kernel without seccomp does without it. */
static void fail_bare_calls(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EAFNOSUPPORT),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        REAL(syscall)
    (SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &filter);
}

void sockets_shut_out(void)
{
    use_only_files();
    fail_bare_calls();
}
