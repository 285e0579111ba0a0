/* The numbers of cuFFT's API. */
#pragma once

enum { FFT_D2Z = 0x6a, FFT_Z2D = 0x6c, FFT_Z2Z = 0x69 };
enum { REAL_DOUBLE = 1, COMPLEX_DOUBLE = 5 };
