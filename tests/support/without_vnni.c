/* With LD_PRELOAD, makes an x86-64 processor report AVX2 at most, as an AMD Zen 3 does, at its full speed.
 *
 * Linux turns each CPUID instruction into a SIGSEGV, and we answer in its place.
 */
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

static const char CPUID[] = {0x0f, 0xa2};

static long allow_cpuid(int allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed); }

static void answer(int number, siginfo_t *about, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (about->si_code != SI_KERNEL || memcmp((void *)registers[REG_RIP], CPUID, sizeof CPUID)) {
        sysv_signal(number, SIG_DFL); /* a real fault, which will now come again */
        return;
    }
    unsigned leaf = registers[REG_RAX], part = registers[REG_RCX], a, b, c, d;
    allow_cpuid(1);
    __cpuid_count(leaf, part, a, b, c, d);
    allow_cpuid(0);
    if (leaf == 7 && part == 0) {
        b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
        c = d = 0; /* the rest of AVX-512, its VNNI, and AMX */
    }
    if (leaf == 7 && part == 1) a = d = 0; /* AVX-VNNI and its successors */
    registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
    registers[REG_RIP] += sizeof CPUID;
}

/* pygame, which MaAI imports, would take SIGSEGV from us. */
sighandler_t signal(int number, sighandler_t handler) {
    return number == SIGSEGV ? SIG_DFL : ssignal(number, handler);
}

__attribute__((constructor)) static void start(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO}, NULL);
    if (allow_cpuid(0) == 0) return;
    fputs("This machine cannot trap CPUID: run the tests under `valgrind --tool=none`, which is slow\n", stderr);
    _exit(1);
}
