// Kernels for the tests of the executor and of users' kernel programs.

extern "C" __global__ void executor_affine(const float* x, const float* factor, float* y,
                                           int elements) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < elements) {
    y[i] = x[i] * factor[0] + 1;
  }
}

// Positions count from 1, so a row of zeros is an error.
extern "C" __global__ void executor_lookup(const long long* position, const long long* table,
                                           long long* found, int size, int rows, int* error) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) {
    return;
  }
  if (position[row] < 1 || position[row] > size) {
    *error = 1;
  } else {
    found[row] = table[position[row] - 1];
  }
}

// One block for each row, along y.
extern "C" __global__ void executor_every_type(const signed char* a, const short* b, const int* c,
                                               const bool* negate, const double* doubles,
                                               const int* ints, int i, long long l, float f,
                                               double d, double* sum) {
  extern __shared__ double terms[];
  int row = blockIdx.y;
  terms[threadIdx.x] = threadIdx.x == 0 ? a[row] + b[row] + c[row] + doubles[1] + ints[1]
                                        : static_cast<double>(i + l) + f + d;
  __syncthreads();
  if (threadIdx.x == 0) {
    sum[row] = (negate[row] ? -1 : 1) * (terms[0] + terms[1]);
  }
}
