/* Threads, their locks, and loops that spin on memory. */
#include <linux/futex.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/syscall.h>

#include "tests/runner/preload/cases.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_spinlock_t spinlock;
static pthread_barrier_t barrier;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static sem_t semaphore;
static volatile int count;

static void prepare_slowly(void)
{
    sleep_ms(5);
    count++;
}

static void await_all(int64_t expected_ms)
{
    pthread_barrier_wait(&barrier);
    MUST(now_ms() == expected_ms);
}

/* Four do this. Each lock is held for 10 ms, in turn unless it is shared. */
static void *take_each_lock(void *unused)
{
    pthread_once(&once, prepare_slowly);
    MUST(count == 1 && now_ms() == 5);
    pthread_mutex_lock(&mutex);
    sleep_ms(10);
    pthread_mutex_unlock(&mutex);
    await_all(45);
    pthread_rwlock_rdlock(&rwlock);
    sleep_ms(10);
    pthread_rwlock_unlock(&rwlock);
    await_all(55);
    pthread_rwlock_wrlock(&rwlock);
    sleep_ms(10);
    pthread_rwlock_unlock(&rwlock);
    await_all(95);
    pthread_spin_lock(&spinlock);
    sleep_ms(10);
    pthread_spin_unlock(&spinlock);
    await_all(135);
    sem_wait(&semaphore);
    sleep_ms(10);
    sem_post(&semaphore);
    await_all(155);
    return unused;
}

static void locks(void)
{
    pthread_spin_init(&spinlock, 0);
    pthread_barrier_init(&barrier, NULL, 4);
    sem_init(&semaphore, 0, 2);
    pthread_t threads[4];
    for (size_t i = 0; i < 4; i++)
        threads[i] = start(take_each_lock, &threads[i]);
    for (size_t i = 0; i < 4; i++)
        MUST(finish(threads[i]) == &threads[i]);
}

static void unlock(void *unused)
{
    (void)unused;
    MUST(pthread_mutex_trylock(&mutex) == EBUSY);
    pthread_mutex_unlock(&mutex);
}

static void *await_condition(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock, NULL);
    pthread_cond_wait(&condition, &mutex);
    count++;
    pthread_cleanup_pop(true);
    return unused;
}

static void conditions(void)
{
    pthread_t threads[3];
    for (size_t i = 0; i < 3; i++)
        threads[i] = start(await_condition, NULL);
    struct timespec until = in_ms(CLOCK_REALTIME, 10);
    pthread_mutex_lock(&mutex);
    MUST(pthread_cond_timedwait(&condition, &mutex, &until) == ETIMEDOUT && now_ms() == 10);
    until = in_ms(CLOCK_MONOTONIC, 5);
    MUST(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, &until) == ETIMEDOUT && now_ms() == 15);
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&condition);
    finish(threads[0]);
    sleep_ms(1);
    MUST(count == 1);
    pthread_cond_broadcast(&condition);
    finish(threads[1]);
    finish(threads[2]);
    MUST(count == 3);
}

static void *sleep_long(void *unused)
{
    sleep(5);
    return unused;
}

static void *await_semaphore(void *unused)
{
    sem_wait(&semaphore);
    return unused;
}

static void cancels(void)
{
    sem_init(&semaphore, 0, 0);
    pthread_t threads[] = {start(await_condition, NULL), start(sleep_long, NULL),
                           start(await_semaphore, NULL)};
    sleep_ms(3);
    for (size_t i = 0; i < 3; i++)
        MUST(pthread_cancel(threads[i]) == 0 && finish(threads[i]) == PTHREAD_CANCELED);
    pthread_t unstarted = start(sleep_long, NULL);
    MUST(pthread_cancel(unstarted) == 0 && finish(unstarted) == PTHREAD_CANCELED);
    MUST(now_ms() == 3 && pthread_mutex_trylock(&mutex) == 0);
}

static void *hog(void *unused)
{
    while (!count) {
        pthread_mutex_lock(&mutex);
        sleep_ms(2);
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

static void no_starving(void)
{
    pthread_t thread = start(hog, NULL);
    sleep_ms(5);
    pthread_mutex_lock(&mutex);
    MUST(now_ms() == 6);
    count = 1;
    pthread_mutex_unlock(&mutex);
    finish(thread);
}

static void *set_late(void *unused)
{
    sleep_ms(7);
    count++;
    syscall(SYS_futex, &count, FUTEX_WAKE_PRIVATE, 1);
    return unused;
}

static void futexes(void)
{
    start(set_late, NULL);
    MUST(syscall(SYS_futex, &count, FUTEX_WAIT_PRIVATE, 1, NULL) == -1 && errno == EAGAIN);
    MUST(syscall(SYS_futex, &count, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 2000000}) == -1);
    MUST(errno == ETIMEDOUT && now_ms() == 2);
    MUST(syscall(SYS_futex, &count, FUTEX_WAIT_PRIVATE, 0, NULL) == 0 && now_ms() == 7);
}

static void leaves_others(void)
{
    start(await_condition, NULL);
    sleep_ms(1);
}

static void say_when(void)
{
    MUST(now_ms() == 5000);
    puts("passed");
}

static void first_ends_first(void)
{
    atexit(say_when);
    pthread_detach(start(sleep_long, NULL));
    pthread_exit(NULL);
}

static void locks_twice(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
}

__attribute__((noinline)) static int read_deep(int depth)
{
    volatile char frame[200] = {0};
    return depth ? read_deep(depth - 1) + frame[7] : count;
}

static int read_locked(void)
{
    static atomic_flag lock;
    while (atomic_flag_test_and_set(&lock))
        continue;
    int value = count;
    atomic_flag_clear(&lock);
    return value;
}

static void *set_after_reading(void *unused)
{
    sleep_ms(7);
    count = read_locked() + 1;
    return unused;
}

static void *lengthen_late(void *text)
{
    sleep_ms(7);
    ((char *)text)[strlen(text)] = 'x';
    return NULL;
}

static void count_signal(int number)
{
    (void)number;
    count++;
}

static void spins(void)
{
    start(set_late, NULL);
    while (count < 1)
        continue;
    MUST(now_ms() == 7);
    start(set_late, NULL);
    while (read_deep(1) < 2)
        continue;
    MUST(now_ms() == 14);
    start(set_after_reading, NULL);
    while (read_locked() < 3)
        continue;
    MUST(now_ms() == 21);
    on_signal(SIGALRM, count_signal, 0);
    alarm(1);
    while (count < 4)
        continue;
    MUST(now_ms() == 1021);
    /* In the C library's vector code, and on memory that belongs to the thread. */
    static _Thread_local char block[256];
    size_t (*volatile measure)(const char *) = strlen;
    memset(block, 'x', 200);
    start(lengthen_late, block);
    while (measure(block) == 200)
        continue;
    MUST(now_ms() == 1028);
}

static void spins_for_ever(void)
{
    while (!count)
        continue;
}

/* Its registers recur, but it gets somewhere. */
static void counts_in_memory(void)
{
    static atomic_uint left = 20000000;
    start(set_late, NULL);
    while (--left)
        continue;
    MUST(now_ms() == 0 && !count);
}

static void counts_for_ever(void)
{
    for (volatile uint64_t laps = 0; !count;)
        laps++;
}

static void blocks_outside(void)
{
    MUST(flock(open("lock", O_CREAT | O_RDWR, 0600), LOCK_EX) == 0);
    flock(open("lock", O_RDWR), LOCK_EX);
}

static void *print_turns(void *name)
{
    for (int i = 0; i < 50; i++) {
        while (count % 2 != *(const char *)name % 2)
            continue;
        void *block = malloc(100);
        printf("%s %" PRId64 " %p\n", (const char *)name, clock_ns(CLOCK_MONOTONIC), block);
        free(block);
        count++;
    }
    return NULL;
}

static void takes_turns(void)
{
    static char names[][2] = {"0", "1"};
    pthread_t other = start(print_turns, names[1]);
    print_turns(names[0]);
    finish(other);
}

MAIN_OF_CASES(CASE(locks), CASE(conditions), CASE(cancels), CASE(no_starving), CASE(futexes),
              CASE(leaves_others), CASE(first_ends_first), CASE(locks_twice), CASE(spins),
              CASE(spins_for_ever), CASE(counts_in_memory), CASE(counts_for_ever),
              CASE(blocks_outside), CASE(takes_turns))
