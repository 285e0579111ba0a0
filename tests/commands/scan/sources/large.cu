// Functions that make 2^40 calls, or have 2^32 paths.
#include <vector>

#include "sites.h"

KERNEL(k_fanned)
template <int DEPTH> static void fan_out(int n) { fan_out<DEPTH - 1>(n), fan_out<DEPTH - 1>(n + DEPTH); }
template <> void fan_out<0>(int n) { k_fanned<<<1, 32, n>>>(); }
SITE(fanned) { fan_out<40>(n); }
#define FOUR(step, i) step(4 * i) step(4 * i + 1) step(4 * i + 2) step(4 * i + 3)
#define BRANCH(i) if (t->ne[i] > n) size += i + 1;
KERNEL(k_branched)
SITE(branched) {
    int size = 1;
    FOUR(BRANCH, 0) FOUR(BRANCH, 1) FOUR(BRANCH, 2) FOUR(BRANCH, 3)
    FOUR(BRANCH, 4) FOUR(BRANCH, 5) FOUR(BRANCH, 6) FOUR(BRANCH, 7)
    k_branched<<<size, 32>>>();
}

// A guard whose decision diagram has 2^24 nodes
#define SIXTEEN(step, i) FOUR(step, i) FOUR(step, (i + 1)) FOUR(step, (i + 2)) FOUR(step, (i + 3))
#define ALL(step) SIXTEEN(step, 0) FOUR(step, 4) FOUR(step, 5)
#define FIRST(i) first[i] = flags[i] > 0;
#define SECOND(i) second[i] = flags[i + 24] > 0;
#define BOTH(i) if (first[i] && second[i]) return;
KERNEL(k_paired)
void paired(const int *flags, int n) {
    bool first[24], second[24];
    ALL(FIRST) ALL(SECOND) ALL(BOTH)
    k_paired<<<1, n>>>();
}

// A vector that may have moved at each step
#define PUSH(i) if (t->ne[i] > n) all.push_back(i);
KERNEL(k_pushed)
SITE(pushed) { std::vector<int> all; ALL(PUSH) k_pushed<<<all.size(), 32>>>(); }

// A switch whose cases each test something else, and whose result is tested
template <int N> __global__ void k_case() {}
KERNEL(k_fallback)
#define TRY(i) case i: is_done = n * (i + 1) <= 4096 + i && m > i; if (is_done) k_case<i><<<1, 32, n>>>(); break;
SITE(switched) {
    bool is_done = false;
    switch (k) { ALL(TRY) }
    if (!is_done) k_fallback<<<n, 32>>>();
}
