extern "C" __global__ void standardize(const float* x, const float* mean, const float* deviation,
                                       float* z, int width, int elements) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < elements) {
    z[i] = (x[i] - mean[i % width]) / deviation[i % width];
  }
}

extern "C" __global__ void farthest(const float* z, int* column, float* score, int width,
                                    int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < rows) {
    const float* values = z + row * width;
    int best = 0;
    for (int i = 1; i < width; i++) {
      if (fabsf(values[i]) > fabsf(values[best])) {
        best = i;
      }
    }
    column[row] = best;
    score[row] = values[best];
  }
}
