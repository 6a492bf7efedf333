// What the emulated driver and the kernels compiled for the host know of each other.
#pragma once
#include <cstddef>
#include <cstdint>
#include <vector>

namespace emulator {

constexpr unsigned WARP_THREADS = 32;
constexpr unsigned MAX_BLOCK_THREADS = 1024;
constexpr unsigned MAX_SHARED_BYTES = 99 * 1024;

struct Extent {
  unsigned x, y, z;
};

struct Parameter {
  size_t bytes;
  size_t alignment;
  bool is_pointer;
};

struct Kernel {
  const char* name;
  std::vector<Parameter> parameters;
  void (*run_thread)(void* const* arguments);
};

// Makes a kernel known to the modules whose PTX names it.
bool add_kernel(Kernel kernel);

// The thread that is running. One runs at a time, in the whole process.
extern Extent thread_index, block_index, block_size, grid_size;
extern unsigned lane;

void* dynamic_shared_memory();

struct Votes {
  unsigned yes, all;
};
Votes block_barrier(bool vote);

struct Exchange {
  uint64_t value;   // what the source lane gave
  unsigned ballot;  // the lanes that gave other than 0
};
Exchange warp_exchange(unsigned mask, uint64_t value, unsigned source_lane);

// Ends the launch with a CUresult.
[[noreturn]] void kernel_fault(int code, const char* why);

}  // namespace emulator
