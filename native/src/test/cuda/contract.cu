// The kernels of the driver's contract suite.

extern "C" __global__ void contract_axpy(float a, const float* x, float* y, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
}

// Adds up the values: within warps by shuffles, within blocks in shared memory, then atomically.
extern "C" __global__ void contract_sum(const int* values, int count, int* total) {
  __shared__ int of_warps[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int sum = i < count ? values[i] : 0;
  for (int delta = 16; delta > 0; delta /= 2) sum += __shfl_down_sync(~0u, sum, delta);
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x >= 32) return;
  sum = threadIdx.x < blockDim.x / 32 ? of_warps[threadIdx.x] : 0;
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

// Reverses the values through dynamic shared memory, in one block.
extern "C" __global__ void contract_reverse(int* values, int count) {
  extern __shared__ int staged[];
  for (int i = threadIdx.x; i < count; i += blockDim.x) staged[i] = values[i];
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) values[i] = staged[count - 1 - i];
}

struct ContractTarget {
  int offset;
  int* values;
};

// Each thread writes its coordinates as the digits of a number.
extern "C" __global__ void contract_coordinates(ContractTarget target) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  target.values[target.offset + block * blockDim.x * blockDim.y * blockDim.z + thread] =
      100000 * blockIdx.z + 10000 * blockIdx.y + 1000 * blockIdx.x + 100 * threadIdx.z +
      10 * threadIdx.y + threadIdx.x;
}

extern "C" __global__ void contract_store(char* base, long long offset) {
  *reinterpret_cast<int*>(base + offset) = 1;
}

// Half a warp waits at a barrier, and the other half for the whole warp.
extern "C" __global__ void contract_deadlock() {
  if (threadIdx.x < 16) {
    __syncthreads();
  } else {
    __syncwarp();
  }
}
