__global__ void sort() {}
template <class T> void sort_rows(int cols, bool in_shared) {
    sort<<<1, 32, in_shared ? cols * sizeof(T) : 0>>>();
}
template void sort_rows<float>(int, bool);

template <int THREADS> struct Sorter {
    void sort_rows(int rows) { sort<<<1, dim3(THREADS, rows)>>>(); }
};
template struct Sorter<32>;

template <class T> void sort_privately(int threads) { sort<<<1, threads * sizeof(T)>>>(); }

void sort_small(int cols) {
    sort_rows<float>(cols, false);
    Sorter<32>().sort_rows(1);
    sort_privately<float>(8);
}
