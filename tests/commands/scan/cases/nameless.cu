// Inputs that no parameter names.
#include <algorithm>
#include <vector>
__global__ void k() {}
void spread(const std::vector<int> &a, const std::vector<int> &b) {
    int widest = *std::max_element(a.begin(), a.end()), least = *std::min_element(b.begin(), b.end());
    k<<<1, widest - least + 1>>>();
}
struct tensor { std::vector<long> shape; void resize(int rank); };
void last(tensor &t, int rank) {
    if (rank == 2) t.resize(2); else if (rank == 3) t.resize(3);
    k<<<1, t.shape[t.shape.size() - 1]>>>();
}
static int find_most(const std::vector<int> &a) { int n = *std::max_element(a.begin(), a.end()); return n; }
void helped(const std::vector<int> &a, int n) { k<<<n, find_most(a)>>>(); }
void first(const int *dims) { k<<<1, dims[0]>>>(); }
void scalar(int dims) { k<<<1, dims>>>(); }
