int div_up(int a, int b), choose_threads(int n);
__global__ void blur() {}
void launch(int width, int height) {
    blur<<<dim3(div_up(width, 16), div_up(height, 16)), choose_threads(width)>>>();
}
