// Device and pinned memory, and copies. An allocation starts out poisoned and ends, to within its
// alignment, at a guard page.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "state.h"

namespace emulator {
namespace {

constexpr size_t ADDRESS_SPACE_BYTES = size_t{1} << 38;
constexpr size_t ALIGNMENT = 256;
constexpr unsigned char POISON = 0xff;  // NaN as a float, -1 as an integer
constexpr int HOST = -1;

struct Allocation {
  size_t bytes;
  int device;  // or HOST
};

std::map<uintptr_t, Allocation> allocations;
std::map<int, size_t> used_bytes;
uintptr_t space_start = 0, space_next = 0;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

void* as_pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

uintptr_t map_inaccessible(uintptr_t address, size_t bytes) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  void* mapped = mmap(as_pointer(address), bytes, PROT_NONE, flags, -1, 0);
  require(mapped != MAP_FAILED, CUDA_ERROR_OPERATING_SYSTEM, "mmap failed");
  return reinterpret_cast<uintptr_t>(mapped);
}

size_t free_bytes(int device) {
  size_t total = setting("memory");
  return total - std::min(total, used_bytes[device]);
}

void account(const Allocation& allocation, long sign) {
  used_bytes[allocation.device] += sign * allocation.bytes;
  count(allocation.device == HOST ? "pinned allocations" : "device allocations", sign);
  count(allocation.device == HOST ? "pinned bytes" : "device bytes", sign * allocation.bytes);
}

uintptr_t allocate(size_t bytes, int device) {
  refuse_if_unsafe();
  require(bytes > 0, CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
  require(device == HOST || bytes <= free_bytes(device), CUDA_ERROR_OUT_OF_MEMORY, "out of memory");
  if (space_start == 0) space_next = space_start = map_inaccessible(0, ADDRESS_SPACE_BYTES);
  size_t page = getpagesize(), mapped = round_up(bytes, page);
  uintptr_t first = space_next + page, end = first + mapped;
  require(end + page <= space_start + ADDRESS_SPACE_BYTES &&
              mprotect(as_pointer(first), mapped, PROT_READ | PROT_WRITE) == 0,
          CUDA_ERROR_OUT_OF_MEMORY, "the emulator's host is out of memory");
  space_next = end;
  std::memset(as_pointer(first), POISON, mapped);
  uintptr_t address = end - round_up(bytes, ALIGNMENT);
  account(allocations[address] = {bytes, device}, 1);
  return address;
}

// A real driver may wait for the device here. This one does not, so work that is still queued faults.
void release(uintptr_t address, int device) {
  refuse_if_unsafe();
  auto found = allocations.find(address);
  require(found != allocations.end() && found->second.device == device, CUDA_ERROR_INVALID_VALUE,
          "not the start of a live allocation of this kind");
  size_t page = getpagesize();
  map_inaccessible(address / page * page, round_up(found->second.bytes, page));
  account(found->second, -1);
  allocations.erase(found);
}

const std::pair<const uintptr_t, Allocation>* holder(uintptr_t address, size_t bytes) {
  auto after = allocations.upper_bound(address);
  if (after == allocations.begin()) return nullptr;
  const auto& found = *std::prev(after);
  size_t offset = address - found.first, size = found.second.bytes;
  return offset <= size && bytes <= size - offset ? &found : nullptr;
}

void require_range(uintptr_t address, size_t bytes, int device) {
  auto* found = holder(address, bytes);
  require(found && found->second.device == device, CUDA_ERROR_INVALID_VALUE,
          device == HOST ? "not within pinned memory" : "not within memory of this device");
}

void submit_copy(CUstream handle, uintptr_t to, uintptr_t from, size_t bytes) {
  int device = current_device();
  bool uploads = holder(from, bytes)->second.device == HOST;
  submit(streams[handle], {CU_GRAPH_NODE_TYPE_MEMCPY, "MEMCPY", [=] {
                             require_live(to, bytes, device);
                             require_live(from, bytes, device);
                             if (uploads) count("bytes to device", bytes);
                             std::memmove(as_pointer(to), as_pointer(from), bytes);
                           }});
}

// Pageable memory is read at once, and arrives when the stream gets to it.
void submit_staged_copy(Stream& stream, uintptr_t to, const void* from, size_t bytes) {
  if (stream.capture) {
    invalidate(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "a captured copy of pageable memory");
  }
  count("bytes to device", bytes);
  stream.queue.push_back(
      [to, device = stream.device, staged = std::string(static_cast<const char*>(from), bytes)] {
        require_live(to, staged.size(), device);
        std::memcpy(as_pointer(to), staged.data(), staged.size());
      });
}

}  // namespace

bool was_allocated(uintptr_t address) { return address > space_start && address <= space_next; }

void require_live(uintptr_t address, size_t bytes, int device) {
  auto* found = holder(address, bytes);
  require(found != nullptr, CUDA_ERROR_ILLEGAL_ADDRESS, "a pointer to freed or unallocated memory");
  require(found->second.device == device || found->second.device == HOST, CUDA_ERROR_ILLEGAL_ADDRESS,
          "a pointer to another device's memory");
}

void require_no_overrun(uintptr_t address) {
  const auto& [start, allocation] = *holder(address, 0);
  auto* bytes = static_cast<const unsigned char*>(as_pointer(start));
  require(std::all_of(bytes + allocation.bytes, bytes + round_up(allocation.bytes, ALIGNMENT),
                      [](unsigned char byte) { return byte == POISON; }),
          CUDA_ERROR_ILLEGAL_ADDRESS, "a write past the end of an allocation");
}

EXPORTED CUresult cuMemGetInfo_v2(size_t* free, size_t* total) {
  return call(__func__, Needs::CONTEXT, [&] {
    *free = free_bytes(current_device());
    *total = setting("memory");
  });
}

EXPORTED CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return call(__func__, Needs::CONTEXT, [&] { *address = allocate(bytes, current_device()); });
}

EXPORTED CUresult cuMemFree_v2(CUdeviceptr address) {
  return call(__func__, Needs::RELEASE, [&] { release(address, current_device()); });
}

EXPORTED CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  return call(__func__, Needs::CONTEXT, [&] { *address = as_pointer(allocate(bytes, HOST)); });
}

EXPORTED CUresult cuMemFreeHost(void* address) {
  return call(__func__, Needs::RELEASE, [&] { release(reinterpret_cast<uintptr_t>(address), HOST); });
}

EXPORTED CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return call(__func__, Needs::CONTEXT, [&] {
    uintptr_t source = reinterpret_cast<uintptr_t>(from);
    require_range(to, bytes, current_device());
    if (!was_allocated(source)) return submit_staged_copy(streams[stream], to, from, bytes);
    require_range(source, bytes, HOST);
    submit_copy(stream, to, source, bytes);
  });
}

EXPORTED CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call(__func__, Needs::CONTEXT, [&] {
    require_range(reinterpret_cast<uintptr_t>(to), bytes, HOST);
    require_range(from, bytes, current_device());
    submit_copy(stream, reinterpret_cast<uintptr_t>(to), from, bytes);
  });
}

EXPORTED CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return call(__func__, Needs::CONTEXT, [&] {
    require_range(to, bytes, current_device());
    require_range(from, bytes, current_device());
    require(to + bytes <= from || from + bytes <= to, CUDA_ERROR_INVALID_VALUE, "the ranges overlap");
    submit_copy(stream, to, from, bytes);
  });
}

EXPORTED CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) {
  return call(__func__, Needs::CONTEXT, [&] {
    int device = current_device();
    require_range(to, bytes, device);
    submit(streams[stream], {CU_GRAPH_NODE_TYPE_MEMSET, "MEMSET", [=] {
                               require_live(to, bytes, device);
                               std::memset(as_pointer(to), value, bytes);
                             }});
  });
}

}  // namespace emulator
