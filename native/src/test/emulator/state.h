// A strict stand-in for libcuda and libcublas, for tests. It proves logic, never speed.
//
// Work waits in its stream until a call needs its result, so a missing wait shows. One lock guards
// everything. No handle or address is ever given out twice, so a stale one is always refused.
//
// It interprets no PTX or cubin, so tests of cubins and of source stop at the compiled image. It
// runs one thread at a time, so it finds most missing barriers and deadlocks, but no race that
// needs two threads at once. It rounds as the CPU does.
//
// An extern "C" kernel in src/main/cuda or src/test/cuda needs no change here: compile-emulator
// finds it. Tests control the emulator through TestGpu.
#pragma once
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "kernel.h"

#define EXPORTED extern "C" __attribute__((visibility("default")))

namespace emulator {

// Thrown by a call that is refused, and by work that faults.
struct Refusal {
  CUresult code;
  std::string why;
};

inline void require(bool condition, CUresult code, const char* why) {
  if (!condition) throw Refusal{code, why};
}

// calls.cpp

enum class Needs {
  NOTHING,
  INIT,
  CONTEXT,
  RELEASE,  // a context, but the call does its work after a sticky error too
};

// Runs the body of an exported call.
CUresult call(const char* name, Needs needs, const std::function<void()>& body);
long setting(const std::string& name);
void count(const std::string& name, long change = 1);
bool has_faulted();
void fault(const Refusal& cause);
void run_host_function(CUhostFn function, void* data);

// devices.cpp

int current_device();
bool is_initialized();

// Objects of one kind by handle, counted as live.
template <class T>
struct Table {
  const char* kind;
  std::map<const void*, std::shared_ptr<T>> objects{};

  template <class Handle>
  T& add(Handle* handle) {
    *handle = reinterpret_cast<Handle>(next_handle());
    count(kind);
    T& object = *(objects[*handle] = std::make_shared<T>());
    object.device = current_device();
    return object;
  }

  std::shared_ptr<T> share(const void* handle) const {
    auto found = objects.find(handle);
    if (found == objects.end()) {
      throw Refusal{CUDA_ERROR_INVALID_HANDLE, std::string("not one of the live ") + kind};
    }
    require(found->second->device == current_device(), CUDA_ERROR_INVALID_HANDLE,
            "a handle of another context than the current one");
    return found->second;
  }

  T& operator[](const void* handle) const { return *share(handle); }

  void remove(const void* handle) {
    share(handle);
    objects.erase(handle);
    count(kind, -1);
  }

  static uintptr_t next_handle();
};

uintptr_t new_handle();
template <class T>
uintptr_t Table<T>::next_handle() { return new_handle(); }

// memory.cpp

// Faults unless the bytes lie in one live allocation that the device can reach.
void require_live(uintptr_t address, size_t bytes, int device);
// Whether the address is, or once was, in an allocation.
bool was_allocated(uintptr_t address);
// Faults if the bytes between the end of the address's allocation and its guard page have changed.
void require_no_overrun(uintptr_t address);

// streams.cpp

struct Stream;
struct Capture;

// A place in a stream.
struct Mark {
  std::weak_ptr<Stream> stream;
  bool passed = false;
  long nanos = 0;
};

struct Event {
  int device;
  std::shared_ptr<Mark> mark;
  bool polled = false;
  // Where it was last recorded, if that was in a capture.
  std::shared_ptr<Capture> capture;
  std::set<size_t> tails;
};

struct Graph;

struct Node {
  CUgraphNodeType type;
  std::string label;
  std::function<void()> work{};      // of a kernel, memcpy, memset or host node
  CUevent event = nullptr;           // of an event node
  std::shared_ptr<Graph> child{};    // of a graph node
  std::set<size_t> after{};          // all earlier nodes, so a graph's order is one it can run in
  uintptr_t handle = new_handle();
};

struct Graph {
  int device;
  std::vector<Node> nodes;
};

struct Capture {
  CUstreamCaptureMode mode;
  std::thread::id thread;
  Stream* origin;
  Graph graph;
  bool invalidated = false;
  bool ended = false;
};

struct Stream : std::enable_shared_from_this<Stream> {
  int device;
  std::deque<std::function<void()>> queue;
  bool polled = false;
  std::shared_ptr<Capture> capture;
  std::set<size_t> tails;  // the nodes that the next captured one follows
};

extern Table<Stream> streams;
extern Table<Event> events;
extern Table<Graph> graphs;

// Queues the node's work, or adds the node to the stream's capture.
void submit(Stream& stream, Node node);
std::shared_ptr<Mark> add_mark(Stream& stream);
void wait_for(Stream& stream, std::shared_ptr<Mark> mark);
void synchronize_context();

// captures.cpp

[[noreturn]] void invalidate(Capture& capture, CUresult code, const char* why);
void add_to_capture(Stream& stream, Node node);
void join_capture(Stream& stream, const Event& event);
// For the calls that the capture modes forbid: those that allocate, free or wait.
void refuse_if_unsafe();

// fibers.cpp

void run_grid(const Kernel& kernel, void* const* arguments, Extent grid, Extent block, size_t shared_bytes);

}  // namespace emulator
