/* `denying CALL COMMAND...` runs the command as a strict container would, without that call. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/runner/preload/cases.h"

int main(int word_count, char **words)
{
    static const struct {
        const char *name;
        uint32_t number;
    } calls[] = {{"prctl", SYS_prctl},
                 {"personality", SYS_personality},
                 {"seccomp", SYS_seccomp},
                 {"timer_create", SYS_timer_create}};
    size_t i = 0;
    MUST(word_count > 2);
    while (strcmp(calls[i].name, words[1]) != 0)
        MUST(++i < sizeof calls / sizeof *calls);
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i].number, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) != 0)
        return 77;
    return execv(words[2], words + 2);
}
