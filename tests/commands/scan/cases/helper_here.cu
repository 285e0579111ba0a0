int div_up(int a, int b) { return a % b ? a / b + 1 : a / b; }
int choose_threads(int n) { return n < 256 ? 64 : 256; }
